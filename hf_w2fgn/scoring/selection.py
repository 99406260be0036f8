"""A threshold and a choice of types, applied to entities that are already predicted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ..core.decoding_options import read_threshold, threshold_of
from ..core.entities import Entity
from ..core.errors import InputError
from .matching import Judged


def select_predictions(
    documents: Sequence[Judged],
    *,
    threshold: float | Mapping[str, float] | None = None,
    types: Collection[str] | None = None,
) -> list[Judged]:
    """Both sides with only the entities of `types`, and the predictions without those that score under `threshold`."""
    present = {entity.label for document in documents for entity in (*document.predicted, *document.gold)}
    kept = present if types is None else {types} if isinstance(types, str) else set(types)
    if present and not present & kept:
        raise InputError(f"No entity has any of the types {sorted(kept)}. The types are {sorted(present)}.")
    floors = read_threshold(threshold)
    if isinstance(floors, dict) and (unknown := sorted(floors.keys() - present - kept)):
        raise InputError(f"There is a threshold for {unknown}, but the entities' types are {sorted(present)}.")

    def passes(entity: Entity) -> bool:
        floor = threshold_of(floors, entity.label)
        if floor and entity.score is None:
            raise InputError(f"A threshold needs scores, but the prediction {entity.to_dict()!r:.200} has no score.")
        return not floor or (entity.score or 0) >= floor

    return [
        replace(
            document,
            predicted=[entity for entity in document.predicted if entity.label in kept and passes(entity)],
            gold=[entity for entity in document.gold if entity.label in kept],
        )
        for document in documents
    ]
