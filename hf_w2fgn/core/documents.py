"""The one form of an annotated text inside the package, and the boundary at which users' dictionaries are checked.

A field with one of our names and another shape, such as a `code` that is a number, stays among the user's own.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

from .entities import Entity, Key, Relation, make_entity, unique_entities
from .errors import InputError, are_strings, check_text
from .text_words import Span

ENTITY_KEYS = ("entity_group", "score", "word", "start", "end", "spans", "attributes")
RELATION_KEYS = {"type", *ENTITY_KEYS[:-1]}
JUDGED, CUED_NAMES = "judged_attributes", "cued_attributes"
CUED: dict[str, list[Any]] = {"negated": [True], "uncertain": [True], "family": [True], "time": ["hypothetical"]}


@dataclass(frozen=True, slots=True)
class Document:
    text: str
    entities: Sequence[Entity] = ()  # sorted, and each once
    annotated: bool = True  # False where nobody has looked, which the public form spells as null for `entities`
    annotated_types: tuple[str, ...] | None = None  # the types of which it has every entity; None for all
    words: Sequence[Span] | None = None  # the source's own tokens
    fields: Mapping[str, Any] = field(default_factory=dict)  # the user's own, `id` among them
    judged_attributes: tuple[str, ...] = ()  # decided for all its entities, so that a missing flag is false
    cued_attributes: tuple[str, ...] = ()  # decided by cues, but for entities that list them as judged
    place: str = field(default="", compare=False)  # the file and line that it was read from

    @property
    def id(self) -> Any:
        return id_in(self.fields)

    def with_entities(self, entities: Iterable[Entity]) -> "Document":
        """The document with these entities, sorted and each once. A relation goes when its object has gone."""
        unique = {entity.key: entity for entity in unique_entities(entities)}
        linked = [self._linked(entity, unique) if entity.relations else entity for entity in unique.values()]
        return replace(self, entities=linked, annotated=True)

    def _linked(self, entity: Entity, entities: Mapping[Key, Entity]) -> Entity:
        """Each relation once, naming its object as that entity does, whose offsets may have been trimmed."""
        kept = {}
        for relation in entity.relations:
            with suppress(InputError, KeyError):
                key = relation.spans, relation.label
                target = entities.get(key) or entities[make_entity(self.text, relation.label, relation.spans).key]
                kept[relation.type, target.key] = relation._replace(word=target.word, spans=target.spans)
        return replace(entity, relations=tuple(kept.values()))

    def without_cues(self) -> "Document":
        """Without the values that cues gave. It still lists those attributes, since nobody has judged them."""
        if not self.cued_attributes:
            return self

        def judged(entity: Entity) -> Entity:
            dropped = {*self.cued_attributes} - {*entity.fields.get(JUDGED, ())}
            kept = {name: value for name, value in entity.attributes.items() if name not in dropped}
            return replace(entity, attributes=kept)

        return replace(self, entities=[judged(entity) if entity.attributes else entity for entity in self.entities])

    def provenance(self) -> dict[str, list[str]]:
        """The public fields that say how complete its labels are, and who decided its attributes."""
        public = {} if self.annotated_types is None else {"annotated_types": list(self.annotated_types)}
        lists = {JUDGED: self.judged_attributes, CUED_NAMES: self.cued_attributes}
        return public | {field: list(names) for field, names in lists.items() if names}

    def to_dict(self) -> dict[str, Any]:
        public = {**self.fields, "text": self.text, **self.provenance()}
        public["entities"] = [entity.to_dict() for entity in self.entities] if self.annotated else None
        return public if self.words is None else public | {"words": list(map(list, self.words))}


def types_in(documents: Iterable[Document]) -> set[str]:
    return {entity.label for document in documents for entity in document.entities}


def spelling_of(label: str) -> str:
    """Alike for types that differ only in letter case or in spaces around them."""
    return label.strip().casefold()


def id_in(fields: Mapping[str, Any]) -> Any:
    """None for a blank cell too."""
    given = next((fields[name] for name in ("id", "ID", "Id") if name in fields), None)
    return None if isinstance(given, str) and not given.strip() else given


def true_id(fields: Mapping[str, Any]) -> str | None:
    """As text, since a table and JSON may give one id in two types. None for a stand-in too."""
    return None if (given := id_in(fields)) is None or str(given).startswith("no-id-") else str(given).strip()


def stand_in_id(position: int, others_have_ids: bool) -> int | str:
    """For a document with no id. A bare position could be another document's id."""
    return f"no-id-{position}" if others_have_ids else position


