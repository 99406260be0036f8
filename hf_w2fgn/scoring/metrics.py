"""Precision, recall and F1, of exact matches and of overlaps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ..core.entities import KINDS, Key, entity_kinds
from .matching import ERROR_KINDS, MISSED, SPURIOUS, Judged, judge_documents, match_entities

COUNTS = ("correct", "predicted", "gold")
MEASURES = ("precision", "recall", "f1")


def f1(correct: Any, predicted_and_gold: Any) -> Any:
    """Of two counts, or of two arrays of them. With nothing predicted and no gold, it is 0."""
    return 2 * correct / np.maximum(predicted_and_gold, 1)


def score_entities(predictions: Iterable[Any], references: Iterable[Any]) -> dict[str, Any]:
    """Score one item for each document: a list of entities, or a record with `text` and `entities`.

    An entity is right if its type and all its fragments are. The result has the micro-averaged `precision`, `recall`
    and `f1` from 0 to 1 with the counts `correct`, `predicted` and `gold`; the same under `by_type` and `by_kind`;
    the mean over types under `macro`; and the count of each kind of error under `error_kinds`.
    """
    return score_exact(judge_documents(predictions, references))


def score_exact(documents: Sequence[Judged]) -> dict[str, Any]:
    by_type: dict[str, Counter[str]] = defaultdict(Counter)
    by_kind: dict[str, Counter[str]] = {kind: Counter() for kind in KINDS}
    for document in documents:
        kinds = kinds_by_key(document)
        for count, keys in document.keys.items():
            for key in keys:
                by_type[key[1]][count] += 1
                by_kind[kinds[key]][count] += 1
    errors = Counter(match.kind for document in documents for match in document.errors)
    scores = score_groups(by_type, "by_type")
    types = scores.pop("by_type")
    return scores | {
        "macro": {name: fmean([row[name] for row in types.values()] or [0]) for name in MEASURES},
        "by_type": types,
        "by_kind": {kind: _scores(counts) for kind, counts in by_kind.items()},
        "error_kinds": {kind: errors[kind] for kind in ERROR_KINDS},
    }


def score_overlaps(documents: Sequence[Judged]) -> dict[str, Any]:
    """A prediction is right if it is paired with a gold entity of its type that shares a character with it."""
    by_type: dict[str, Counter[str]] = defaultdict(Counter)
    for document in documents:
        for match in match_entities(document.predicted, document.gold, across_types=False):
            by_type[match.entities[0].label].update(
                predicted=match.kind != MISSED, gold=match.kind != SPURIOUS, correct=len(match.entities) == 2
            )
    return score_groups(by_type, "by_type")


def score_groups(counts: Mapping[str, Counter[str]], name: str) -> dict[str, Any]:
    """From each group's `correct`, `predicted` and `gold`: the micro averages, and each group's scores under `name`."""
    return _scores(sum(counts.values(), Counter())) | {name: {key: _scores(counts[key]) for key in sorted(counts)}}


def kinds_by_key(document: Judged) -> dict[Key, str]:
    """A right prediction is of its gold entity's kind."""
    sides = document.predicted, document.gold
    return {entity.key: kind for side in sides for entity, kind in zip(side, entity_kinds(side), strict=True)}


def _scores(counts: Counter[str]) -> dict[str, Any]:
    return score_counts(counts["correct"], counts["predicted"], counts["gold"])


def score_counts(correct: int, predicted: int, gold: int) -> dict[str, Any]:
    correct, predicted, gold = int(correct), int(predicted), int(gold)
    return {
        "precision": correct / max(predicted, 1),
        "recall": correct / max(gold, 1),
        "f1": float(f1(correct, predicted + gold)),
        "correct": correct,
        "predicted": predicted,
        "gold": gold,
    }
