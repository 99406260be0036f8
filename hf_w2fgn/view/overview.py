"""The top of the error page: the scores, the errors by kind, the confusion of types and the precision-recall curve."""

from collections.abc import Iterable, Iterator, Sequence

from ..scoring.matching import MISSED, SPURIOUS
from ..scoring.mistakes import CONFIDENT
from .layout import show
from .score_tables import NO_ENTITY, Scores, attribute_rows
from .terminal import percents

LISTED = 8
PLOT_WIDTH, PLOT_HEIGHT = 250, 170

Curve = Sequence[tuple[float, float, float]]  # threshold, precision, recall


def kind_class(kind: str) -> str:
    return kind.replace(" ", "-")


def draw_overview(scores: Scores, curve: Curve) -> str:
    slips = {(slip["type"], slip["text"]): slip["score"] for slip in reversed(scores["likely_slips"][:LISTED])}
    panels = {
        "Scores": _scores(scores),
        "Errors": _table([], ([_button(kind, kind), count] for kind, count in scores["error_kinds"].items())),
        "Confusion of types: gold in rows, predicted in columns": _confusion(scores),
        "Precision and recall at each threshold": _plot(curve, scores),
        "Attributes, on the entities that match": _table(
            ["", "precision", "recall", "F1", "gold"],
            ([show(name), *percents(row), row["gold"]] for name, row in attribute_rows(scores)),
        ),
        **{
            f"Most often {kind}": _mentions(kind, [(r["type"], r["text"], r["count"]) for r in scores[f"most_{kind}"]])
            for kind in (MISSED, SPURIOUS)
        },
        f"Likely annotation slips: spurious at {CONFIDENT} or more": _mentions(
            SPURIOUS, [(*mention, f"{score:.2f}") for mention, score in reversed(slips.items())]
        ),
    }
    precision, recall, whole = percents(scores)
    return (
        f"<h1>F1 {whole} <small>precision {precision}, recall {recall}</small></h1>\n"
        + '<div class="panels">'
        + "".join(f"<div><h3>{name}</h3>{panel}</div>\n" for name, panel in panels.items() if panel)
        + "</div>\n"
    )


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The cells are HTML. The first of a row is its heading."""
    body = "".join(f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for name, *row in rows)
    return body and f"<table><thead><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr></thead>{body}</table>"


def _button(label: str, kind: str, search: str = "") -> str:
    """It sets the filters."""
    return f'<button type="button" data-kind="{kind_class(kind)}" data-search="{show(search)}">{show(label)}</button>'


def _scores(scores: Scores) -> str:
    overlap = scores["overlap"]
    rows = [(show(label), row, overlap["by_type"][label]) for label, row in scores["by_type"].items()]
    return _table(
        ["", "precision", "recall", "F1", "overlap F1", "gold"],
        (
            [name, *percents(row), percents(lenient)[2], row["gold"]]
            for name, row, lenient in [*rows, ("(all)", scores, overlap)]
        ),
    )


def _mentions(kind: str, rows: Sequence[tuple[str, str, object]]) -> str:
    # The fragments of a discontinuous mention do not stand together in the text, so the search is for its first.
    return _table([], ([_button(text, kind, text.split(" … ")[0]), show(label), n] for label, text, n in rows[:LISTED]))


def _confusion(scores: Scores) -> str:
    labels, counts = [*map(show, scores["confusion"]["types"]), NO_ENTITY], scores["confusion"]["counts"]
    most = max(count for i, row in enumerate(counts) for j, count in enumerate(row) if i != j or not count)

    def cells(i: int) -> Iterator[str]:
        for j, count in enumerate(counts[i]):
            shade = f' class="confused" style="--share:{count / most:.2f}"' if count and i != j else ""
            yield f"<td{shade}>{count or ''}</td>"

    heads = "".join(f"<th><span>{label}</span></th>" for label in labels)
    body = "".join(f"<tr><th>{label}</th>{''.join(cells(i))}</tr>" for i, label in enumerate(labels))
    return f'<table class="matrix"><thead><tr><th></th>{heads}</tr></thead>{body}</table>'


def _plot(curve: Curve, scores: Scores) -> str:
    if not curve:
        return '<p class="note">The curve needs predictions with scores from 0 to 1.</p>'

    def place(precision: float, recall: float) -> tuple[int, int]:
        return round(PLOT_WIDTH * recall), round(PLOT_HEIGHT * (1 - precision))

    parts = []
    for tick in (0, 25, 50, 75, 100):
        x, y = place(tick / 100, tick / 100)
        parts += [
            f'<path class="rule" d="M{x} 0V{PLOT_HEIGHT}M0 {y}H{PLOT_WIDTH}"/>',
            f'<text x="{x}" y="{PLOT_HEIGHT + 14}">{tick}</text><text x="-14" y="{y + 4}">{tick}</text>',
        ]
    points = dict.fromkeys(place(precision, recall) for _, precision, recall in curve)
    threshold, precision, recall = max(curve, key=lambda point: point[1] * point[2] / (point[1] + point[2] or 1))
    best, (x, y) = 2 * precision * recall / (precision + recall or 1), place(precision, recall)
    return (
        f'<svg role="img" aria-label="Precision against recall" width="{PLOT_WIDTH + 56}" '
        f'viewBox="-44 -8 {PLOT_WIDTH + 56} {PLOT_HEIGHT + 40}">{"".join(parts)}'
        f'<text x="{PLOT_WIDTH // 2}" y="{PLOT_HEIGHT + 28}">recall</text>'
        f'<text transform="translate(-32 {PLOT_HEIGHT // 2}) rotate(-90)">precision</text>'
        f'<polyline points="{" ".join(f"{x},{y}" for x, y in points)}"/><circle cx="{x}" cy="{y}" r="4"/></svg>'
        f'<p class="note">● The best F1 on this data, {100 * best:.1f}, is at a threshold of '
        f"{int(1000 * threshold) / 1000}.<br>Expected calibration error: {scores['calibration_error']:.3f}</p>"
    )
