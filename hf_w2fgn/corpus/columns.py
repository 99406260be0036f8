"""Column files: a token and its tag on each line, and a blank line between sentences."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from ..core.errors import InputError
from .source import Record, Source
from .tokens import Sentence, join_sentences

_SEPARATOR = re.compile(r"[ \t]+")  # not U+3000 or U+00A0, which can be tokens
_TAG = re.compile(r"O|([BIMELSU])-(.+)", re.IGNORECASE)
_POSITIONED = re.compile(r"(\ufffd+|.)[0-9]+")  # Weibo: a character, then its position in the word


class Row(NamedTuple):
    line: int
    token: str
    prefix: str  # empty for O
    label: str


def looks_like_columns(source: Source) -> bool:
    """Tell a column file, even one with a faulty line, from plain text: it has several tags, and on most lines."""
    ends = [_SEPARATOR.split(line.strip())[-1] for line in source.lines() if line.strip()]
    tags = [end for end in ends if _TAG.fullmatch(end)]
    return len(tags) > 1 and 2 * len(tags) > len(ends) and any(tag in "Oo" or tag[0] in "ESes" for tag in tags)


def read_columns(source: Source) -> list[Record]:
    lines = [(number, line.lstrip("\ufeff").rstrip()) for number, line in enumerate(source.lines(), 1)]
    lines = [(number, "" if line.startswith("-DOCSTART-") else line) for number, line in lines]
    widths = Counter(len(_SEPARATOR.split(line.lstrip(" \t"))) for _, line in lines if line)
    width = max([2, *(common for common, _ in widths.most_common(1))])
    groups = [
        [_read_row(source, number, line, width) for number, line in group]
        for filled, group in groupby(lines, key=lambda item: bool(item[1]))
        if filled
    ]
    tokens = [row.token for rows in groups for row in rows]
    if all(map(_POSITIONED.fullmatch, tokens)) and any(regex.match(r"\p{Han}", token) for token in tokens):
        groups = [[row._replace(token=_POSITIONED.sub(r"\1", row.token)) for row in rows] for rows in groups]
    sentences = [Sentence(rows[0].line, [row.token for row in rows], _read_tags(source, rows), {}) for rows in groups]
    return join_sentences(source, sentences)


def _read_row(source: Source, number: int, line: str, width: int) -> Row:
    fields = _SEPARATOR.split(line.lstrip(" \t"))
    if len(fields) == width - 1 and line.startswith(" ") and _SEPARATOR.match(line, 1):
        fields.insert(0, " ")  # the token is a space
    elif len(fields) != width and line.count("\t") == width - 1:
        fields = [field.strip(" ") for field in line.split("\t")]  # a token or a type holds a space
    if len(fields) == width and (tag := _TAG.fullmatch(fields[-1])):
        return Row(number, fields[0], (tag[1] or "").upper(), tag[2] or "")
    problem = (
        f"has {len(fields)} columns where {width} are expected"
        if len(fields) != width
        else "does not end in a tag such as O, B-PER or I-PER"
    )
    raise InputError(
        f"{source.name}, line {number}: {line!r:.80} {problem}. A column file has the token first and the tag last, "
        "parted by spaces or tabs, and a blank line between sentences."
    )


def _read_tags(source: Source, rows: Sequence[Row]) -> list[tuple[str, Sequence[int]]]:
    """As in conlleval, a tag that cannot continue an entity opens one."""
    entities: list[tuple[str, Sequence[int]]] = []
    open_label, start = "", 0
    for index, row in enumerate(rows):
        if row.prefix in ("I", "M", "E", "L") and row.label.casefold() == open_label.casefold():
            if row.label != open_label:
                raise InputError(
                    f"{source.name}, line {row.line}: the type {row.label!r} follows {open_label!r}. "
                    "Letter case tells types apart, so spell both the same way."
                )
            entities[-1] = (row.label, range(start, index + 1))
        elif row.prefix:
            start = index
            entities.append((row.label, [index]))
        open_label = row.label if row.prefix in ("B", "I", "M") else ""
    return entities
