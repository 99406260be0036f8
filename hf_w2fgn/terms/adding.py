"""A term list's matches among a model's entities."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..core.decoding import Decoding
from ..core.documents import Document
from ..core.entities import Entity
from ..core.tagger import Tagger
from .matching import Matcher

logger = logging.getLogger(__name__)


def joint_types(tagger: Tagger, matcher: Matcher | None) -> list[str]:
    """The model's types, and then those that only the list has."""
    known = list(tagger.processor.entity_types)
    if new := [name for name in (matcher.types if matcher else ()) if name not in known]:
        logger.info("The term list adds the types %s to the model's %s.", new, known)
    return known + new


def add_matches(
    tagger: Tagger, matcher: Matcher, text: str, found: Sequence[Entity], decoding: Decoding
) -> list[Entity]:
    """A match that the model missed gets the model's attributes too, or a denied symptom would count as present."""
    matches = [match for match in matcher.find(text) if match.label not in decoding.ignore_labels]
    kept, added = merge(found, matches, allow_overlaps=decoding.allow_overlaps)
    if added and tagger.processor.attributes:
        (judged,) = tagger.add_attributes([Document(text, added)])  # type: ignore[list-item]
        added = [replace(match, attributes=own.get("attributes", {})) for match, own in zip(added, judged, strict=True)]
    return list(Document(text).with_entities(kept + added).entities)


def merge(
    found: Sequence[Entity], matches: Iterable[Entity], *, allow_overlaps: bool
) -> tuple[list[Entity], list[Entity]]:
    """The model's entities that stay, and the matches that are new.

    What both found is one entity. Of two that overlap and may not, the longer stays, or the match if they are as long.
    Two of one type never may, since they would count one mention twice.
    """
    kept, added = {entity.key: entity for entity in found}, []
    covering: dict[int, list[Entity]] = defaultdict(list)
    for entity in found:
        for offset in _offsets(entity):
            covering[offset].append(entity)
    beaten = set()
    for match in matches:
        if same := kept.get(match.key):
            kept[match.key] = replace(match, attributes=same.attributes, relations=same.relations)
            continue
        near = {own.key: own for offset in _offsets(match) for own in covering.get(offset, ())}
        rivals = [own for own in near.values() if own.label == match.label or not allow_overlaps]
        if all(_length(own) <= _length(match) for own in rivals):
            beaten.update(own.key for own in rivals)
            added.append(match)
    return [entity for key, entity in kept.items() if key not in beaten], added


def _offsets(entity: Entity) -> Iterator[int]:
    return (offset for span in entity.spans for offset in range(*span))


def _length(entity: Entity) -> int:
    return sum(end - start for start, end in entity.spans)