def read_documents(corpus: Iterable[Any]) -> Iterator[Document]:
    """From records, a `datasets` data set or a DataFrame. Documents pass as they are."""
    for number, row in enumerate(iter_records(corpus)):
        try:
            yield row if isinstance(row, Document) else read_document(row)
        except InputError as error:
            raise InputError(f"Row {number} of the data set: {error}") from None


def map_documents(step: Callable[[Iterable[Document]], Iterable[Document]], given: Any) -> Any:
    """A step in the public form. One document gives one, an iterator a lazy iterator, and any other corpus a list."""
    single = isinstance(given, Mapping)
    results = (document.to_dict() for document in step(read_documents([given] if single else given)))
    return next(results) if single else results if isinstance(given, Iterator) else list(results)


def read_document(record: Any) -> Document:
    if not isinstance(record, Mapping) or "text" not in record:
        raise InputError('it needs "text" and "entities", as load_corpus gives them.')
    text, entities = check_text(record["text"]), record.get("entities")
    entities = entities if isinstance(entities, list) else plain(entities)
    found = [] if entities is None else read_entities(entities, text)
    document = Document(text, found, entities is not None, **read_document_fields(record, text))
    return document.with_entities(found) if any(entity.relations for entity in found) else document


def read_document_fields(record: Mapping[str, Any], text: str) -> dict[str, Any]:
    """What a record has beside its text and entities, as keywords of `Document`."""
    fields = {name: plain(value) for name, value in record.items() if name not in ("text", "entities")}
    words = _take(fields, "words", lambda value: value is None or are_words(text, value))
    return {
        "annotated_types": _take_names(fields, "annotated_types"),
        **{name: _take_names(fields, name) or () for name in (JUDGED, CUED_NAMES)},
        "words": None if words is None else [(int(start), int(end)) for start, end in words],
        "fields": fields,
    }


def read_entities(entities: Any, text: str | None) -> list[Entity]:
    """Sorted, and each once."""
    if isinstance(entities, str | Mapping) or not isinstance(entities, Iterable):
        raise InputError(f"The entities of a text must be a list, not {entities!r:.80}.")
    return unique_entities(entity if isinstance(entity, Entity) else read_entity(entity, text) for entity in entities)


def read_entity(given: Any, text: str | None) -> Entity:
    """Without its text, an entity's fragments are taken as they are."""
    spans, label = read_key(given)
    score, others = read_score(given, label), read_entity_fields(given)
    if text is None:
        return Entity(label, spans, str(given.get("word") or ""), score, **others)
    return make_entity(text, label, spans, score, **others)


def read_score(given: Mapping[str, Any], label: str) -> float | None:
    score = plain(given.get("score"))
    if score is not None and not (isinstance(score, Real) and abs(score) < 1e300):  # type: ignore[operator]
        raise InputError(f"The {label!r} entity's score must be a number, not {score!r:.60}.")
    return None if score is None else float(score)


def read_key(given: Any) -> Key:
    label = given.get("entity_group") if isinstance(given, Mapping) else None
    if not isinstance(label, str) or not label.strip():
        raise InputError(f'An entity needs its type as a string in "entity_group": {given!r:.200}')
    spans = given.get("spans")
    if not (type(spans) is list and spans and all(map(is_span, spans))):
        spans = plain(spans) or [plain([given.get("start"), given.get("end")])]
        if not isinstance(spans, list) or not all(map(is_span, spans)):
            raise InputError(
                f'An entity needs whole numbers in "start" and "end", or pairs of them in "spans": {given!r:.200}'
            )
    return tuple(sorted((int(start), int(end)) for start, end in spans)), str(label)


