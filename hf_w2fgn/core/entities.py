"""Entities over characters, which users see, and over words, which models see."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, NamedTuple

import regex

from .errors import InputError
from .text_words import INVISIBLE, Span

Key = tuple[tuple[Span, ...], str]  # what makes two entities the same: their fragments and their type

KINDS = ("flat", "nested", "discontinuous")
IGNORE = -100  # the label of what adds nothing to the loss
VISIBLE = regex.compile(rf"[^\s{INVISIBLE}]+")
_TRIMMED = regex.compile(rf"(?s)[^\s{INVISIBLE}](?:.*[^\s{INVISIBLE}])?")


class Relation(NamedTuple):
    """It stands on its subject, and names its object by that entity's type, mention and fragments."""

    type: str
    label: str
    word: str
    spans: tuple[Span, ...]
    score: float | None = None

    def to_dict(self) -> dict[str, Any]:
        named = {"type": self.type, "entity_group": self.label, "word": self.word, "spans": list(map(list, self.spans))}
        return named if self.score is None else named | {"score": self.score}


@dataclass(frozen=True, slots=True)
class Entity:
    label: str
    spans: tuple[Span, ...]  # sorted
    word: str = ""
    score: float | None = None
    attributes: Mapping[str, bool | str] = field(default_factory=dict)
    code: str | None = None
    code_name: str | None = None
    code_score: float | None = None
    relations: tuple[Relation, ...] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)  # the user's own
    rivals: tuple["Entity", ...] = field(default=(), compare=False, repr=False)  # see `unique_entities`

    @property
    def start(self) -> int:
        return self.spans[0][0]

    @property
    def end(self) -> int:
        return self.spans[-1][1]

    @property
    def key(self) -> Key:
        return self.spans, self.label

    @property
    def set_attributes(self) -> dict[str, bool | str]:
        """A flag that is false is the same as one that is absent."""
        return {name: value for name, value in self.attributes.items() if value is not False}

    def coded_as(self, other: "Entity") -> "Entity":
        """With the other's code, if that has one."""
        if not other.code:
            return self
        return replace(self, code=other.code, code_name=other.code_name, code_score=other.code_score)

    def to_dict(self) -> dict[str, Any]:
        """The public form: the keys of transformers' token classification, `spans`, and whatever else it has."""
        public = {
            "entity_group": self.label,
            "score": self.score,
            "word": self.word,
            "start": self.start,
            "end": self.end,
            "spans": list(map(list, self.spans)),
            "attributes": dict(self.attributes) or None,
            "code": self.code,
            "code_name": self.code_name,
            "code_score": self.code_score,
            "relations": [relation.to_dict() for relation in self.relations] or None,
        }
        return {name: value for name, value in public.items() if value is not None} | dict(self.fields)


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


def make_entity(text: str, label: str, spans: Iterable[Span], score: float | None = None, **others: Any) -> Entity:
    """Check the offsets. Fragments are sorted, trimmed, and joined where only white space parts them."""
    fragments: list[Span] = []
    for span in sorted(spans):
        if not 0 <= span[0] < span[1] <= len(text):
            raise InputError(
                f"The {label!r} entity at {list(span)!s:.60} does not lie in its text of {len(text)} characters. "
                "Offsets count code points from 0, end exclusive."
            )
        if trimmed := _TRIMMED.search(text, *span):
            start, end = trimmed.span()
            if fragments and (start <= fragments[-1][1] or not VISIBLE.search(text, fragments[-1][1], start)):
                fragments[-1] = fragments[-1][0], max(end, fragments[-1][1])
            else:
                fragments.append((start, end))
    if not fragments:
        raise InputError(f"The {label!r} entity covers only white space. Correct its offsets or remove it.")
    return Entity(label, tuple(fragments), " ".join([text[start:end] for start, end in fragments]), score, **others)


def unique_entities(entities: Iterable[Entity]) -> list[Entity]:
    """Sorted, and each once. Of repeats the last counts, with the attributes, code, relations and fields of all.

    Where repeats differ in attributes or code, the first and the last stay in `rivals`, so that gold can be refused.
    """
    unique: dict[Key, Entity] = {}
    for entity in entities:
        key = entity.key
        unique[key] = _merged(unique[key], entity) if key in unique else entity
    return sorted(unique.values(), key=_place)


def _place(entity: Entity) -> tuple[Any, ...]:
    return entity.spans[0][0], entity.spans[-1][1], entity.spans, entity.label


def _merged(earlier: Entity, later: Entity) -> Entity:
    codes = {earlier.code, later.code} - {None, ""}
    agree = len(codes) < 2 and earlier.set_attributes == later.set_attributes and not (earlier.rivals or later.rivals)
    relations = {
        (relation.type, relation.spans, relation.label): relation for relation in (*earlier.relations, *later.relations)
    }
    return replace(
        later if later.code else later.coded_as(earlier),
        attributes={**earlier.attributes, **later.attributes},
        relations=tuple(relations.values()),
        fields={**earlier.fields, **later.fields},
        rivals=() if agree else ((earlier.rivals or [earlier])[0], (later.rivals or [later])[-1]),
    )


def offsets_in(spans: Iterable[Span]) -> list[int]:
    return [offset for span in spans for offset in range(*span)]


def entity_kinds(entities: Sequence[Entity]) -> list[str]:
    """Name each of a text's entities `discontinuous`, `nested` if it overlaps another, or `flat`."""
    offsets = [offsets_in(entity.spans) for entity in entities]
    depth = Counter(offset for covered in offsets for offset in covered)
    return [
        "discontinuous" if len(entity.spans) > 1 else "nested" if any(depth[i] > 1 for i in covered) else "flat"
        for entity, covered in zip(entities, offsets, strict=True)
    ]


def locate_entity(entity: Entity, words: Sequence[Span]) -> tuple[WordEntity, bool]:
    """Return the words that an entity touches, and whether all its fragments start and end where words do."""
    touched: set[int] = set()
    exact = True
    for start, end in entity.spans:
        first = bisect_right(words, start, key=itemgetter(1))
        stop = bisect_left(words, end, key=itemgetter(0))
        touched.update(range(first, stop))
        exact = exact and first < stop and (words[first][0], words[stop - 1][1]) == (start, end)
    return WordEntity(tuple(sorted(touched)), entity.label, attributes=tuple(entity.attributes.items())), exact


def locate_entities(entities: Iterable[Entity], words: Sequence[Span]) -> tuple[list[WordEntity], list[WordEntity]]:
    """Return the entities that lie on word boundaries, and the words touched by those that do not."""
    located = [locate_entity(entity, words) for entity in entities]
    return [e for e, exact in located if exact], [e for e, exact in located if not exact and e.words]
