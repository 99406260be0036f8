"""A threshold and a choice of types, applied to entities that are already predicted."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ..core.entities import Entity, iter_records
from ..core.errors import InputError
from ..core.options import read_threshold, threshold_of
from .matching import pair_documents


def select_predictions(
    predictions: Iterable[Any],
    references: Iterable[Any],
    *,
    threshold: float | Mapping[str, float] | None = None,
    types: Collection[str] | None = None,
) -> tuple[list[list[Any]], list[Any]]:
    """Both sides with only the entities of `types`, and the predictions without those that score under `threshold`."""
    references = list(iter_records(references))
    documents = pair_documents(predictions, references)
    present = {entity["entity_group"] for _, found, wanted in documents for entity in (*found, *wanted)}
    kept = present if types is None else {types} if isinstance(types, str) else set(types)
    if present and not present & kept:
        raise InputError(f"No entity has any of the types {sorted(kept)}. The types are {sorted(present)}.")
    floors = read_threshold(threshold)
    if isinstance(floors, dict) and (unknown := sorted(floors.keys() - present - kept)):
        raise InputError(f"There is a threshold for {unknown}, but the entities' types are {sorted(present)}.")

    def passes(entity: Entity) -> bool:
        floor = threshold_of(floors, entity["entity_group"])
        if floor and entity.get("score") is None:
            raise InputError(f"A threshold needs scores, but the prediction {entity!r:.200} has no score.")
        return not floor or entity["score"] >= floor

    predicted = [[e for e in found if e["entity_group"] in kept and passes(e)] for _, found, _ in documents]
    gold = []
    for reference, (text, _, wanted) in zip(references, documents, strict=True):
        record = dict(reference) if isinstance(reference, Mapping) else {}
        record["entities"] = [entity for entity in wanted if entity["entity_group"] in kept]
        gold.append(record if text is None else record | {"text": text})
    return predicted, gold
