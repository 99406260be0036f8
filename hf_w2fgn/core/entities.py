"""Entities over characters, which users see, and over words, which models see."""

import json
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from operator import itemgetter
from typing import Any, NamedTuple, cast

from .errors import InputError, check_text
from .words import NON_SPACE, Span

# entity_group, score (in predictions), word, start, end, spans; where there are some, attributes and the user's fields
Entity = dict[str, Any]
Record = dict[str, Any]  # text, entities, and where the source has them, words and fields of the user's own
Key = tuple[tuple[Span, ...], str]

ENTITY_KEYS = ("entity_group", "score", "word", "start", "end", "spans", "attributes")
KINDS = ("flat", "nested", "discontinuous")
IGNORE = -100  # the label of what adds nothing to the loss


class WordEntity(NamedTuple):
    words: tuple[int, ...]  # ascending word indices
    label: str
    score: float = 1.0
    attributes: tuple[tuple[str, Any], ...] = ()  # pairs of a name and a value

    @property
    def extent(self) -> int:
        """The length in words, gaps included."""
        return self.words[-1] - self.words[0] + 1

    def shifted(self, offset: int) -> "WordEntity":
        return self._replace(words=tuple(word + offset for word in self.words))


def make_entity(text: str, label: str, spans: Iterable[Span], score: float | None = None) -> Entity:
    """Build the public form. Fragments are sorted, trimmed, and joined where only white space parts them."""
    fragments: list[list[int]] = []
    for span in sorted(spans):
        for start, end in (stretch.span() for stretch in NON_SPACE.finditer(text, *span)):
            if fragments and (start <= fragments[-1][1] or not NON_SPACE.search(text, fragments[-1][1], start)):
                fragments[-1][1] = max(end, fragments[-1][1])
            else:
                fragments.append([start, end])
    if not fragments:
        raise InputError(f"The {label!r} entity covers only white space. Correct its offsets or remove it.")
    return {
        "entity_group": label,
        **({} if score is None else {"score": score}),
        "word": " ".join(text[start:end] for start, end in fragments),
        "start": fragments[0][0],
        "end": fragments[-1][1],
        "spans": fragments,
    }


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


def entity_key(entity: Mapping[str, Any]) -> Key:
    """What makes two entities the same: their fragments and their type."""
    label = entity.get("entity_group") if isinstance(entity, Mapping) else None
    if not isinstance(label, str) or not label.strip():
        raise InputError(f'An entity needs its type as a string in "entity_group": {entity!r:.200}')
    spans = entity.get("spans")
    if not (type(spans) is list and spans and all(map(is_span, spans))):
        spans = plain(spans) or [plain([entity.get("start"), entity.get("end")])]
        if not isinstance(spans, list) or not all(map(is_span, spans)):
            raise InputError(
                f'An entity needs whole numbers in "start" and "end", or pairs of them in "spans": {entity!r:.200}'
            )
    return tuple(sorted((int(start), int(end)) for start, end in spans)), str(label)


def is_span(span: object) -> bool:
    return isinstance(span, list | tuple) and len(span) == 2 and is_whole(span[0]) and is_whole(span[1])


def is_whole(value: object) -> bool:
    """pandas turns a column of integers into floats as soon as one is missing, so 3.0 counts."""
    if isinstance(value, float):
        return value.is_integer()
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def read_entities(text: str, entities: Iterable[Mapping[str, Any]]) -> list[Entity]:
    """Check a user's entities against their text. Returns them in the public form, sorted, each once.

    Their attributes and their other fields are kept.
    """
    if isinstance(entities, str | Mapping) or not isinstance(entities, Iterable):
        raise InputError(f"The entities of a text must be a list, not {entities!r:.80}.")
    found = []
    for given in entities:
        spans, label = entity_key(given)
        for start, end in spans:
            if not 0 <= start < end <= len(text):
                raise InputError(
                    f"The {label!r} entity at {f'[{start}, {end}]':.60} does not lie in its text of {len(text)} "
                    "characters. Offsets count code points from 0, end exclusive."
                )
        score = plain(given.get("score"))
        if score is not None and not (isinstance(score, Real) and abs(cast(float, score)) < 1e300):
            raise InputError(f"The {label!r} entity's score must be a number, not {score!r:.60}.")
        found.append(make_entity(text, label, spans, None if score is None else float(score)) | _other_fields(given))
    return unique_entities(found)


