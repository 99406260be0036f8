"""spaCy's DocBin, the `.spacy` file. Every entity is in a span group, and those that can be also in `doc.ents`."""

import json
import logging
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

from ...core.documents import Document, is_span, read_entity
from ...core.entities import Entity
from ...core.errors import InputError
from ...core.text_words import Span
from ..counting import Mark, check_mark
from ..links import Link, link_entities
from ..losses import without_overlaps
from ..opening.listing import File
from ..opening.packed import open_file
from ..opening.source import Input
from ..tokens import document_words, visible_words
from .jsonl import json_line, own_fields

logger = logging.getLogger(__name__)

GROUP = "w2fgn"
NO_KB_ID = ("", "NIL")


def is_docbin(path: File) -> bool:
    return path.suffix.lower() == ".spacy"


def _import_spacy(need: str) -> Any:
    try:
        import spacy
    except ImportError:
        raise InputError(f"{need} needs spaCy. Install it with: pip install spacy") from None
    return spacy


def read_docbin(source: Input, path: File) -> list[Document]:
    with open_file(path) as file:
        content = file.read()
    _count_bytes(source, content)
    spacy = _import_spacy(f"{path} is a spaCy DocBin, a binary file, and reading it")
    try:
        docs = list(spacy.tokens.DocBin(store_user_data=True).from_bytes(content).get_docs(spacy.vocab.Vocab()))
    except (ValueError, LookupError, TypeError, AssertionError, zlib.error):
        raise InputError(
            f"{path} is named as a spaCy DocBin, but is not a whole one. Write or copy it again."
        ) from None
    present = list(dict.fromkeys(name for doc in docs for name in doc.spans))
    groups = source.reading.label_columns(present) or ([GROUP] if GROUP in present else ["ents", *present])
    if missing := [name for name in groups if name not in ("ents", *present)]:
        raise InputError(
            f"{path} has no span group {missing[0]!r}. Name one of {['ents', *present]} with --label_column."
        )
    source.chose(f"entities from {', '.join(groups)}")
    others = sum(len(doc.spans[name]) for doc in docs for name in doc.spans if name not in groups)
    source.reading.ignore("spans of other span groups", others)
    return list(source.documents(enumerate(docs, 1), lambda doc: _read_doc(source, doc, groups)))


def _count_bytes(source: Input, content: bytes) -> None:
    """spaCy unpacks a DocBin in one step, however large it becomes."""
    unpacking, stream = source.reading.unpacking, zlib.decompressobj()
    unpacking.add_packed(len(content))
    with suppress(zlib.error):  # spaCy finds it too
        for start in range(0, len(content), 4096):
            unpacking.add_unpacked(source.name, len(stream.decompress(content[start : start + 4096])))


def _read_doc(source: Input, doc: Any, groups: Sequence[str]) -> Document:
    text, stored = doc.text, doc.user_data.get(GROUP)
    spans = [span for name in groups if name in doc.spans for span in doc.spans[name]]
    grouped = {_place(span) for span in spans}
    if "ents" in groups and "ents" not in doc.spans:
        spans += [span for span in doc.ents if _place(span) not in grouped]
    linked = {(*_place(span), span.id): span.kb_id_ for span in doc.ents}  # spaCy's linker sets only doc.ents
    codes = [linked.get((*_place(span), span.id)) or span.kb_id_ for span in spans]
    entities = [with_kb_id(_read_span(span, doc, text), code) for span, code in zip(spans, codes, strict=True)]
    entities = link_entities(entities, _read_links(source, doc, spans))
    is_annotated = any(name in doc.spans for name in groups) or ("ents" in groups and doc.has_annotation("ENT_IOB"))
    words = visible_words(text, ((token.idx, token.idx + len(token)) for token in doc))
    return source.document(
        text, entities if is_annotated else None, json.loads(stored) if isinstance(stored, str) else {}, words
    )


