"""All that `evaluate` says of one system, and the mean and spread of several."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from ..core.documents import iter_records
from ..core.errors import InputError
from .attributes import score_attributes
from .bands import has_scores, score_bands, score_calibration
from .codes import score_codes
from .comparing.comparison import compare_scores
from .details import Details
from .leaks import score_leaks
from .matching import MISSED, SPURIOUS, Judged, judge_documents
from .metrics import MEASURES, score_exact, score_overlaps
from .mistakes import confusion_matrix, frequent_mentions, likely_slips
from .relations import score_relations
from .selection import select_predictions
from .significance import SAMPLES, f1_interval


def evaluate_entities(
    predictions: Iterable[Any],
    references: Iterable[Any],
    *,
    threshold: float | Mapping[str, float] | None = None,
    types: Collection[str] | None = None,
    by_score: bool = False,
    compare: Mapping[str, Iterable[Any]] | None = None,
    samples: int = SAMPLES,
    seed: int = 0,
) -> dict[str, Any]:
    """The scores and the error analysis that `w2fgn evaluate --json` prints. One side must have the texts.

    `compare` has other systems' predictions, by name.
    """
    references = list(iter_records(references))

    def judge(found: Iterable[Any]) -> list[Judged]:
        judged = judge_documents(found, references, need_texts=True)
        is_whole = threshold is None and types is None
        return judged if is_whole else select_predictions(judged, threshold=threshold, types=types)

    documents = judge(predictions)
    report = describe_matches(documents, Details(documents))
    report["leaks"] = score_leaks(documents)
    report["f1_interval"] = f1_interval(documents, samples=samples, seed=seed)
    for name, other in (compare or {}).items():
        compared = compare_scores(documents, judge(other), samples=samples, seed=seed)
        report.setdefault("comparisons", []).append({"name": name} | compared)
    return report | ({"by_score": score_bands(documents)} if by_score else {})


def describe_matches(documents: Sequence[Judged], details: Details) -> dict[str, Any]:
    relations = score_relations([doc.predicted for doc in documents], [doc.gold for doc in documents])
    return score_exact(documents) | {
        "documents": len(documents),
        "overlap": score_overlaps(documents),
        "attributes": score_attributes(documents),
        "codes": score_codes(documents),
        "relations": relations if relations["gold"] else None,
        "detail_errors": details.counts(),
        "calibration_error": score_calibration(documents) if has_scores(documents) else None,
        "confusion": confusion_matrix(documents),
        "most_missed": frequent_mentions(documents, MISSED),
        "most_spurious": frequent_mentions(documents, SPURIOUS),
        "likely_slips": likely_slips(documents),
    }


def summarize_runs(runs: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The `mean` and the sample standard deviation, `std`, of several results of `evaluate_entities`.

    A type's scores, like those of codes and relations, come from the runs whose gold has it.
    With one such run, their `std` is None.
    """
    runs = list(runs)
    if len(runs) < 2:
        raise InputError(f"A mean and a spread need at least two runs, not {len(runs)}.")

    def summary(rows: Sequence[Mapping[str, Any]], statistic: Any) -> dict[str, Any]:
        result = {name: statistic([row[name] for row in rows]) for name in (*MEASURES, "accuracy") if name in rows[0]}
        for name in ("macro", "overlap", "relations", "codes", "end_to_end"):
            if parts := [row[name] for row in rows if row.get(name)]:
                result[name] = summary(parts, statistic)
        by_type: dict[str, list[Any]] = {}
        for row in rows:
            for label, scores in row.get("by_type", {}).items():
                if scores["gold"]:
                    by_type.setdefault(label, []).append(scores)
        if "by_type" in rows[0]:
            result["by_type"] = {label: summary(by_type[label], statistic) for label in sorted(by_type)}
        return result

    return {"mean": summary(runs, fmean), "std": summary(runs, lambda values: stdev(values) if values[1:] else None)}
