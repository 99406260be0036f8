"""Whole entities on a spaCy Doc, whose spans have no gaps, scores or attributes.

No one place outlives all that spaCy does, so each entity is stored twice. A DocBin keeps a span group's `attrs`, and
by default no `user_data`. `Doc.from_docs` drops `attrs`, and moves the `user_data` of a span to its new offsets.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from spacy.tokens import Doc, Span, SpanGroup

from ...core.documents import read_key
from ...core.entities import Entity, Key
from ...core.errors import InputError

Record = dict[str, Any]  # an entity's public form

PREFIX = ("._.", "w2fgn_records")  # with a span's offsets, a key of `user_data`. It holds records by their spans' ids.


def set_extensions() -> None:
    Doc.set_extension("w2fgn", getter=doc_records, force=True)
    Span.set_extension("w2fgn", getter=span_record, force=True)
    Span.set_extension("w2fgn_fragments", getter=fragments, force=True)
    Span.set_extension("w2fgn_relations", getter=relations, force=True)


def store(doc: Doc, group: str, entities: Sequence[Entity]) -> SpanGroup:
    """Replace a span group. A span's id is the group's name and the entity's place in it."""
    for key in _keys(doc):
        _data(doc)[key] = {name: record for name, record in _data(doc)[key].items() if _group(name) != group}
    spans = [
        _tokens(doc, entity.start, entity.end, entity.label, f"{group}:{n}", entity.code)
        for n, entity in enumerate(entities)
    ]
    records = [entity.to_dict() for entity in entities]
    for span, record in zip(spans, records, strict=True):
        stored = json.dumps(_shifted(record, -span.start_char))  # a DocBin would turn its lists into tuples
        _data(doc).setdefault((*PREFIX, span.start_char, span.end_char), {})[span.id_] = stored
    misaligned = sum(any(doc.char_span(*span) is None for span in entity.spans) for entity in entities)
    attrs = {"scores": [entity.score for entity in entities], "entities": records, "misaligned": misaligned}
    doc.spans[group] = SpanGroup(doc, name=group, spans=spans, attrs=attrs)
    return doc.spans[group]


def doc_records(doc: Doc) -> list[Record]:
    records = [record for group in doc.spans for record in group_records(doc, group)]
    return sorted(records, key=lambda record: (record["start"], record["end"]))


def group_records(doc: Doc, group: str) -> list[Record]:
    """It reads no span of the group, which fails once tokens have been merged."""
    if "entities" in (attrs := _attrs(doc, group)):
        return list(attrs["entities"])
    return [record for key in _keys(doc) for name, record in _records_at(doc, key) if _group(name) == group]


def span_record(span: Span) -> Record | None:
    """A token keeps its id when another component puts it in an entity, so the offsets and the type must agree too."""
    record = dict(_records_at(span.doc, (*PREFIX, span.start_char, span.end_char))).get(span.id_) or _in_attrs(span)
    return record if record and (record["entity_group"] == span.label_ or span not in span.doc.ents) else None


def _in_attrs(span: Span) -> Record | None:
    group, _, number = span.id_.rpartition(":")
    records = _attrs(span.doc, group).get("entities", ())
    if not number.isdecimal() or int(number) >= len(records):
        return None
    record = records[int(number)]
    exact = [(record["start"], record["end"]), *map(tuple, record["spans"])]
    covering = [_tokens(span.doc, start, end, "", "") for start, end in exact]
    places = [*exact, *((tokens.start_char, tokens.end_char) for tokens in covering)]
    return record if (span.start_char, span.end_char) in places else None


def fragments(span: Span) -> list[Span]:
    if record := span_record(span):
        return [_tokens(span.doc, start, end, span.label_, span.id_, span.kb_id_) for start, end in record["spans"]]
    if _group(span.id_) in span.doc.spans and span not in span.doc.ents:
        raise InputError(
            "This span's entity is no longer stored, so its gaps are unknown. Keep the Doc's user_data, as "
            "DocBin(store_user_data=True) does."
        )
    return [span]


def relations(span: Span) -> dict[str, list[Span]]:
    """The objects of a span's relations, by the relation's type."""
    found: dict[str, list[Span]] = {}
    for relation in (span_record(span) or {}).get("relations", ()):
        start, end = relation["spans"][0][0], relation["spans"][-1][1]
        name, record = _named_record(span, _tokens(span.doc, start, end, "", ""), read_key(relation))
        found.setdefault(relation["type"], []).append(
            _tokens(span.doc, start, end, relation["entity_group"], name, record.get("code"))
        )
    return found


def _named_record(subject: Span, covering: Span, key: Key) -> tuple[str, Record]:
    """The id and the record of an entity in the subject's group."""
    group = _group(subject.id_)
    in_attrs = ((f"{group}:{n}", record) for n, record in enumerate(_attrs(subject.doc, group).get("entities", ())))
    stored = chain(_records_at(subject.doc, (*PREFIX, covering.start_char, covering.end_char)), in_attrs)
    return next(((name, record) for name, record in stored if read_key(record) == key), ("", {}))


def _tokens(doc: Doc, start: int, end: int, label: str, name: str, code: str | None = None) -> Span:
    span = doc.char_span(start, end, label, code or "", alignment_mode="expand", span_id=name)
    assert span is not None  # an entity is never blank, so it touches a token
    return span


def _group(name: str) -> str:
    return name.rpartition(":")[0]


def _attrs(doc: Doc, group: str) -> dict[str, Any]:
    return doc.spans[group].attrs if group in doc.spans else {}


def _data(doc: Doc) -> dict[Any, Any]:
    return doc.user_data  # spaCy's own type for it allows only strings as keys


def _keys(doc: Doc) -> list[tuple[Any, ...]]:
    return [key for key in _data(doc) if isinstance(key, tuple) and key[:2] == PREFIX]


def _records_at(doc: Doc, key: tuple[Any, ...]) -> Iterator[tuple[str, Record]]:
    return ((name, _shifted(json.loads(stored), key[2])) for name, stored in _data(doc).get(key, {}).items())


def _shifted(record: Record, by: int) -> Record:
    moved: Record = {name: record[name] + by for name in ("start", "end") if name in record}
    moved["spans"] = [[start + by, end + by] for start, end in record["spans"]]
    if "relations" in record:
        moved["relations"] = [_shifted(relation, by) for relation in record["relations"]]
    return record | moved
