"""Choosing a calibration and thresholds on dev data. `w2fgn tune` and training both do it here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.documents import Document
from ..core.entities import Entity, WordEntity, entity_key
from ..core.errors import InputError
from ..core.options import MIN_FLOOR, MIN_SPAN_SCORE, USUAL_THRESHOLD, Calibration, Decoding, Threshold, read_share
from .bands import binned_error
from .calibration import fit_calibration
from .metrics import f1

MIN_DEV_ENTITIES = 100  # on fewer, the best threshold is mostly chance
MIN_TYPE_ENTITIES = 30  # a type with fewer shares the common threshold
COARSE = [step / 20 for step in range(1, 20)]  # F1 is flat near its best, so finer steps would only fit noise
FINE = [step / 1000 for step in (*range(10), *range(10, 1000, 10), 995, 999)]

Found = Sequence[Sequence[Sequence[WordEntity]]]  # the entities of each window of each document


@dataclass(frozen=True)
class Aim:
    """The best F1, among the thresholds that reach a recall or a precision if one is given."""

    min_recall: float | None = None
    min_precision: float | None = None
    by_type: bool = False

    def __post_init__(self) -> None:
        if self.min_recall is not None and self.min_precision is not None:
            raise InputError("Give min_recall or min_precision, not both.")
        if self.measure:
            read_share(self.least, f"min_{self.measure}")

    @property
    def measure(self) -> str | None:
        return "recall" if self.min_recall is not None else None if self.min_precision is None else "precision"

    @property
    def least(self) -> float:
        return self.min_recall or self.min_precision or 0.0


def tune_thresholds(
    documents: Sequence[Document],
    found: Found,
    gold: Sequence[list[Entity]],
    decoding: Decoding,
    types: Sequence[str],
    aim: Aim,
    floor: float,
) -> dict[str, Any]:
    """`found` has the candidates whose probability reaches `floor`, with those probabilities as their scores.

    Returns the `calibration` and the `threshold`, the `scores` that they give in all and `by_type`, whether the aim is
    `met`, a `table` of scores for each threshold, and `notes` for the user.
    """
    dev = _Dev(documents, found, gold, decoding)
    calibration = fit_calibration(*dev.outcomes(MIN_SPAN_SCORE))
    dev = _Dev(
        documents, [[[_rescored(e, calibration) for e in own] for own in windows] for windows in found], gold, decoding
    )
    grid = FINE if aim.measure else COARSE
    # Nothing is known below the floor's own score. At the lowest floor all such thresholds are alike: try one.
    below = sum(own < calibration.score(floor) for own in grid) - (floor <= MIN_FLOOR)
    grid = grid[min(max(below, 0), len(grid) - 1) :]
    counts = dev.counts(grid)
    table = [{"threshold": own} | _scores(row) for own, row in zip(grid, np.sum([*counts.values()], 0), strict=True)]
    common = _choose(table, aim, lambda row: row["f1"])
    threshold: Threshold = common["threshold"]
    notes = []
    if (total := sum(map(len, gold))) < MIN_DEV_ENTITIES:
        notes.append(
            f"The dev data has {total} entities. With fewer than {MIN_DEV_ENTITIES}, the choice is mostly chance."
        )
    if aim.by_type:
        threshold = dict.fromkeys(types, common["threshold"])
        for name in types:
            rows = [{"threshold": own} | _scores(row) for own, row in zip(grid, counts[name], strict=True)]
            if rows[0]["gold"] < MIN_TYPE_ENTITIES:
                notes.append(
                    f"{name} has {rows[0]['gold']} dev entities, and a threshold of its own needs {MIN_TYPE_ENTITIES}. "
                    "It keeps the common one."
                )
                continue
            # The F1 of all types rises with each prediction that is likelier to be right than half that F1.
            best = _choose(rows, aim, lambda row: row["correct"] - common["f1"] / 2 * row["predicted"])
            threshold[name] = best["threshold"]
            if aim.measure and best[aim.measure] < aim.least:
                notes.append(f"{name} reaches a {aim.measure} of only {best[aim.measure]:.1%}, at any threshold.")
    final = {name: rows[0] for name, rows in dev.counts([threshold]).items()}
    scores = _scores(sum(final.values())) | {"calibration_error": binned_error(*dev.outcomes(threshold))}
    return {
        "calibration": list(calibration),
        "threshold": threshold,
        "scores": scores,
        "by_type": {name: _scores(final[name]) for name in sorted(final)},
        "met": aim.measure is None or scores[aim.measure] >= aim.least,
        "table": table,
        "notes": notes,
    }


def _choose(rows: Sequence[dict[str, Any]], aim: Aim, worth: Any) -> dict[str, Any]:
    """If none reaches the aim, the nearest. If two tie, the one nearer the usual threshold."""
    return max(
        rows,
        key=lambda row: (
            min(row[aim.measure], aim.least) if aim.measure else 0,
            worth(row),
            -abs(row["threshold"] - USUAL_THRESHOLD),
        ),
    )


def _rescored(entity: WordEntity, calibration: Calibration) -> WordEntity:
    return entity._replace(score=calibration.score(entity.score))


def _scores(counts: Any) -> dict[str, Any]:
    correct, predicted, gold = map(int, counts)
    measures = {"precision": correct / max(predicted, 1), "recall": correct / max(gold, 1)}
    return measures | {
        "f1": float(f1(correct, predicted + gold)),
        "correct": correct,
        "predicted": predicted,
        "gold": gold,
    }


class _Dev:
    def __init__(
        self, documents: Sequence[Document], found: Found, gold: Sequence[list[Entity]], decoding: Decoding
    ) -> None:
        self.rows = list(zip(documents, found, ({entity_key(entity) for entity in own} for own in gold), strict=True))
        self.decoding = decoding

    def outcomes(self, threshold: Threshold) -> tuple[list[float], list[bool]]:
        """Each prediction's score, and whether it is right."""
        judged = [own for row in self.rows for own in self._judge(*row, threshold)]
        return [score for _, score, _ in judged], [right for _, _, right in judged]

    def counts(self, thresholds: Sequence[Any]) -> dict[str, np.ndarray]:
        """For each type, [thresholds, 3]: the correct, the predicted and the gold. Several thresholds must rise."""
        counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(thresholds), 3), int))
        for document, found, gold in self.rows:
            for _, label in gold:
                counts[label][:, 2] += 1
            # A higher threshold only removes entities, unless it changes how windows are joined.
            if len(document.windows) == 1 and len(thresholds) > 1:
                for label, score, right in self._judge(document, found, gold, thresholds[0]):
                    counts[label][: np.searchsorted(thresholds, score, "right"), :2] += right, 1
            else:
                for index, threshold in enumerate(thresholds):
                    for label, _, right in self._judge(document, found, gold, threshold):
                        counts[label][index, :2] += right, 1
        return counts

    def _judge(
        self, document: Document, found: Any, gold: set[Any], threshold: Threshold
    ) -> Iterator[tuple[str, float, bool]]:
        for entity in document.entities(
            found, calibrated=True, **self.decoding._replace(threshold=threshold)._asdict()
        ):
            yield entity["entity_group"], entity["score"], entity_key(entity) in gold
