"""A term list's matches among a model's entities."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from ..core.entities import Entity, Key, offsets_in


def merge(
    found: Sequence[Entity], matches: Iterable[Entity], *, allow_overlaps: bool
) -> tuple[list[Entity], list[Entity]]:
    """The model's entities that stay, and the matches that are new.

    What both found is one entity. Of two that overlap and may not, the longer stays, or the match if they are as long.
    Two of one type never may, since they would count one mention twice. Where none may overlap, a term with two types
    gets the model's type, or else the list's first.
    """
    kept, added = {entity.key: entity for entity in found}, []
    covering: dict[int, list[Entity]] = defaultdict(list)
    for entity in found:
        for offset in offsets_in(entity.spans):
            covering[offset].append(entity)
    beaten, chosen = set[Key](), list[Entity]()
    for _, senses in groupby(matches, attrgetter("spans")):
        ranked = sorted(senses, key=lambda match: match.key not in kept)
        chosen += ranked if allow_overlaps else ranked[:1]
    for match in chosen:
        if same := kept.get(match.key):
            kept[match.key] = replace(match, attributes=same.attributes, relations=same.relations)
            continue
        near = {entity.key: entity for offset in offsets_in(match.spans) for entity in covering.get(offset, ())}
        rivals = [entity for entity in near.values() if entity.label == match.label or not allow_overlaps]
        if all(_length(rival) <= _length(match) for rival in rivals):
            beaten.update(rival.key for rival in rivals)
            added.append(match)
    return [entity for key, entity in kept.items() if key not in beaten], added


def _length(entity: Entity) -> int:
    return sum(end - start for start, end in entity.spans)