def _read_links(source: Input, doc: Any, spans: Sequence[Any]) -> Iterator[Link]:
    """`doc._.rel`, as in spaCy's tutorial on relations: by two entities' first tokens, each type's probability."""
    given, flat = doc.user_data.get(("._.", "rel", None, None)), set(map(_place, doc.ents))
    places = {span.start: number for number, span in enumerate(spans) if _place(span) in flat}
    for pair, types in given.items() if isinstance(given, dict) else ():
        for kind, chance in types.items() if isinstance(types, dict) else ():
            if isinstance(chance, Real) and float(chance) >= 0.5:
                if is_span(pair) and places.keys() >= set(pair):
                    yield Link(str(kind), places[pair[0]], places[pair[1]])
                else:
                    source.reading.ignore("relations that join no two of doc.ents")


def _place(span: Any) -> tuple[int, int, str]:
    return span.start, span.end, span.label_


def with_kb_id(entity: Entity, kb_id: str) -> Entity:
    if kb_id in (*NO_KB_ID, entity.code):
        return entity
    return replace(entity, code=kb_id, code_name=None, code_score=None)


def _read_span(span: Any, doc: Any, text: str) -> Entity:
    """A span runs from an entity's start to its end. Its id may point to the whole entity, with its gaps."""
    name, _, number = span.id_.rpartition(":")
    stored: Any = doc.spans[name].attrs.get("entities") if name in doc.spans else None
    is_index = isinstance(stored, list | tuple) and number.isdecimal() and len(number) < 10
    if is_index and int(number) < len(stored) and isinstance(stored[int(number)], dict):
        return read_entity(stored[int(number)] | {"entity_group": span.label_}, text)
    if stored is None and name in doc.spans and number.isdecimal():  # Doc.from_docs drops a group's attrs
        from .spacy_records import span_record  # it imports spaCy

        if (record := span_record(span)) is None:
            raise InputError("its entities have lost their gaps. Save the Docs with DocBin(store_user_data=True).")
        return read_entity(record | {"entity_group": span.label_}, text)
    return check_mark(text, Mark(span.label_, [(span.start_char, span.end_char)]))


def docbin_bytes(documents: Sequence[Document]) -> Iterator[bytes]:
    """The span group is laid out as the spaCy component lays it out."""
    spacy = _import_spacy("Writing a spaCy DocBin")
    docs, vocab, left_out = spacy.tokens.DocBin(store_user_data=True), spacy.vocab.Vocab(), 0
    for document, words in zip(documents, document_words(documents), strict=True):
        text, entities = document.text, document.entities
        tokens = list(_tokens(text, words))
        doc = spacy.tokens.Doc(vocab, [text[a:b] for (a, b), _ in tokens], [space for _, space in tokens])
        if document.annotated:
            spans = {
                e.key: doc.char_span(e.start, e.end, e.label, e.code or "", span_id=f"{GROUP}:{n}")
                for n, e in enumerate(entities)
            }
            flat = without_overlaps([entity for entity in entities if len(entity.spans) == 1])
            doc.set_ents([spans[entity.key] for entity in flat])
            left_out += len(entities) - len(flat)
            attrs = {"entities": json.loads(json_line([entity.to_dict() for entity in entities]))}
            if None not in (scores := [entity.score for entity in entities]):
                attrs["scores"] = scores
            doc.spans[GROUP] = spacy.tokens.SpanGroup(doc, name=GROUP, attrs=attrs, spans=list(spans.values()))
        if fields := own_fields(document):
            doc.user_data[GROUP] = json_line(fields)
        docs.add(doc)
    if left_out:
        logger.info(
            '%d entities overlap or have gaps, so they are in doc.spans["%s"] but not doc.ents.', left_out, GROUP
        )
    yield docs.to_bytes()


def _tokens(text: str, words: Sequence[Span]) -> Iterator[tuple[Span, bool]]:
    """Each token and whether one space follows it. As in spaCy, any other white space is a token."""
    done = 0
    for start, end in words:
        if start > done:
            yield (done, start), False
        yield (start, end), text[end : end + 1] == " "
        done = end + (text[end : end + 1] == " ")
    if done < len(text):
        yield (done, len(text)), False
