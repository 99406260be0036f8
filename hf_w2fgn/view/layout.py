"""A text that wraps like any other. Each run of words with entities is a small CSS grid, with bars in layers below."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import count, pairwise
from typing import NamedTuple

import regex

from ..core.entities import Entity
from ..core.words import Span
from ..scoring.attributes import attribute_words, set_attributes

RUN_WIDTH = 36  # columns; a run cannot wrap, so it must fit on a phone
LABEL_SCALE = 0.8  # a label's characters are about so much narrower than the text's

_UNIT = regex.compile(r"\r\n|[\r\n]|(?:(?=[\p{L}\p{N}])(?!\p{Han})\X){1,30}\p{Po}?[ ]?|\X[\p{Po}\p{Pe}]?[ ]?")
_CONTROL = {code: 0x2400 + code for code in range(32) if chr(code) != "\t"} | {10: None, 13: None}


class Bar(NamedTuple):
    """An entity as it is drawn."""

    entity: Entity
    notes: Sequence[str] = ()  # each takes a line under the type and the attributes
    classes: str = ""

    @property
    def lines(self) -> list[str]:
        return [line for line in (attribute_words(set_attributes(self.entity)), *self.notes) if line]

    def label(self, fragment: int) -> list[str]:
        """The lines of a fragment's label. Only the first fragment has the score and the notes."""
        entity, fragments = self.entity, len(self.entity.spans)
        name = entity.label + f" {fragment + 1}/{fragments}" * (fragments > 1)
        return [name] if fragment else [name + ("" if entity.score is None else f" {entity.score:.2f}"), *self.lines]


class Hues(dict[str, int]):
    """Each new type gets a hue far from those before it. None is near red, which is kept for errors."""

    def add(self, labels: Iterable[str]) -> None:
        for label in labels:
            self.setdefault(label, 50 + (160 + 149 * len(self)) % 240)


def show(text: str) -> str:
    """A user's text as HTML, with control characters as their symbols."""
    return escape(text.translate(_CONTROL))


def draw_text(text: str, bars: Sequence[Bar], hues: Mapping[str, int]) -> Iterator[str]:
    runs = _split_runs(text, bars)
    starts = [start for start, _ in runs]
    crossing: list[list[tuple[Bar, int]]] = [[] for _ in runs]
    for bar, layer in _stack(bars, len(text)):
        for number in range(bisect_right(starts, bar.entity.start) - 1, bisect_left(starts, bar.entity.end)):
            crossing[number].append((bar, layer))
    yield '<div class="line" dir="auto">'
    for (start, end), own in zip(runs, crossing, strict=True):
        if text[start] in "\r\n":
            yield '</div>\n<div class="line" dir="auto">' * (end < len(text))
        elif own:
            yield f'<span class="run">{"".join(_draw_run(text, (start, end), own, hues))}</span>'
        else:
            yield show(text[start:end])
    yield "</div>\n"


def _split_runs(text: str, bars: Sequence[Bar]) -> list[Span]:
    """Cut between words: around each line end and each group of entities, and in a group that is too wide."""
    covered, inside = bytearray(len(text)), bytearray(len(text))
    stretch = bytearray(len(text))  # at a fragment's start, the columns by which its label is wider than its words
    for bar in bars:
        start, end = bar.entity.start, bar.entity.end
        covered[start:end], inside[start + 1 : end] = b"\1" * (end - start), b"\1" * (end - start - 1)
        for fragment, (start, end) in enumerate(bar.entity.spans):
            label = round(LABEL_SCALE * max(map(_columns, bar.label(fragment))))
            stretch[start] = min(max(stretch[start], label - _columns(text[start : min(end, start + label)])), 255)
    cuts, used = {0, len(text)}, 0
    for unit in _UNIT.finditer(text):
        start, end = unit.span()
        if text[start] in "\r\n":
            cuts |= {start, end}
            used = 0
        elif covered.find(1, start, end) >= 0:
            size = _columns(unit[0]) + sum(stretch[start:end])
            if not inside[start] or used + size > RUN_WIDTH:
                cuts.add(start)
                used = 0
            used += size
            if end < len(text) and not inside[end]:
                cuts.add(end)
    return list(pairwise(sorted(cuts)))


def _columns(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(own) in "WF") for own in text)


def _stack(bars: Sequence[Bar], length: int) -> Iterator[tuple[Bar, int]]:
    """Give each bar the first rows that are free all along it. The shortest entities lie nearest to the text."""
    rows: list[bytearray] = []
    for bar in sorted(bars, key=lambda bar: bar.entity.end - bar.entity.start):
        start, end, height = bar.entity.start, bar.entity.end, 1 + len(bar.lines)
        first = next(at for at in count() if all(row.find(1, start, end) < 0 for row in rows[at : at + height]))
        rows += [bytearray(length) for _ in range(first + height - len(rows))]
        for row in rows[first : first + height]:
            row[start:end] = b"\1" * (end - start)
        yield bar, first + 2  # CSS counts from 1, and the words come first


def _draw_run(text: str, run: Span, bars: Sequence[tuple[Bar, int]], hues: Mapping[str, int]) -> Iterator[str]:
    def clip(offset: int) -> int:
        return min(max(offset, run[0]), run[1])

    cuts = sorted({*run, *(clip(offset) for bar, _ in bars for span in bar.entity.spans for offset in span)})
    column = {offset: number for number, offset in enumerate(cuts, 1)}
    for start, end in pairwise(cuts):
        yield f'<span class="words">{show(text[start:end])}</span>'
    for bar, row in bars:
        for part, (start, end) in enumerate(pairwise(offset for span in bar.entity.spans for offset in span)):
            if clip(start) < clip(end):
                area = f"{row}/{column[clip(start)]}/{row + 1 + len(bar.lines)}/{column[clip(end)]}"
                style = f'style="grid-area:{area};--hue:{hues[bar.entity.label]}"'
                if part % 2:
                    yield f'<span class="{f"gap {bar.classes}".strip()}" {style}></span>'
                else:
                    yield _draw_fragment(bar, part // 2, start < run[0], end > run[1], style)


def _draw_fragment(bar: Bar, fragment: int, continued: bool, goes_on: bool, style: str) -> str:
    entity = bar.entity
    name, *notes = [f"… {entity.label}"] if continued else bar.label(fragment)
    label = show(name) + "".join(f"<b>{show(note)}</b>" for note in notes)
    classes = " ".join(filter(None, ["bar", bar.classes, "continued" * continued, "goes-on" * goes_on]))
    title = show(f"{entity.label}: {entity.word:.200} {list(map(list, entity.spans))}")
    return f'<span class="{classes}" {style} title="{title}">{label}</span>'
