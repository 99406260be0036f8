"""Choosing a calibration and thresholds on dev data. `w2fgn tune` and training both do it here."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.decoding_candidates import Candidates, Found, SplitText
from ..core.decoding_options import (
    MIN_FLOOR,
    MIN_SPAN_SCORE,
    USUAL_THRESHOLD,
    Aim,
    Calibration,
    Decoding,
    Search,
    Threshold,
)
from ..core.documents import Document
from ..core.entities import Entity, WordEntity
from ..core.tagger import Progress, Tagger
from ..core.text_windows import windows_touching
from .annotated import check_scored, scored_entities
from .bands import outcomes, score_calibration
from .calibration import fit_calibration
from .coverage import overlapping
from .matching import Judged
from .metrics import COUNTS, MEASURES, score_counts, score_exact
from .relations import links

MIN_DEV_ENTITIES = 100  # on fewer, the best threshold is mostly chance
MIN_TYPE_ENTITIES = 30  # a type with fewer shares the common threshold
COARSE = [step / 20 for step in range(1, 20)]  # F1 is flat near its best, so finer steps would only fit noise
FINE = [step / 1000 for step in (*range(10), *range(10, 1000, 10), 995, 999)]


class Tuning(NamedTuple):
    decoding: Decoding
    candidates: list[Candidates]  # of the dev texts, with all that this decoding can give
    report: dict[str, Any]


def tune_decoding(
    tagger: Tagger,
    texts: Sequence[SplitText],
    gold: Sequence[Document],
    decoding: Decoding,
    aim: Aim,
    floor: float = MIN_FLOOR,
    progress: Progress | None = None,
) -> Tuning:
    """Tag the texts once, for every candidate whose probability reaches `floor`, and fit `decoding` to their gold.

    The report has the `calibration` and the `threshold`, the `scores` that they give in all and `by_type`, whether the
    aim is `met`, a `table` of scores for each threshold, and `notes` for the user.
    """
    check_scored([document.annotated_types for document in gold], "the dev data")
    found = tagger.forward(texts, Search.of(decoding.allow_gaps, floor), progress=progress)
    decoding = decoding._replace(decoding_rule="threshold", calibration=Calibration())
    raw = (candidates.entities(decoding._replace(threshold=MIN_SPAN_SCORE)) for candidates in found)
    calibration = fit_calibration(outcomes(_judge(raw, gold), "A calibration"))
    grid = FINE if aim.measure else COARSE
    # Nothing is known below the floor's own score. At the lowest floor all such thresholds are alike: try one.
    below = sum(step < calibration.score(floor) for step in grid) - (floor <= MIN_FLOOR)
    grid = grid[min(max(below, 0), len(grid) - 1) :]
    counts = _count_by_threshold([candidates.calibrated(calibration) for candidates in found], gold, decoding, grid)
    table = _table(grid, np.sum([*counts.values()], 0))
    # With calibrated scores, F1 rises with each entity that is likelier to be right than half the best F1 (Lipton,
    # Elkan and Narayanaswamy 2014). That is far steadier than the highest bump of a curve that is flat at its top.
    half = max(row["f1"] for row in table) / 2 or USUAL_THRESHOLD
    common = _choose(table, aim, half)
    threshold: Threshold = common["threshold"]
    notes = []
    if (total := common["gold"]) < MIN_DEV_ENTITIES:
        notes.append(
            f"The dev data has {total} entities. With fewer than {MIN_DEV_ENTITIES}, the choice is mostly chance."
        )
    if aim.by_type:
        threshold = dict.fromkeys(tagger.processor.entity_types, common["threshold"])
        for name in threshold:
            rows = _table(grid, counts[name])
            if rows[0]["gold"] < MIN_TYPE_ENTITIES:
                notes.append(
                    f"{name} has {rows[0]['gold']} dev entities, and a threshold of its own needs {MIN_TYPE_ENTITIES}. "
                    "It keeps the common one."
                )
                continue
            # One type's scores may not be calibrated, so count what its entities add to the F1 of all.
            best = _choose(rows, aim, half, lambda row: row["correct"] - half * row["predicted"])
            threshold[name] = best["threshold"]
            if aim.measure and best[aim.measure] < aim.least:
                notes.append(f"{name} reaches a {aim.measure} of only {best[aim.measure]:.1%}, at any threshold.")
    decoding = decoding._replace(threshold=threshold, calibration=calibration, aim=aim.to_dict())
    judged = list(_judge((candidates.entities(decoding) for candidates in found), gold))
    exact = score_exact(judged)
    scores = {name: exact[name] for name in (*MEASURES, *COUNTS)} | {"calibration_error": score_calibration(judged)}
    report = {
        "calibration": list(calibration),
        "threshold": threshold,
        "scores": scores,
        "by_type": exact["by_type"],
        "met": aim.measure is None or scores[aim.measure] >= aim.least,
        "table": table,
        "notes": notes,
    }
    if any(window.scorer for candidates in found for window in candidates.found):
        decoding = decoding._replace(relation_threshold=_relation_threshold(found, gold, decoding))
        report["relation_threshold"] = decoding.relation_threshold
    return Tuning(decoding, found, report)


def _judge(found: Iterable[Sequence[Entity]], gold: Sequence[Document]) -> Iterator[Judged]:
    for number, (entities, document) in enumerate(zip(found, gold, strict=True), 1):
        predicted, wanted = (scored_entities(side, document.annotated_types) for side in (entities, document.entities))
        yield Judged(document.id, number, document.text, predicted, wanted)


def _relation_threshold(found: Sequence[Candidates], gold: Sequence[Document], decoding: Decoding) -> float | None:
    """The one with the best F1. Where the dev data has too few relations, the model keeps its own."""
    judged, total, lenient = [], 0, decoding._replace(relation_threshold=COARSE[0])
    for document in _judge((candidates.result(lenient) for candidates in found), gold):
        predicted, wanted = links(document.predicted), links(document.gold)
        judged += [(relation.score, link in wanted) for link, (_, relation) in predicted.items()]
        total += len(wanted)
    if total < MIN_TYPE_ENTITIES:
        return decoding.relation_threshold
    kept = ([right for score, right in judged if (score or 0) >= least] for least in COARSE)
    rows = _table(COARSE, ((sum(rights), len(rights), total) for rights in kept))
    return _choose(rows, Aim(), USUAL_THRESHOLD, lambda row: row["f1"])["threshold"]


def _table(thresholds: Sequence[float], counts: Iterable[Sequence[int]]) -> list[dict[str, Any]]:
    """From the correct, the predicted and the gold at each threshold."""
    return [{"threshold": step} | score_counts(*row) for step, row in zip(thresholds, counts, strict=True)]


def _choose(
    rows: Sequence[dict[str, Any]], aim: Aim, ideal: float, worth: Callable[[Any], float] = lambda row: 0
) -> dict[str, Any]:
    """Of those that reach the aim, or else come nearest to it, the one worth most and then nearest the `ideal`."""
    return max(
        rows,
        key=lambda row: (
            min(row[aim.measure], aim.least) if aim.measure else 0,
            worth(row),
            -abs(row["threshold"] - ideal),
        ),
    )


def _apart_from_cuts(found: Candidates) -> tuple[Candidates, Candidates]:
    """The candidates that no window's edge bears on, and those that one does, even through others that they overlap."""
    windows = found.split.windows
    by_start = [(window.start, proposed.entities) for window, proposed in zip(windows, found.found, strict=True)]
    near_cut: set[int] = set()
    for cluster in overlapping([entity.shifted(start) for start, entities in by_start for entity in entities]):
        first, last = cluster[0].words[0], max(entity.words[-1] for entity in cluster)
        touching = [windows[index] for index in windows_touching(windows, WordEntity((first, last), ""))]
        if touching[1:] and not all(window.start < first and last < window.stop - 1 for window in touching):
            near_cut.update(range(first, last + 1))

    def side(is_near: bool) -> Candidates:
        kept = [
            Found([entity for entity in entities if (start + entity.words[0] in near_cut) == is_near])
            for start, entities in by_start
        ]
        return Candidates(found.split, kept)

    return side(False), side(True)


def _count_by_threshold(
    found: Sequence[Candidates], gold: Sequence[Document], decoding: Decoding, thresholds: Sequence[float]
) -> dict[str, np.ndarray]:
    """For each type, [thresholds, 3]: the correct, the predicted and the gold. The thresholds must rise."""
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(thresholds), 3), int))
    decodings = [decoding._replace(threshold=threshold) for threshold in thresholds]
    for candidates, document in zip(found, gold, strict=True):
        wanted, types = {entity.key for entity in document.entities}, document.annotated_types
        for entity in scored_entities(document.entities, types):
            counts[entity.label][:, 2] += 1
        # A higher threshold only removes entities, unless it changes how windows are joined.
        plain, cut = _apart_from_cuts(candidates)
        for entity in scored_entities(plain.entities(decodings[0]), types):
            counts[entity.label][: bisect_right(thresholds, entity.score or 0), :2] += entity.key in wanted, 1
        for index, tried in enumerate(decodings if any(window.entities for window in cut.found) else ()):
            for entity in scored_entities(cut.entities(tried), types):
                counts[entity.label][index, :2] += entity.key in wanted, 1
    return counts
