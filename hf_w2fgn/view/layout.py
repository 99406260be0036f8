"""A text as lines, each a CSS grid: its words in the first row, and its entities in layers below."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import count, pairwise

import regex

from ..core.entities import Entity
from ..core.words import Span

_UNIT = regex.compile(r"\r\n|[\r\n]|(?:(?=[\p{L}\p{N}])(?!\p{Han})\X){1,30}\p{Po}?[ ]?|\X[\p{Po}\p{Pe}]?[ ]?")
_CONTROL = {code: 0x2400 + code for code in range(32) if chr(code) != "\t"} | {10: None, 13: None}


def show(text: str) -> str:
    """A user's text as HTML, with control characters as their symbols."""
    return escape(text.translate(_CONTROL))


def break_lines(text: str, width: int) -> list[Span]:
    """Break at line ends, and between words after `width` columns. A wide character takes two."""
    starts, used = [0], 0
    for unit in _UNIT.finditer(text):
        size = sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in unit[0])
        if unit[0][0] in "\r\n":
            starts.append(unit.end())
            used = 0
        elif used and used + size > width:
            starts.append(unit.start())
            used = size
        else:
            used += size
    return [(start, end) for start, end in pairwise([*starts, len(text)]) if start < end]


def draw_text(text: str, entities: Sequence[Entity], hues: Mapping[str, int], width: int) -> Iterator[str]:
    """An entity's `verdict`, if it has one, is drawn too."""
    lines = break_lines(text, width)
    starts = [start for start, _ in lines]
    crossing: list[list[Entity]] = [[] for _ in lines]
    for entity in sorted(entities, key=lambda entity: entity["end"] - entity["start"]):
        for number in range(bisect_right(starts, entity["start"]) - 1, bisect_left(starts, entity["end"])):
            crossing[number].append(entity)
    for line, own in zip(lines, crossing, strict=True):
        yield f'<div class="line" dir="auto">{"".join(_draw_line(text, line, own, hues))}</div>\n'


def _draw_line(text: str, line: Span, entities: Sequence[Entity], hues: Mapping[str, int]) -> Iterator[str]:
    def clip(offset: int) -> int:
        return min(max(offset, line[0]), line[1])

    cuts = sorted({*line, *(clip(offset) for entity in entities for span in entity["spans"] for offset in span)})
    column = {offset: number for number, offset in enumerate(cuts)}
    for start, end in pairwise(cuts):
        yield f'<span class="words">{show(text[start:end])}</span>'
    taken: set[tuple[int, int]] = set()  # layer and column; the shortest entities lie nearest to the text
    for entity in entities:
        edges = [column[clip(offset)] for span in entity["spans"] for offset in span]
        columns = range(edges[0], edges[-1])
        layer = next(layer for layer in count(2) if all((layer, own) not in taken for own in columns))
        taken.update((layer, own) for own in columns)
        for part, (first, stop) in enumerate(pairwise(edges)):
            if first < stop:
                style = f"grid-area:{layer}/{first + 1}/auto/{stop + 1};--hue:{hues[entity['entity_group']]}"
                yield f'<span class="gap" style="{style}"></span>' if part % 2 else _bar(entity, part // 2, style)


def _bar(entity: Entity, fragment: int, style: str) -> str:
    verdict, fragments = entity.get("verdict", "correct"), len(entity["spans"])
    label = show(entity["entity_group"]) + (f" {fragment + 1}/{fragments}" if fragments > 1 else "")
    if "score" in entity and not fragment:
        label += f" <small>{entity['score']:.2f}</small>"
    if verdict != "correct":
        label += f" <b>✗ {verdict}</b>"
    title = escape(f"{entity['entity_group']}: {entity['word']} {entity['spans']}".translate(_CONTROL))
    return f'<span class="bar{" wrong" * (verdict != "correct")}" style="{style}" title="{title}">{label}</span>'
