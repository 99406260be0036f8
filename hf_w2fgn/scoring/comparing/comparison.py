"""What got better or worse from one system to another, score by score. A score's name is `f1` or `Drug.recall`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..attributes import attribute_names, count_attributes
from ..codes import count_codes
from ..matching import Judged, counted
from ..metrics import COUNTS, MEASURES, f1
from ..relations import links
from ..significance import SAMPLES, bootstrap, interval, p_value

ATTRIBUTE = "attributes."  # before an attribute's name, as in a table


def compare_scores(
    first: Sequence[Judged], second: Sequence[Judged], *, samples: int = SAMPLES, seed: int = 0
) -> dict[str, Any]:
    """The second system's `f1`; the `difference`, `interval` and two-sided `p_value` of F1; and `differences`.

    Those are of all scores, the worst first. Each has the first system's `score`, the `other`, their `difference` and
    its paired bootstrap `interval`.
    """
    groups = score_groups_of(first)
    counts = np.stack([_counts(first, groups), _counts(second, groups)], 1)  # [documents, 2, groups, 3]
    scores, drawn = _measures(counts.sum(0)), _measures(bootstrap(counts, samples, seed))
    differences: dict[str, dict[str, Any]] = {
        score_name(group, measure): {
            "score": float(scores[0, row, column]),
            "other": float(scores[1, row, column]),
            "difference": float(scores[0, row, column] - scores[1, row, column]),
            "interval": interval(drawn[:, 0, row, column] - drawn[:, 1, row, column]),
        }
        for row, group in enumerate(groups)
        for column, measure in enumerate(MEASURES)
    }
    ranked = dict(sorted(differences.items(), key=lambda named: named[1]["difference"]))
    return {
        "f1": differences["f1"]["other"],
        "difference": differences["f1"]["difference"],
        "interval": [*differences["f1"]["interval"]],
        "p_value": p_value(counts[:, :, groups.index("")], samples, seed),
        "differences": ranked,
    }


def score_groups_of(documents: Sequence[Judged]) -> list[str]:
    """What the gold has: "" for all entities, each type, and, end to end, "codes", "relations" and each attribute."""
    gold = [entity for document in documents for entity in document.gold]
    carried = ["codes"] * any(entity.code for entity in gold) + ["relations"] * any(entity.relations for entity in gold)
    carried += [ATTRIBUTE + name for name in sorted(attribute_names(gold))]
    return list(dict.fromkeys(["", *sorted({entity.label for entity in gold}), *carried]))


def score_name(group: str, measure: str) -> str:
    return f"{group}.{measure}" if group else measure


def _counts(documents: Sequence[Judged], groups: Sequence[str]) -> np.ndarray:
    """[documents, groups, 3]. An entity type that is named "codes" or "relations" keeps its name."""
    counts = np.zeros((len(documents), len(groups), len(COUNTS)))
    types = {entity.label for document in documents for entity in document.gold}
    details = zip(counts, documents, count_codes(documents), count_attributes(documents), strict=True)
    for table, document, codes, attributes in details:
        relations = counted(links(document.predicted).keys(), links(document.gold).keys())
        for column, name in enumerate(COUNTS):
            by_type = Counter(label for _, label in document.keys[name])
            others = Counter({"": by_type.total(), "codes": codes[name], "relations": len(relations[name])})
            others.update(ATTRIBUTE + attribute for _, attribute, _ in attributes[name])
            table[:, column] = [by_type[group] if group in types else others[group] for group in groups]
    return counts


def _measures(counts: np.ndarray) -> np.ndarray:
    """From COUNTS to MEASURES, along the last axis."""
    correct, predicted, gold = np.moveaxis(counts, -1, 0)
    shares = correct / np.maximum(predicted, 1), correct / np.maximum(gold, 1), f1(correct, predicted + gold)
    return np.stack(shares, -1)
