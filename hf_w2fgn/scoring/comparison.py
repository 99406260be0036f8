"""What got better or worse from one system to another, score by score. A score's name is `f1` or `Drug.recall`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import InputError
from .codes import count_codes
from .matching import Judged
from .metrics import MEASURES, f1
from .relations import score_relations
from .significance import SAMPLES, bootstrap, compare_systems, interval

COUNTS = ("correct", "predicted", "gold")


def compare_scores(
    first: Sequence[Judged], second: Sequence[Judged], *, samples: int = SAMPLES, seed: int = 0
) -> dict[str, Any]:
    """The second system's `f1`, the test of `compare_systems`, and the `differences` of all scores, the worst first.

    Each has the first system's `score`, the `other`, their `difference` and its paired bootstrap `interval`.
    """
    groups = _groups(first)
    counts = np.stack([_counts(first, groups), _counts(second, groups)], 1)  # [documents, 2, groups, 3]
    scores, drawn = _measures(counts.sum(0)), _measures(bootstrap(counts, samples, seed))
    differences: dict[str, dict[str, Any]] = {
        _name(group, measure): {
            "score": float(scores[0, row, column]),
            "other": float(scores[1, row, column]),
            "difference": float(scores[0, row, column] - scores[1, row, column]),
            "interval": interval(drawn[:, 0, row, column] - drawn[:, 1, row, column]),
        }
        for row, group in enumerate(groups)
        for column, measure in enumerate(MEASURES)
    }
    ranked = dict(sorted(differences.items(), key=lambda named: named[1]["difference"]))
    test = compare_systems(first, second, samples=samples, seed=seed)
    return {"f1": differences["f1"]["other"], **test, "differences": ranked}


def _groups(documents: Sequence[Judged]) -> list[str]:
    """What the gold has: "" for all entities, each type, and "codes" (end to end) and "relations"."""
    gold = [entity for document in documents for entity in document.gold]
    carried = ["codes"] * any(entity.code for entity in gold) + ["relations"] * any(entity.relations for entity in gold)
    return list(dict.fromkeys(["", *sorted({entity.label for entity in gold}), *carried]))


def check_limits(limits: Mapping[str, float], documents: Sequence[Judged]) -> None:
    """A limit on a score that does not exist would let every model pass."""
    groups = _groups(documents)
    if unknown := limits.keys() - {_name(group, measure) for group in groups for measure in MEASURES}:
        raise InputError(
            f"There is no score {min(unknown)!r:.80} to compare. Name precision, recall or f1, alone or as in "
            f"TYPE.recall. The gold has: {', '.join(groups[1:]) or 'no entities'}."
        )


def too_much_worse(comparison: Mapping[str, Any], limits: Mapping[str, float]) -> list[str]:
    """The scores that fell by more than their limits, which are in points out of 100."""
    changes = comparison["differences"]
    return [name for name, row in changes.items() if name in limits and -100 * row["difference"] > limits[name] + 1e-9]


def _name(group: str, measure: str) -> str:
    return f"{group}.{measure}" if group else measure


def _counts(documents: Sequence[Judged], groups: Sequence[str]) -> np.ndarray:
    """[documents, groups, 3]. An entity type that is named "codes" or "relations" keeps its name."""
    counts, rows = np.zeros((len(documents), len(groups), 3)), {group: row for row, group in enumerate(groups)}
    types = {entity.label for document in documents for entity in document.gold}
    for table, document, codes in zip(counts, documents, count_codes(documents), strict=True):
        for (label, column), count in Counter(_entity_counts(document)).items():
            table[[0, rows[label]] if label in types else 0, column] += count
        for group, scores in (("codes", codes), ("relations", score_relations([document.predicted], [document.gold]))):
            if group in rows.keys() - types:
                table[rows[group]] = [scores[name] for name in COUNTS]
    return counts


def _entity_counts(document: Judged) -> Iterator[tuple[str, int]]:
    found, wanted = ({entity.key for entity in side} for side in (document.predicted, document.gold))
    return ((label, column) for column, keys in enumerate((found & wanted, found, wanted)) for _, label in keys)


def _measures(counts: np.ndarray) -> np.ndarray:
    """From COUNTS to MEASURES, along the last axis."""
    correct, predicted, gold = np.moveaxis(counts, -1, 0)
    shares = correct / np.maximum(predicted, 1), correct / np.maximum(gold, 1), f1(correct, predicted + gold)
    return np.stack(shares, -1)