def _other_fields(given: Mapping[str, Any]) -> Entity:
    """A data set gives every entity every field, so one that is None is absent."""
    fields = {name: plain(value) for name, value in given.items() if name not in ENTITY_KEYS[:-1]}
    attributes = fields.pop("attributes", None)
    if isinstance(attributes, str):  # a JSON column after to_pandas()
        with suppress(ValueError, RecursionError):
            attributes = json.loads(attributes)
    if isinstance(attributes, list) and all(isinstance(name, str) for name in attributes):
        attributes = dict.fromkeys(attributes, True)
    if not isinstance(attributes, dict | None):
        attributes, fields["source_attributes"] = None, attributes
    values = {
        str(name): value if isinstance(value, bool | str) else json.dumps(value, ensure_ascii=False, default=str)
        for name, value in (attributes or {}).items()
        if value is not None
    }
    return {name: value for name, value in ({"attributes": values or None} | fields).items() if value is not None}


def unique_entities(entities: Iterable[Entity]) -> list[Entity]:
    """Sorted, and each once. Of repeats the last counts, with the attributes of all."""
    unique: dict[Key, Entity] = {}
    for entity in entities:
        key = entity_key(entity)
        if earlier := unique.get(key, {}).get("attributes"):
            entity = entity | {"attributes": earlier | entity.get("attributes", {})}
        unique[key] = entity
    return sort_entities(unique.values())


def read_rows(corpus: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str, list[Entity] | None]]:
    """Yield each row's text and its checked entities, or None where nobody annotated it."""
    for number, row in enumerate(iter_records(corpus)):
        try:
            if not isinstance(row, Mapping) or "text" not in row:
                raise InputError('it needs "text" and "entities", as load_corpus gives them.')
            text, entities = check_text(row["text"]), row.get("entities")
            entities = entities if isinstance(entities, list) else plain(entities)
            yield text, None if entities is None else read_entities(text, entities)
        except InputError as error:
            raise InputError(f"Row {number} of the data set: {error}") from None


def sort_entities(entities: Iterable[Entity]) -> list[Entity]:
    return sorted(entities, key=itemgetter("start", "end", "spans", "entity_group"))


def entity_kinds(entities: Sequence[Entity]) -> list[str]:
    """Name each of a text's entities `discontinuous`, `nested` if it overlaps another, or `flat`."""
    offsets = [[offset for span in entity["spans"] for offset in range(*span)] for entity in entities]
    depth = Counter(offset for own in offsets for offset in own)
    return [
        "discontinuous" if len(entity["spans"]) > 1 else "nested" if any(depth[i] > 1 for i in own) else "flat"
        for entity, own in zip(entities, offsets, strict=True)
    ]


def locate_entity(entity: Entity, words: Sequence[Span]) -> tuple[WordEntity, bool]:
    """Return the words that an entity touches, and whether all its fragments start and end where words do."""
    touched: set[int] = set()
    exact = True
    for start, end in entity["spans"]:
        first = bisect_right(words, start, key=itemgetter(1))
        stop = bisect_left(words, end, key=itemgetter(0))
        touched.update(range(first, stop))
        exact = exact and first < stop and (words[first][0], words[stop - 1][1]) == (start, end)
    attributes = tuple(entity.get("attributes", {}).items())
    return WordEntity(tuple(sorted(touched)), entity["entity_group"], attributes=attributes), exact


def locate_entities(entities: Iterable[Entity], words: Sequence[Span]) -> tuple[list[WordEntity], list[WordEntity]]:
    """Return the entities that lie on word boundaries, and the words touched by those that do not."""
    located = [locate_entity(entity, words) for entity in entities]
    return [e for e, exact in located if exact], [e for e, exact in located if not exact and e.words]
