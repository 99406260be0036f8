"""How far an entity's score can be trusted: precision by score, the precision-recall curve, and calibration."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from ..core.errors import InputError, check_count
from .matching import Judged, judge_documents

BAND_FLOORS = (0.99, 0.95, 0.9, 0.7, 0.5, 0.3, 0.0)
CALIBRATION_BINS = 10


def has_scores(documents: Sequence[Judged]) -> bool:
    """Whether there are entities, and each has a score from 0 to 1."""
    scores = [entity.score for document in documents for entity in document.predicted]
    return bool(scores) and all(score is not None and 0 <= score <= 1 for score in scores)


def score_bands(documents: Sequence[Judged]) -> list[dict[str, float]]:
    """For each band of scores that has a prediction, its precision, and what its floor would give as a threshold."""
    scored, gold = outcomes(documents, "--by_score"), _count_gold(documents)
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


def precision_recall_curve(documents: Sequence[Judged]) -> list[tuple[float, float, float]]:
    """Each distinct score as a threshold, the highest first, with the precision and the recall that it gives."""
    scored, gold = outcomes(documents, "The precision-recall curve"), _count_gold(documents)
    points, predicted, correct = [], 0, 0
    for score, tied in groupby(sorted(scored, reverse=True), itemgetter(0)):
        rights = [right for _, right in tied]
        predicted, correct = predicted + len(rights), correct + sum(rights)
        points.append((score, correct / predicted, correct / max(gold, 1)))
    return points


def calibration_error(predictions: Iterable[Any], references: Iterable[Any], *, bins: int = CALIBRATION_BINS) -> float:
    """The expected calibration error of the predictions' scores, from 0 (as sure as they are right) to 1."""
    return score_calibration(judge_documents(predictions, references), bins)


def score_calibration(documents: Sequence[Judged], bins: int = CALIBRATION_BINS) -> float:
    """The sum over bins of equal width of (share of the scores) * |mean score - share that is right|."""
    scores, right = np.array(outcomes(documents, "The calibration error"), float).reshape(-1, 2).T
    check_count("bins", bins)
    if not np.all((scores >= 0) & (scores <= 1)):
        raise InputError("The calibration error needs scores from 0 to 1.")
    gaps = np.bincount(np.minimum(scores * bins, bins - 1).astype(int), weights=scores - right)
    return float(abs(gaps).sum() / max(len(scores), 1))


def outcomes(documents: Iterable[Judged], use: str) -> list[tuple[float, bool]]:
    """Each prediction's score, and whether it is right."""
    scored = []
    for document in documents:
        for entity in document.predicted:
            if entity.score is None:
                raise InputError(f"{use} needs scores, but a prediction in document {document.number} has no score.")
            scored.append((entity.score, entity.key in document.keys["gold"]))
    return scored


def _count_gold(documents: Sequence[Judged]) -> int:
    return sum(len(document.gold) for document in documents)