def read_entity_fields(given: Mapping[str, Any]) -> dict[str, Any]:
    """What an entity has beside its type, offsets and score, as keywords of `Entity`.

    A data set gives every entity every field, so one that is None is absent.
    """
    fields = {name: plain(value) for name, value in given.items() if name not in ENTITY_KEYS[:-1]}
    if not (fields := {name: value for name, value in fields.items() if value is not None}):
        return {}
    return {
        "attributes": _take_attributes(fields),
        "code": _take(fields, "code", lambda value: isinstance(value, str)),
        "code_name": _take(fields, "code_name", lambda value: isinstance(value, str)),
        "code_score": _take(fields, "code_score", lambda value: type(value) in (float, int)),
        "relations": _take_relations(fields),
        "fields": fields,
    }


def _take(fields: dict[str, Any], name: str, fits: Callable[[Any], bool]) -> Any:
    return fields.pop(name) if name in fields and fits(fields[name]) else None


def _take_names(fields: dict[str, Any], name: str) -> tuple[str, ...] | None:
    if are_strings(names := _decoded(fields.get(name))) or names is None:
        fields.pop(name, None)
    return tuple(names) if are_strings(names) else None


def _decoded(value: Any) -> Any:
    """A JSON column of a data set holds strings after to_pandas()."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _take_attributes(fields: dict[str, Any]) -> dict[str, bool | str]:
    attributes = _decoded(fields.pop("attributes", None))
    if are_strings(attributes):
        return dict.fromkeys(attributes, True)
    if not isinstance(attributes, dict | None):
        attributes, fields["source_attributes"] = None, attributes
    return {
        str(name): value if isinstance(value, bool | str) else json.dumps(value, ensure_ascii=False, default=str)
        for name, value in (attributes or {}).items()
        if value is not None
    }


def _take_relations(fields: dict[str, Any]) -> tuple[Relation, ...]:
    with suppress(InputError):
        if isinstance(given := _decoded(fields.get("relations")), list | None):  # datasets 4 writes "null"
            found = tuple(map(_read_relation, given or ()))
            fields.pop("relations", None)
            return found
    return ()


def _read_relation(given: Any) -> Relation:
    spans, label = read_key(given)
    has_others = any(value is not None and name not in RELATION_KEYS for name, value in given.items())
    if has_others or not (isinstance(given.get("type"), str) and given["type"].strip()):
        raise InputError("It is no relation of ours.")
    return Relation(given["type"], label, str(given.get("word") or ""), spans, read_score(given, label))


def are_words(text: str, words: Any) -> bool:
    return (
        isinstance(words, list)
        and all(map(is_span, words))
        and all(a <= b for a, b in pairwise([0, *(offset for span in words for offset in span), len(text)]))
    )


def is_span(span: object) -> bool:
    return isinstance(span, list | tuple) and len(span) == 2 and is_whole(span[0]) and is_whole(span[1])


def is_whole(value: object) -> bool:
    """pandas turns a column of integers into floats as soon as one is missing, so 3.0 counts."""
    if isinstance(value, float):
        return value.is_integer()
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def plain(value: Any) -> Any:
    """Turn numpy, pandas and torch values into Python's own, at any depth. NaN, NA and NaT become None."""
    if type(value) in (str, int, bool) or value is None:
        return value
    if isinstance(value, Mapping):
        return {plain(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if type(value).__name__ == "datetime64":  # its tolist() can be a count of nanoseconds
        return None if value != value else str(value)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    missing = value != value if isinstance(value, float) else type(value).__name__ in ("NAType", "NaTType")
    return None if missing else value


def iter_records(corpus: Iterable[Any]) -> Iterable[Any]:
    """The items of a corpus. Iterating over a DataFrame would give the names of its columns."""
    if hasattr(corpus, "itertuples"):
        return corpus.to_dict("records")  # type: ignore[attr-defined]
    return corpus.with_format(None) if hasattr(corpus, "with_format") else corpus
