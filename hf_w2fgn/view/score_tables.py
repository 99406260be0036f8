"""What `evaluate` reports, as lines for a terminal and as a CSV of errors."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..files import write_file
from ..scoring.details import OF_MISSED, OF_WRONG, RELATION_KINDS, WRONG_CODE
from ..scoring.metrics import MEASURES
from ..scoring.mistakes import CONFIDENT, ERROR_COLUMNS, list_errors
from .tables import csv_line, printable
from .terminal import MEASURE_HEADS, aligned, percents

SHOWN = 10  # lines of each list
MATRIX_TYPES = 14  # with more, the matrix is too wide to read
NO_ENTITY = "(no entity)"
COUNTED_HEADS = (*MEASURE_HEADS, "gold", "predicted")

Scores = Mapping[str, Any]


def write_errors(predictions: Iterable[Any], references: Iterable[Any], path: str | os.PathLike[str]) -> None:
    """Write the rows of `list_errors` as a CSV file that is safe to open in a spreadsheet."""
    rows = [
        [json.dumps(cell) if isinstance(cell, list) else cell for cell in row.values()]
        for row in list_errors(predictions, references)
    ]
    write_file(path, map(csv_line, [ERROR_COLUMNS, *rows]), "utf-8-sig")  # Excel needs the mark to read Chinese


def report_lines(scores: Scores) -> Iterator[str]:
    """The details come first, so that the scores are what stays on the screen."""
    parts = [_slips(scores), _mentions(scores, "missed"), _mentions(scores, "spurious"), _confusion(scores)]
    for lines in map(list, [*parts, _attributes(scores), _codes(scores), _relations(scores)]):
        yield from [*lines, ""] if lines else ()
    yield from _scores(scores)
    if "by_score" in scores:
        yield ""
        yield from aligned(
            ["score from", "predicted", "precision", "as a threshold: precision", "recall"],
            map(_band, scores["by_score"]),
        )
    for other in scores.get("comparisons", []):
        yield from _comparison(other, list(scores["by_type"]))


def run_lines(summary: Scores) -> Iterator[str]:
    """For several models: each one's scores, and then their mean and spread."""
    runs = ([run["name"], *percents(run), percents(run["overlap"])[-1]] for run in summary["runs"])
    yield from aligned(["run", *MEASURE_HEADS, "overlap F1"], runs)
    yield f"\nMean ± standard deviation of {len(summary['runs'])} runs"
    mean, std = summary["mean"], summary["std"]
    rows = [[label, *_spread(mean["by_type"][label], std["by_type"][label])] for label in mean["by_type"]]
    rows += [[f"({name})", *_spread(mean[name], std[name])] for name in ("macro", "overlap")]
    rows.append(["(all)", *_spread(mean, std)])
    if "relations" in mean:
        rows.append(["(relations)", *_spread(mean["relations"], std["relations"])])
    if "codes" in mean:
        rows.append(["(codes, end to end)", *_spread(mean["codes"]["end_to_end"], std["codes"]["end_to_end"])])
    yield from aligned(["type", *MEASURE_HEADS], rows)


def shape_rows(scores: Scores) -> list[tuple[str, Scores]]:
    return [(kind, row) for kind, row in scores["by_kind"].items() if row["gold"] or row["predicted"]]


def attribute_rows(scores: Scores) -> Iterator[tuple[str, Scores]]:
    for name, row in scores["attributes"].items():
        yield from ((f"{name}={value}", counts) for value, counts in row.get("by_value", {}).items())
        yield name, row


def _band(row: Scores) -> list[Any]:
    shares = (f"{100 * row[name]:.2f}" for name in ("band_precision", "precision", "recall"))
    return [f"{row['threshold']:.2f}", row["predicted"], *shares]


def _spread(mean: Scores, std: Scores) -> list[str]:
    return [
        f"{100 * mean[name]:.2f}" + ("" if std[name] is None else f" ± {100 * std[name]:5.2f}") for name in MEASURES
    ]


def _counted(label: str, row: Scores) -> list[Any]:
    return [label, *percents(row), row.get("gold", ""), row.get("predicted", "")]


def _scores(scores: Scores) -> Iterator[str]:
    overlap = scores["overlap"]
    rows = [_counted(label, row) + percents(overlap["by_type"][label]) for label, row in scores["by_type"].items()]
    rows += [_counted(f"({kind})", row) for kind, row in shape_rows(scores)]
    rows += [_counted("(macro)", scores["macro"]), _counted("(all)", scores) + percents(overlap)]
    yield from aligned(["type", *COUNTED_HEADS, "overlap: precision", "recall", "F1"], rows)
    low, high = scores["f1_interval"]
    yield f"\n95% interval of F1, from {scores['documents']} documents: {100 * low:.2f} to {100 * high:.2f}"
    yield "Errors: " + _listed(scores["error_kinds"])
    shares = (100 * scores["leaks"][name] for name in ("covered", "documents_without_leak", "other_text_removed"))
    yield (
        "For redaction: {:.2f}% of gold entities are wholly covered, {:.2f}% of documents have no leak, and {:.2f}% of "
        "other text is removed"
    ).format(*shares)
    if scores["calibration_error"] is not None:
        yield f"Expected calibration error of the scores: {scores['calibration_error']:.3f}"


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in counts.items())


