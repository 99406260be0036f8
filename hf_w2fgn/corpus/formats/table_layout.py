"""Which columns of a table hold the tokens, the tags and the sentences' numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ...core.errors import InputError
from ..source import Source
from .table_rows import TAG_NAMES, TOKEN_NAMES, Table
from .tags import Spelling

_SENTENCE_NAMES = re.compile(r"(sent(ence)?|doc(ument)?)[ _-]?(#|id|idx|index|no\.?|num(ber)?)?", re.IGNORECASE)
_SYNTAX_NAMES = re.compile(r"([ux]?pos|chunks?)([ _-]?tags?)?", re.IGNORECASE)
_NUMBER = re.compile(r"([0-9]{1,18})([-.][0-9]+)?")  # CoNLL-U also has 3-4 and 3.1
_SAMPLE = 5000  # rows that tell numbering from text


class Layout(NamedTuple):
    token: int
    layers: dict[int, Spelling]  # the tag columns that are read
    passed_over: list[int]  # those that are not
    counter: int | None  # numbers the tokens
    sentence: int | None  # names each token's sentence


def find_layout(table: Table, source: Source) -> Layout:
    """`layers` is empty if no column holds tags."""
    reading, header = source.reading, table.header or [""] * table.width
    rows = [row.cells for group in table.groups for row in group]
    if table.header:  # trailing empty cells have gone with the line's white space
        rows = [cells + [""] * (table.width - len(cells)) for cells in rows]
    columns = list(zip(*(cells for cells in rows if len(cells) == table.width), strict=True)) or [()] * table.width
    token = next((index for index, name in enumerate(header) if TOKEN_NAMES.fullmatch(name)), None)
    if reading.text_column is not None:
        token = _index(str(reading.text_column), table, source)
    given = [_index(name, table, source) for name in reading.label_columns(header)]
    named = [i for i, name in enumerate(header) if TAG_NAMES.fullmatch(name) and not _SYNTAX_NAMES.fullmatch(name)]
    known = given or named or [table.width - 1]
    spellings = {
        index: Spelling(Counter(cells), reading.named_tags() if index in known else {})
        for index, cells in enumerate(columns)
        if index != token or index in given
    }
    for index in {*(given or named), *(known if reading.tag_names else ())} & {*spellings}:
        spellings[index].accept_bare(is_certain=bool(given or reading.tag_names))
    chosen = given or _choose_layers(spellings, header, known[-1])
    passed_over = [
        index
        for index, own in spellings.items()
        if index and index not in chosen and own.style in ("prefix", "suffix", "bare") and not given
    ]

    others = [index for index in range(table.width) if index not in chosen and index not in passed_over]
    roles = {index: _role(columns[index][:_SAMPLE], header[index]) for index in others if index != token}
    if token is None:
        token = next((index for index in others if roles[index] is None), None)
        # A few tokens can look like numbering, but in a sentence's first column they never look like a lemma or a tag.
        if token is None or (token > others[0] and chosen and others[0] < min(chosen) < token):
            token = next((index for index in others if roles[index] != "counter"), others[0] if others else 0)
    counter = next((index for index in roles if index < token and roles[index] == "counter"), None)
    ids = [
        index
        for index, role in roles.items()
        if index != token and role == "sentence" and (index < token or header[index] or len(table.groups) == 1)
        if index < token or _SENTENCE_NAMES.fullmatch(header[index]) or all(map(_NUMBER.fullmatch, columns[index]))
    ]
    sentence = max(ids, key=lambda index: len(set(columns[index])), default=None)
    return Layout(token, {index: spellings[index] for index in chosen}, passed_over, counter, sentence)


def _index(given: str, table: Table, source: Source) -> int:
    names = [name.casefold() for name in table.header]
    if given.casefold() in names:
        return names.index(given.casefold())
    if given not in map(str, range(1, table.width + 1)):
        by_name = f" or by one of the names {table.header}" if table.header else ""
        raise InputError(
            f"{source.name} is a column file, so name a column by a number from 1 to {table.width}{by_name}, "
            f"not {given:.60}."
        )
    return int(given) - 1


def _choose_layers(spellings: dict[int, Spelling], header: Sequence[str], likeliest: int) -> list[int]:
    def of(*styles: str) -> list[int]:
        fitting = (index for index, own in spellings.items() if own.style in styles)
        return [index for index in fitting if index and not _SYNTAX_NAMES.fullmatch(header[index])]

    last = max(spellings, default=0)
    typed = [index for index in of("prefix", "suffix") if not spellings[index].is_syntax()]
    # Where entities cover every token, the last column is still theirs, unless it is plainly one of phrases.
    if last in of("prefix", "suffix") and last not in typed and not typed and not of("outside"):
        typed = [last]
    if typed:
        return sorted(typed + [index for index in of("outside") if index > typed[0] - 2])
    if of("bare"):
        return [likeliest if likeliest in of("bare") else of("bare")[-1]]
    if 0 in spellings and spellings[0].style in ("prefix", "suffix", "outside") and not of("outside"):
        return [0]
    if of("outside"):
        return of("outside")
    # Reading these says what is wrong with them.
    return [likeliest] if likeliest in of("numbers", "untyped") or _has_some_tags(spellings.get(likeliest)) else []


def _has_some_tags(spelling: Spelling | None) -> bool:
    return spelling is not None and 10 * spelling.counts["O"] > spelling.counts.total()


def _role(cells: Sequence[str], name: str) -> str | None:
    """`counter` for running numbers, `sentence` for a value that stays the same over a run of rows, or None."""
    if _SENTENCE_NAMES.fullmatch(name):
        return "sentence"
    numbers = [int(match[1]) for cell in cells if (match := _NUMBER.fullmatch(cell))]
    if len(numbers) > 1 and 10 * len(numbers) >= 9 * len(cells):
        steps = [after - before for before, after in pairwise(numbers) if after >= before or after > 1]
        if steps and 5 * sum(step >= 0 for step in steps) >= 4 * len(steps):
            return "sentence" if 2 * steps.count(0) >= len(steps) else "counter"
    runs = [value for value, _ in groupby(filter(None, cells))]
    return "sentence" if len(cells) > 2 and 2 * len(runs) <= len(cells) and len(set(runs)) == len(runs) else None
