"""How far an entity's score can be trusted."""

from collections.abc import Iterable
from typing import Any

from ..core.entities import entity_key
from ..core.errors import InputError
from .matching import pair_documents

BAND_FLOORS = (0.99, 0.95, 0.9, 0.7, 0.5, 0.3, 0.0)


def score_bands(predictions: Iterable[Any], references: Iterable[Any]) -> list[dict[str, float]]:
    """For each band of scores that has a prediction, its precision, and what its floor would give as a threshold."""
    scored, gold = [], 0
    for _, found, wanted in pair_documents(predictions, references):
        if any("score" not in entity for entity in found):
            raise InputError("A prediction has no score, so it belongs to no band. Remove --by_score.")
        keys = set(map(entity_key, wanted))
        scored += [(entity["score"], entity_key(entity) in keys) for entity in found]
        gold += len(keys)
    bands, predicted, correct = [], 0, 0
    for floor in BAND_FLOORS:
        above = [right for score, right in scored if score >= floor]
        if count := len(above) - predicted:
            bands.append(
                {
                    "threshold": floor,
                    "predicted": count,
                    "band_precision": (sum(above) - correct) / count,
                    "precision": sum(above) / len(above),
                    "recall": sum(above) / max(gold, 1),
                }
            )
        predicted, correct = len(above), sum(above)
    return bands
