"""Relations as a file gives them, between two of a document's marks, and putting them on its entities."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..core.entities import Entity, Key, Relation


class Link(NamedTuple):
    type: str
    subject: int  # the position of a mark in its document's list
    object: int
    score: float | None = None


def link_entities(entities: Sequence[Entity], links: Iterable[Link]) -> list[Entity]:
    """`entities` are in the order of their marks. Every copy of a repeated entity gets its relations, each once."""
    found: dict[Key, dict[tuple[Key, str], Relation]] = {}
    for link in links:
        other = entities[link.object]
        relation = Relation(link.type, other.label, other.word, other.spans, link.score)
        found.setdefault(entities[link.subject].key, {})[other.key, link.type] = relation
    ordered = {key: tuple(relations[name] for name in sorted(relations)) for key, relations in found.items()}
    return [replace(entity, relations=ordered[entity.key]) if entity.key in ordered else entity for entity in entities]
