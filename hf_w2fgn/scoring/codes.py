"""How well entities are linked. Gold with no code says nothing, and a prediction with none is wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from .matching import Judged
from .metrics import score_counts


def is_right_code(predicted: str | None, gold: str) -> bool:
    """Whether it is among the gold's. If it is several, each must be."""
    return bool(predicted) and single_codes(predicted) <= single_codes(gold)


def single_codes(joined: str | None) -> set[str]:
    return {code.strip() for code in joined.split("|")} if joined else set()


def score_codes(documents: Sequence[Judged]) -> dict[str, Any] | None:
    """On the entities that match exactly, the `accuracy`, and the scores over their `single_codes`. Then the scores end
    to end. None if no gold has a code.
    """
    counts = sum(count_codes(documents), Counter[str]())
    if not counts["gold"]:
        return None
    return {
        "accuracy": counts["correct"] / max(counts["matched"], 1),
        **{name: counts[name] for name in ("correct", "matched", "no_code")},
        "single_codes": score_counts(counts["correct_codes"], counts["predicted_codes"], counts["gold_codes"]),
        "end_to_end": score_counts(counts["correct"], counts["predicted"], counts["gold"]),
    }


def count_codes(documents: Sequence[Judged]) -> Iterator[Counter[str]]:
    coded_types = {entity.label for document in documents for entity in document.gold if entity.code}
    for document in documents:
        wanted = {entity.key: entity.code for entity in document.gold}
        counts = Counter(gold=sum(map(bool, wanted.values())))
        for entity in document.predicted:
            if code := wanted.get(entity.key):
                counts.update(["matched", "predicted" if entity.code else "no_code"])
                counts["correct"] += is_right_code(entity.code, code)
                found, right = single_codes(entity.code), single_codes(code)
                counts.update(correct_codes=len(found & right), predicted_codes=len(found), gold_codes=len(right))
            elif entity.code and entity.key not in wanted and entity.label in coded_types:
                counts["predicted"] += 1
        yield counts
