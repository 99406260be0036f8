"""A text that wraps like any other. Each run of words with entities is a small CSS grid, with bars in layers below."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, pairwise
from typing import NamedTuple

import regex

from ..core.entities import Entity
from ..core.text_words import Span
from .direction import text_levels
from .labels import UNIT, Bar, Line, columns, label_lines, object_letters, show

RUN_WIDTH = 36  # columns; a run cannot wrap, so it must fit on a phone
LABEL_SCALE = 0.8  # a label's characters are about so much narrower than the text's


class Labelled(NamedTuple):
    entity: Entity
    classes: str
    labels: list[list[Line]]  # of each fragment

    @property
    def height(self) -> int:
        return len(self.labels[0])


class Hues(dict[str, int]):
    """Each new type gets a hue far from those before it. None is near red, which is kept for errors."""

    def add(self, labels: Iterable[str]) -> None:
        for label in labels:
            self.setdefault(label, 50 + (160 + 149 * len(self)) % 240)


def draw_text(text: str, bars: Sequence[Bar], hues: Mapping[str, int]) -> Iterator[str]:
    letters, (levels, bases) = object_letters(bars), text_levels(text)
    labelled = [Labelled(bar.entity, bar.classes, label_lines(bar, letters)) for bar in bars]
    runs = _split_runs(text, labelled, levels)
    starts = [start for start, _ in runs]
    crossing: list[list[tuple[Labelled, int]]] = [[] for _ in runs]
    for bar, layer in _stack(labelled, len(text)):
        for number in range(bisect_right(starts, bar.entity.start) - 1, bisect_left(starts, bar.entity.end)):
            crossing[number].append((bar, layer))
    level = base = bases[0] if text else 0
    yield f'<div class="line" dir="{_way(base)}">'
    for (start, end), layered in zip(runs, crossing, strict=True):
        ends_line = text[start] in "\r\n"
        wanted = base if ends_line else levels[start]
        yield "</span>" * (level - wanted) + "".join(f'<span dir="{_way(at + 1)}">' for at in range(level, wanted))
        level = wanted
        if not ends_line:
            drawn = layered and f'<span class="run">{"".join(_draw_run(text, (start, end), layered, hues))}</span>'
            yield drawn or show(text[start:end])
        elif end < len(text):
            level = base = bases[end]
            yield f'</div>\n<div class="line" dir="{_way(base)}">'
    yield "</span>" * (level - base) + "</div>\n"


def _way(level: int) -> str:
    return "rtl" if level % 2 else "ltr"


def _split_runs(text: str, bars: Sequence[Labelled], levels: bytes) -> list[Span]:
    """Cut around each line end and each group of entities, in a group that is too wide, and where the writing turns."""
    covered, inside = bytearray(len(text)), bytearray(len(text))
    stretch = bytearray(len(text))  # at a fragment's start, the columns by which its label is wider than its words
    for bar in bars:
        start, end = bar.entity.start, bar.entity.end
        covered[start:end], inside[start + 1 : end] = b"\1" * (end - start), b"\1" * (end - start - 1)
        for (start, end), lines in zip(bar.entity.spans, bar.labels, strict=True):
            label = round(LABEL_SCALE * max(line.width for line in lines))
            stretch[start] = min(max(stretch[start], label - columns(text[start : min(end, start + label)])), 255)
    cuts, used = {0, *(same.end() for same in regex.finditer(rb"\x00+|\x01+|\x02+", levels))}, 0
    for unit in UNIT.finditer(text):
        start, end = unit.span()
        if text[start] in "\r\n":
            cuts |= {start, end}
            used = 0
        elif covered.find(1, start, end) >= 0:
            size = columns(unit[0]) + sum(stretch[start:end])
            if not inside[start] or used + size > RUN_WIDTH:
                cuts.add(start)
                used = 0
            used += size
            if end < len(text) and not inside[end]:
                cuts.add(end)
    return list(pairwise(sorted(cuts)))


def _stack(bars: Sequence[Labelled], length: int) -> Iterator[tuple[Labelled, int]]:
    """Give each bar the first rows that are free all along it. The shortest entities lie nearest to the text."""
    rows: list[bytearray] = []
    for bar in sorted(bars, key=lambda bar: bar.entity.end - bar.entity.start):
        start, end, height = bar.entity.start, bar.entity.end, bar.height
        first = next(at for at in count() if all(row.find(1, start, end) < 0 for row in rows[at : at + height]))
        rows += [bytearray(length) for _ in range(first + height - len(rows))]
        for row in rows[first : first + height]:
            row[start:end] = b"\1" * (end - start)
        yield bar, first + 2  # CSS counts from 1, and the words come first


def _draw_run(text: str, run: Span, bars: Sequence[tuple[Labelled, int]], hues: Mapping[str, int]) -> Iterator[str]:
    def clip(offset: int) -> int:
        return min(max(offset, run[0]), run[1])

    cuts = sorted({*run, *(clip(offset) for bar, _ in bars for span in bar.entity.spans for offset in span)})
    column = {offset: number for number, offset in enumerate(cuts, 1)}
    for start, end in pairwise(cuts):
        yield f'<span class="words">{show(text[start:end])}</span>'
    for bar, row in bars:
        for part, (start, end) in enumerate(pairwise(offset for span in bar.entity.spans for offset in span)):
            if clip(start) < clip(end):
                height = bar.height if part == 0 and start >= run[0] else 1
                area = f"{row}/{column[clip(start)]}/{row + height}/{column[clip(end)]}"
                style = f'style="grid-area:{area};--hue:{hues[bar.entity.label]}"'
                if part % 2:
                    yield f'<span class="{f"gap {bar.classes}".strip()}" {style}></span>'
                else:
                    blank = text[clip(start) : clip(end)].isspace()
                    yield _draw_fragment(bar, part // 2, start < run[0], end > run[1], style, blank)


def _draw_fragment(bar: Labelled, fragment: int, continued: bool, goes_on: bool, style: str, blank: bool) -> str:
    entity = bar.entity
    label = show(f"… {entity.label}") if continued else "".join(line.html for line in bar.labels[fragment])
    classes = " ".join(filter(None, ["bar", bar.classes, "continued" * continued, "goes-on" * goes_on]))
    title = show(f"{entity.label}: {entity.word:.200} {list(map(list, entity.spans))}")
    return f'<span class="{classes}" {style} title="{title}">{"" if blank else label}</span>'
