"""Precision, recall and F1, of exact matches and of overlaps."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

import numpy as np

from ..core.entities import KINDS, Key, entity_key, entity_kinds
from .matching import (
    MISSED,
    SPURIOUS,
    WRONG_BOUNDARY,
    WRONG_GAP,
    WRONG_TYPE,
    match_entities,
    pair_documents,
)

MEASURES = ("precision", "recall", "f1")


def f1(correct: Any, predicted_and_gold: Any) -> Any:
    """Of two counts, or of two arrays of them. With nothing predicted and no gold, it is 0."""
    return 2 * correct / np.maximum(predicted_and_gold, 1)


def score_entities(predictions: Iterable[Any], references: Iterable[Any]) -> dict[str, Any]:
    """Score one item for each document: a list of entities, or a record with `text` and `entities`.

    An entity is right if its type and all its fragments are. The result has the micro-averaged `precision`, `recall`
    and `f1` from 0 to 1 with the counts `correct`, `predicted` and `gold`; the same under `by_type` and `by_kind`;
    the mean over types under `macro`; and the counts of `errors` by kind.
    """
    by_type: dict[str, Counter[str]] = defaultdict(Counter)
    by_kind: dict[str, Counter[str]] = {kind: Counter() for kind in KINDS}
    errors: Counter[str] = Counter()
    for _, predicted, gold in pair_documents(predictions, references):
        found, wanted = _kinds(predicted), _kinds(gold)
        kinds = found | wanted  # a right prediction is of its gold entity's kind
        for count, keys in (("predicted", found), ("gold", wanted), ("correct", found.keys() & wanted.keys())):
            for key in keys:
                by_type[key[1]][count] += 1
                by_kind[kinds[key]][count] += 1
        errors.update(match.kind for match in match_entities(predicted, gold))
    scores = score_groups(by_type, "by_type")
    types = scores.pop("by_type")
    return scores | {
        "macro": {name: fmean([row[name] for row in types.values()] or [0]) for name in MEASURES},
        "by_type": types,
        "by_kind": {kind: _scores(counts) for kind, counts in by_kind.items()},
        "errors": {
            "boundary": errors[WRONG_BOUNDARY] + errors[WRONG_GAP],
            "type": errors[WRONG_TYPE],
            "missed": errors[MISSED],
            "spurious": errors[SPURIOUS],
        },
    }


def score_overlaps(predictions: Iterable[Any], references: Iterable[Any]) -> dict[str, Any]:
    """A prediction is right if it is paired with a gold entity of its type that shares a character with it."""
    by_type: dict[str, Counter[str]] = defaultdict(Counter)
    for _, predicted, gold in pair_documents(predictions, references):
        for match in match_entities(predicted, gold, across_types=False):
            by_type[match.entities[0]["entity_group"]].update(
                predicted=match.kind != MISSED, gold=match.kind != SPURIOUS, correct=len(match.entities) == 2
            )
    return score_groups(by_type, "by_type")


def score_groups(counts: Mapping[str, Counter[str]], name: str) -> dict[str, Any]:
    """From each group's `correct`, `predicted` and `gold`: the micro averages, and each group's scores under `name`."""
    return _scores(sum(counts.values(), Counter())) | {name: {own: _scores(counts[own]) for own in sorted(counts)}}


def _kinds(entities: Iterable[Any]) -> dict[Key, str]:
    keys = set(map(entity_key, entities))
    return dict(zip(keys, entity_kinds([{"spans": spans} for spans, _ in keys]), strict=True))


def _scores(counts: Counter[str]) -> dict[str, Any]:
    correct, predicted, gold = int(counts["correct"]), int(counts["predicted"]), int(counts["gold"])
    return {
        "precision": correct / max(predicted, 1),
        "recall": correct / max(gold, 1),
        "f1": float(f1(correct, predicted + gold)),
        "correct": correct,
        "predicted": predicted,
        "gold": gold,
    }
