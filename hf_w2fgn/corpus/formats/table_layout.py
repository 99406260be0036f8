"""Which columns of a table hold the tokens, the tags and the sentences' numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ...core.errors import InputError
from ..opening.source import Input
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


def find_layout(table: Table, source: Input) -> Layout:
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
        for index, spelling in spellings.items()
        if index and index not in chosen and spelling.style in ("prefix", "suffix", "bare") and not given
    ]

    # With blank lines between sentences, numbers are judged within each sentence.
    sample = [[row.cells for row in group[:_SAMPLE] if len(row.cells) == table.width] for group in table.groups[:200]]
    others = [index for index in range(table.width) if index not in chosen and index not in passed_over]
    roles = {index: _role([[cells[index] for cells in group] for group in sample], header[index]) for index in others}
    if token is None:
        before = [index for index in others if index < min(chosen, default=table.width)] or others
        texts = [index for index in before if roles[index] is None]
        token = (texts or [index for index in before if roles[index] != "counter"] or before or [0])[0]
    counter = next((index for index in others if index < token and roles[index] == "counter"), None)
    ids = [
        index
        for index in others
        if roles[index] == "sentence" and index != token
        if index < token or _SENTENCE_NAMES.fullmatch(header[index]) or _are_late_ids(columns[index], table)
    ]
    sentence = max(ids, key=lambda index: len(set(columns[index])), default=None)
    return Layout(token, {index: spellings[index] for index in chosen}, passed_over, counter, sentence)


def _index(given: str, table: Table, source: Input) -> int:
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
        fitting = (index for index, spelling in spellings.items() if spelling.style in styles)
        return [index for index in fitting if index and not _SYNTAX_NAMES.fullmatch(header[index])]

    last = max(spellings, default=0)
    typed = [index for index in of("prefix", "suffix") if not spellings[index].is_syntax()]
    # Where entities cover every token, the last column is still theirs, unless it is plainly one of phrases.
    if last in of("prefix", "suffix") and not typed and not of("outside"):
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


def _role(groups: Sequence[Sequence[str]], name: str) -> str | None:
    """`counter` for running numbers, `sentence` for a value that stays the same over a run of rows, or None."""
    if _SENTENCE_NAMES.fullmatch(name):
        return "sentence"
    cells = [cell for group in groups for cell in group]
    numbers = [[int(match[1]) for cell in group if (match := _NUMBER.fullmatch(cell))] for group in groups]
    pairs = [pair for group in numbers for pair in pairwise(group)]
    if pairs and 10 * sum(map(len, numbers)) >= 9 * len(cells):
        same, rises = sum(a == b for a, b in pairs), sum(a < b for a, b in pairs)
        restarts = sum(a > b and b <= 1 for a, b in pairs)
        if rises > same and 5 * rises >= 4 * (len(pairs) - restarts) and (rises > 2 or numbers[0][:1] in ([0], [1])):
            return "counter"
        return "sentence" if same >= rises and 10 * (same + rises) > 9 * len(pairs) and len(cells) > 2 else None
    runs = [value for value, _ in groupby(filter(None, cells))]
    return "sentence" if len(cells) > 2 and 2 * len(runs) <= len(cells) and len(set(runs)) == len(runs) else None


def _are_late_ids(cells: Sequence[str], table: Table) -> bool:
    """After the token, an unnamed column is more often a feature. It must be the only sign of breaks, and only rise."""
    if len(table.groups) > 1 or not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return False
    return len(set(cells)) > 2 and all(int(before) <= int(after) for before, after in pairwise(cells))
