"""The dictionaries that the readers and writers pass among themselves."""

from collections.abc import Iterable
from typing import Any

from ..core import documents, entities
from ..core.documents import is_span, is_whole, iter_records, plain
from ..core.documents import read_key as entity_key
from ..core.entities import WordEntity

__all__ = ["WordEntity", "entity_key", "is_span", "is_whole", "iter_records", "plain"]

Entity = dict[str, Any]
Record = dict[str, Any]


def read_entities(text: str, given: Iterable[Any]) -> list[Entity]:
    return [entity.to_dict() for entity in documents.read_entities(given, text)]


def make_entity(text: str, label: str, spans: Any) -> Entity:
    return entities.make_entity(text, label, spans).to_dict()


def locate_entity(entity: Entity, words: Any) -> tuple[WordEntity, bool]:
    return entities.locate_entity(documents.read_entity(entity, None), words)
