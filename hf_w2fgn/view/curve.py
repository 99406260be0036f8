"""The precision-recall curve of the error page, with the `tune` command for each of its points."""

import shlex
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from math import floor
from typing import NamedTuple

from .labels import show
from .score_tables import Scores

WIDTH, HEIGHT = 280, 190
THRESHOLDS = [step / 1000 for step in (*range(10), *range(10, 1000, 10), 995, 999)]
NAMED = (0.5, 0.1, 0.9, 0.3, 0.7, 0.01, 0.99)  # as far as there is room

Curve = Sequence[tuple[float, float, float]]  # threshold, precision, recall; the highest threshold first


class Point(NamedTuple):
    threshold: float
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)

    @property
    def place(self) -> tuple[float, float]:
        return round(WIDTH * self.recall, 1), round(HEIGHT * (1 - self.precision), 1)

    def describe(self) -> str:
        shares = f"precision {100 * self.precision:.1f}, recall {100 * self.recall:.1f}, F1 {100 * self.f1:.1f}"
        return f"Threshold {self.threshold:g}: {shares}"


class Advice(NamedTuple):
    """What else made the curve."""

    stored: Sequence[str] = ()  # flags that `tune` stores with the threshold
    repeated: Sequence[str] = ()  # and those that a model cannot store
    recall_with_overlaps: float = 0.0


def draw_curve(curve: Curve, scores: Scores, model: str, advice: Advice) -> str:
    """`scores` are those of the page's own threshold. The script lets a reader choose another point."""
    if not curve:
        return '<p class="note">The curve needs predictions with scores from 0 to 1.</p>'
    points = _points(curve)
    best = max(points, key=lambda point: point.f1)
    again = f'<p class="note">Tag with these flags too: <code id="flags">{show(shlex.join(advice.repeated))}</code></p>'
    more = f" With --allow_overlaps it reaches {100 * advice.recall_with_overlaps:.1f}."
    end = f"The curve ends at a recall of {100 * curve[-1][2]:.1f}." + more * (
        advice.recall_with_overlaps > curve[-1][2]
    )

    def command(point: Point) -> str:
        flags = ["--threshold", str(point.threshold), *advice.stored, "--output_dir", "tuned"]
        return show(shlex.join(["w2fgn", "tune", model, *flags]))

    dots = "".join(
        '<circle class="point" cx="{}" cy="{}" r="5"'.format(*point.place)
        + f' data-command="{command(point)}"><title>{point.describe()}</title></circle>'
        for point in points
    )
    line = " ".join(f"{x},{y}" for x, y in dict.fromkeys(Point(*row).place for row in curve))
    x, y = Point(0, scores["precision"], scores["recall"]).place
    return f"""<div class="curve"><svg role="img" aria-label="Precision against recall" width="{WIDTH + 72}" \
viewBox="-44 -18 {WIDTH + 72} {HEIGHT + 50}">{"".join(_axes())}<polyline points="{line}"/>{"".join(_names(points))}
<path class="working" d="M{x} {y - 6}l6 6-6 6-6-6z"/>{dots}</svg>
<div class="narrow"><p class="note">◆ marks this page's scores. The numbers are thresholds. The best F1 on the curve, \
{100 * best.f1:.1f}, is at {best.threshold:g}. {end}</p>
<input id="point" type="range" aria-label="Threshold" max="{len(points) - 1}" value="{points.index(best)}" \
autocomplete="off" hidden>
<p class="note"><output id="chosen">{best.describe()}</output>. If this is dev data, store that threshold:</p>
<code id="command">{command(best)}</code>{again * bool(advice.repeated)}</div></div>"""


def _points(curve: Curve) -> list[Point]:
    """What round thresholds and the best one give, the lowest first. None lies far below the lowest score."""
    falling = [-threshold for threshold, _, _ in curve]
    best = max(map(Point._make, curve), key=lambda point: point.f1).threshold
    above = max([-1, *(threshold for threshold, _, _ in curve if threshold < best)])
    rounded = next((short for digits in range(2, 17) if (short := floor(best * 10**digits) / 10**digits) > above), best)
    lowest = max(threshold for threshold in THRESHOLDS if threshold <= curve[-1][0])
    thresholds = sorted(least for least in {*THRESHOLDS, min(rounded, best)} if lowest <= least <= curve[0][0])
    return [Point(threshold, *curve[bisect_right(falling, -threshold) - 1][1:]) for threshold in thresholds]


def _axes() -> Iterator[str]:
    for tick in (0, 25, 50, 75, 100):
        x, y = Point(0, tick / 100, tick / 100).place
        yield f'<path class="rule" d="M{x} 0V{HEIGHT}M0 {y}H{WIDTH}"/>'
        yield f'<text x="{x}" y="{HEIGHT + 14}">{tick}</text><text x="-14" y="{y + 4}">{tick}</text>'
    yield f'<text x="{WIDTH // 2}" y="{HEIGHT + 28}">recall</text>'
    yield f'<text transform="translate(-32 {HEIGHT // 2}) rotate(-90)">precision</text>'


def _names(points: Sequence[Point]) -> Iterator[str]:
    places, taken = {point.threshold: point.place for point in points}, list[tuple[float, float]]()
    for threshold in (named for named in NAMED if named in places):
        x, y = places[threshold]
        if all(abs(x - other[0]) > 26 or abs(y - other[1]) > 13 for other in taken):
            taken.append((x, y))
            yield f'<circle cx="{x}" cy="{y}" r="2.5"/><text class="named" x="{x + 5}" y="{y - 5}">{threshold}</text>'