def _codes(scores: Scores) -> Iterator[str]:
    if WRONG_CODE in scores["detail_errors"]:
        yield f"Codes: {code_summary(scores['codes'])}"
        rows = [_counted(name.replace("_", " "), scores["codes"][name]) for name in ("single_codes", "end_to_end")]
        yield from aligned(["", *COUNTED_HEADS], rows)
    elif scores["codes"]:
        yield "The gold has codes and the predictions have none. To score codes, evaluate the output of `w2fgn link`."


def code_summary(codes: Scores) -> str:
    return (
        f"accuracy {100 * codes['accuracy']:.2f} on the {codes['matched']} entities that match: "
        f"{codes['correct']} right, {codes['matched'] - codes['correct'] - codes['no_code']} wrong, "
        f"{codes['no_code']} with no code"
    )


def relation_rows(relations: Scores) -> list[tuple[str, Scores]]:
    return [*relations["by_type"].items(), ("(all relations)", relations)]


def _relations(scores: Scores) -> Iterator[str]:
    if errors := {kind: count for kind, count in scores["detail_errors"].items() if kind in RELATION_KINDS}:
        yield from aligned(["relation", *COUNTED_HEADS], (_counted(*row) for row in relation_rows(scores["relations"])))
        missed, wrong = errors.pop(OF_MISSED), errors.pop(OF_WRONG)
        yield f"Errors between right entities: {_listed(errors)}"
        yield f"Errors caused by an entity: {missed} missed, {wrong} spurious"
    elif scores["relations"]:
        yield "The gold has relations and the predictions have none. A model learns them with `train --relations`."


def _comparison(other: Scores, types: Sequence[str]) -> Iterator[str]:
    """First what got worse. Changes that chance can hardly explain come before larger ones that it can."""
    changes, name = other["differences"], printable(other["name"])
    worse = sorted(
        (key for key in changes if changes[key]["difference"] < 0), key=lambda key: changes[key]["interval"][1] >= 0
    )
    more = f" (the first {SHOWN} of {len(worse)})" if worse[SHOWN:] else ""
    yield f"\nWorse than {name}{more}:" if worse else f"\nNo score is worse than that of {name}."
    for key in worse[:SHOWN]:
        verdict = "beyond chance" if changes[key]["interval"][1] < 0 else "may be chance"
        yield f"  {describe_change(key, changes[key])}: {_change(changes[key])}, {verdict}"
    others = sorted(key.removesuffix(".f1") for key in changes if key.endswith(".f1"))
    groups = [group for group in dict.fromkeys([*types, *others]) if f"{group}.f1" in changes]
    rows = [[group, *(_change(changes[f"{group}.{measure}"]) for measure in MEASURES)] for group in groups]
    yield "\nDifferences, with their 95% intervals"
    yield from aligned(["type", *MEASURE_HEADS], [*rows, ["(all)", *(_change(changes[key]) for key in MEASURES)]])
    yield f"{name} scores {100 * other['f1']:.2f}. Difference in F1: {_change(other)}, p = {other['p_value']:.4f}"


def describe_change(name: str, change: Scores) -> str:
    return f"{printable(name)} fell from {100 * change['other']:.2f} to {100 * change['score']:.2f}"


def _change(change: Scores) -> str:
    low, high = change["interval"]
    return f"{100 * change['difference']:+.2f} ({100 * low:+.2f} to {100 * high:+.2f})"


def _attributes(scores: Scores) -> Iterator[str]:
    if scores["attributes"]:
        yield f"Attributes, on the {scores['correct']} entities that match"
        yield from aligned(["attribute", *COUNTED_HEADS], (_counted(*row) for row in attribute_rows(scores)))


def _confusion(scores: Scores) -> Iterator[str]:
    labels, counts = [*map(printable, scores["confusion"]["types"]), NO_ENTITY], scores["confusion"]["counts"]
    if not any(scores["error_kinds"].values()):
        return
    if len(labels) <= MATRIX_TYPES + 1:
        numbers = [str(number) for number in range(1, len(labels))]
        names = [*map("{}. {}".format, numbers, labels), NO_ENTITY]
        rows = ([name, *(count or "." for count in row)] for name, row in zip(names, counts, strict=True))
        yield "Confusion of types: gold in rows, predicted in columns"
        yield from aligned(["", *numbers, "none"], rows)
    else:
        yield "Most frequent confusions of types, gold -> predicted (--json has the whole matrix)"
        pairs = [(count, i, j) for i, row in enumerate(counts) for j, count in enumerate(row) if count and i != j]
        yield from (f"{count:6}  {labels[i]} -> {labels[j]}" for count, i, j in sorted(pairs, reverse=True)[:SHOWN])


def _mentions(scores: Scores, kind: str) -> Iterator[str]:
    if rows := scores[f"most_{kind}"]:
        yield f"Most often {kind}"
        yield from (f"{row['count']:6}  {printable(row['type'])}: {printable(row['text'])}" for row in rows[:SHOWN])


def _slips(scores: Scores) -> Iterator[str]:
    if slips := scores["likely_slips"]:
        more = f" (the first {SHOWN} of {len(slips)}; --errors lists all)" if slips[SHOWN:] else ""
        yield f"Likely annotation slips: the gold lacks these, and they score {CONFIDENT} or more{more}"
        for slip in slips[:SHOWN]:
            place = printable(f"{slip['type']} in document {slip['document_id']}: {slip['context']}")
            yield f"{slip['score']:6.2f}  {place}"
