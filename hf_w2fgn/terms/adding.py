"""A term list's matches among a model's entities."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import tee
from typing import Any

from ..core.documents import Document
from ..core.entities import Entity, Key
from ..core.tagger import Call, Progress, Tagger
from .matching import Matcher

logger = logging.getLogger(__name__)


class WithTerms:
    """A tagger, and a list if there is one. `types` are the model's, and then those that only the list has."""

    def __init__(self, tagger: Tagger, matcher: Matcher | None) -> None:
        self.tagger, self.matcher, self._own_types = tagger, matcher, list(tagger.processor.entity_types)
        if new := [name for name in (matcher.types if matcher else ()) if name not in self._own_types]:
            logger.info("The term list adds the types %s to the model's %s.", new, self._own_types)
        self.types = self._own_types + new

    def read_options(self, *given: Mapping[str, Any], ignored: Collection[str]) -> Call:
        """As the tagger's, but the `ignored` types may be the list's too."""
        call = self.tagger.read_options(
            *given, {"ignore_labels": [name for name in ignored if name in self._own_types]}
        )
        return call._replace(decoding=call.decoding._replace(ignore_labels=frozenset(ignored)))

    def tag(self, texts: Iterable[str], call: Call, progress: bool | Progress = False) -> Iterator[Sequence[Entity]]:
        ahead, behind = tee(texts)
        for found, text in zip(self.tagger.tag(ahead, call, progress=progress), behind, strict=True):
            yield self.add_matches(text, found, call)

    def add_matches(self, text: str, found: Sequence[Entity], call: Call) -> Sequence[Entity]:
        """A match that the model missed gets its attributes too, or a denied symptom would count as present."""
        if self.matcher is None:
            return found
        matches = [match for match in self.matcher.find(text) if match.label not in call.decoding.ignore_labels]
        kept, added = merge(found, matches, allow_overlaps=call.decoding.allow_overlaps)
        if added and self.tagger.processor.attributes:
            (judged,) = self.tagger.add_attributes([{"text": text, "entities": added}])
            added = [replace(a, attributes=b.get("attributes", {})) for a, b in zip(added, judged, strict=True)]
        return Document(text).with_entities(kept + added).entities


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
    beaten: set[Key] = set()
    for match in matches:
        if same := kept.get(match.key):
            kept[match.key] = replace(match, attributes=same.attributes, relations=same.relations)
            continue
        near = {entity.key: entity for offset in _offsets(match) for entity in covering.get(offset, ())}
        rivals = [entity for entity in near.values() if entity.label == match.label or not allow_overlaps]
        if all(_length(rival) <= _length(match) for rival in rivals):
            beaten.update(rival.key for rival in rivals)
            added.append(match)
    return [entity for key, entity in kept.items() if key not in beaten], added


def _offsets(entity: Entity) -> Iterator[int]:
    return (offset for span in entity.spans for offset in range(*span))


def _length(entity: Entity) -> int:
    return sum(end - start for start, end in entity.spans)
