"""Exact-match precision, recall and F1."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np

from ..core.entities import KINDS, Key, entity_kinds
from .matching import ERRORS, judge, pair_documents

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
        found, wanted = judge(predicted, gold)
        kinds = _kinds(found) | _kinds(wanted)  # a right prediction is of its gold entity's kind
        for count, keys in (("predicted", found), ("gold", wanted), ("correct", found.keys() & wanted.keys())):
            for key in keys:
                by_type[key[1]][count] += 1
                by_kind[kinds[key]][count] += 1
        errors.update([*wanted.values(), *(verdict for verdict in found.values() if verdict == "spurious")])
    types = {label: _scores(by_type[label]) for label in sorted(by_type)}
    return {
        **_scores(sum(by_kind.values(), Counter())),
        "macro": {name: fmean([row[name] for row in types.values()] or [0]) for name in MEASURES},
        "by_type": types,
        "by_kind": {kind: _scores(counts) for kind, counts in by_kind.items()},
        "errors": {name: errors[name] for name in ERRORS},
    }


def _kinds(keys: Iterable[Key]) -> dict[Key, str]:
    return dict(zip(keys, entity_kinds([{"spans": spans} for spans, _ in keys]), strict=True))


def _scores(counts: Counter[str]) -> dict[str, float]:
    correct, predicted, gold = counts["correct"], counts["predicted"], counts["gold"]
    return {
        "precision": correct / max(predicted, 1),
        "recall": correct / max(gold, 1),
        "f1": float(f1(correct, predicted + gold)),
        "correct": correct,
        "predicted": predicted,
        "gold": gold,
    }
