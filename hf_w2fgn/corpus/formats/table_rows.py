"""A table of tokens, cut into cells: its separator, its header and its comments."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

from ..opening.records import Records
from ..opening.source import Source
from ..reading import Reading
from .tags import is_tag

TOKEN_NAMES = re.compile(r"(tokens?|words?|form|text|char(acter)?s?|字|词)", re.IGNORECASE)
TAG_NAMES = re.compile(r"(?:.*[ _-])?(tags?|labels?|ner?|bio|iob2?|entity|标签)(?:[ _-].*|[0-9]+)?", re.IGNORECASE)
SAMPLE = 500  # lines that tell the separator

_SPACES = re.compile(r"[ \t]+")  # not U+3000 or U+00A0, which can be tokens
_JOINED_MARK = re.compile(r"^\ufeff+(?![ \t])")  # joining files leaves byte-order marks; one alone is a token
_COMMENT = re.compile(r"#(\s|$|#|[\w.]+ ?[=:])")
_DOCSTART = re.compile(r"([0-9]*[ \t,;]+)?-DOCSTART-")
_QUOTED = re.compile(r'"((?:[^"]|"")+)"')


class Row(NamedTuple):
    number: int
    line: str
    cells: list[str]


class Table(NamedTuple):
    separator: str  # a key of SPLITTERS, "items", or "" for a table in memory
    header: list[str]  # empty if there is none
    width: int  # of most rows
    groups: list[list[Row]]  # the rows between blank lines


def split_spaces(line: str) -> list[str]:
    cells = _SPACES.split(line.lstrip(" \t"))
    return [" ", *cells] if len(cells) == 1 and line[0] == " " and _SPACES.match(line, 1) else cells


def _trimmed(cells: Iterable[str]) -> list[str]:
    """A cell of nothing but spaces is a token, the space."""
    return [cell.strip(" ") or cell[:1] for cell in cells]


def _split_tabs(line: str) -> list[str]:
    return _trimmed(line.split("\t")) if " " in line else line.split("\t")


def _split_csv(delimiter: str, line: str) -> list[str]:
    if '"' in line and len(line) < csv.field_size_limit():
        return _trimmed(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    return _trimmed(line.split(delimiter))


SPLITTERS: dict[str, Callable[[str], list[str]]] = {
    "commas": partial(_split_csv, ","),
    "semicolons": partial(_split_csv, ";"),
    "tabs": _split_tabs,
    "spaces": split_spaces,
}


def _has_tag(cells: Sequence[str], names: Collection[str]) -> bool:
    return len(cells) - cells.count("") > 1 and (cells[-1] in names or any(map(is_tag, cells)))


def split_table(source: Source) -> Table:
    has_tag = partial(_has_tag, names=source.reading.named_tags())
    lines = [(number, _clean(line)) for number, line in enumerate(source.lines(), 1)]
    sample = list(islice((line for _, line in lines if line and not _COMMENT.match(line)), SAMPLE))
    sample = sample or [line for _, line in lines if line][:SAMPLE]
    if items := _split_items(lines, sample):
        return items
    separator = _choose_separator(sample, has_tag)
    split = SPLITTERS[separator]
    rows = [Row(number, line, split(line) if line else []) for number, line in lines]
    header, rows = _take_header(rows, source, has_tag)
    if header and separator == "tabs":  # from pandas or a spreadsheet, which quote a token that holds a quote
        rows = [row._replace(cells=list(map(_unquote, row.cells))) if '"' in row.line else row for row in rows]
    return _group_rows(separator, header, rows, source.reading)


def table_in_memory(records: Records) -> Table:
    """From a record for each token, as a DataFrame has."""
    names, rows = list(records.first()), []
    for number, record in records.objects():
        cells = ["" if record.get(name) is None else str(record[name]) for name in names]
        line = _clean(",".join(cells))
        rows.append(Row(int(number), line, _trimmed(cells) if line else []))
    return _group_rows("", list(map(str, names)), rows, records.reading)


def _group_rows(separator: str, header: list[str], rows: Sequence[Row], reading: Reading) -> Table:
    """Blank rows part the groups, and the comments that open a group are dropped."""
    groups = [list(group) for filled, group in groupby(rows, key=lambda row: any(row.cells)) if filled]
    plain = [row.cells for row in rows if any(row.cells) and not (row.line[0] == "#" and _COMMENT.match(row.line))]
    # A space in a type adds a cell, so the rows that end in O are the ones to trust.
    outside = [cells for cells in plain if cells[-1] == "O"] if separator == "spaces" else []
    widths = Counter(map(len, outside or plain or [row.cells for group in groups for row in group]))
    width = len(header) or max([2, *(common for common, _ in widths.most_common(1))])
    ends, names = {cells[-1] for cells in plain}, reading.named_tags()

    def is_comment(row: Row) -> bool:
        is_token = len(row.cells) == width and (_has_tag(row.cells, names) or row.cells[-1] in ends)
        is_tagged = bool(row.cells[1:]) and all(map(is_tag, row.cells[1:]))
        return bool(_COMMENT.match(row.line)) and not (is_token or is_tagged)

    for group in groups:
        comments = next((index for index, row in enumerate(group) if not is_comment(row)), len(group))
        reading.ignore("comment lines", comments)
        del group[:comments]
    return Table(separator, header, width, [group for group in groups if group])


def _clean(line: str) -> str:
    line = (_JOINED_MARK.sub("", line) if line[:1] == "\ufeff" else line).rstrip()
    return "" if "-DOCSTART-" in line and _DOCSTART.match(line) else line


def _unquote(cell: str) -> str:
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(cell)) else cell


def _choose_separator(sample: Sequence[str], has_tag: Callable[[Sequence[str]], bool]) -> str:
    """The one that leaves a tag in most rows, or else that cuts most of them alike."""

    def score(name: str) -> tuple[int, int]:
        rows = [SPLITTERS[name](line) for line in sample]
        tagged = sum(map(has_tag, rows))
        return tagged, 0 if tagged else max(Counter(len(cells) for cells in rows if cells[1:]).values(), default=0)

    def is_mixed(line: str) -> bool:
        cells = split_spaces(line)
        return is_tag(cells[-1]) and len(cells) > sum(map(bool, _split_tabs(line)))

    best = max(SPLITTERS, key=score)
    if best not in ("tabs", "spaces") or not sample:
        return best
    # With tabs, a token or a type may hold a space. If most rows have both, then spaces are separators too.
    first = sample[0]
    if "\t" in first and any(map(TOKEN_NAMES.fullmatch, first.split("\t"))) and not is_tag(first.split()[-1]):
        return "tabs"  # as its header has
    return "tabs" if 2 * sum("\t" in line and not is_mixed(line) for line in sample) > len(sample) else "spaces"


def _take_header(
    rows: list[Row], source: Source, has_tag: Callable[[Sequence[str]], bool]
) -> tuple[list[str], list[Row]]:
    """A row that names columns, before any tag. What stands above it is a title, and a repeat of it is a break."""
    reading = source.reading
    given = {name.casefold() for name in [*reading.label_columns(), str(reading.text_column)] if not name.isdigit()}
    filled = [row for row in islice((row for row in rows if any(row.cells)), 12) if not _COMMENT.match(row.line)]
    for index, row in enumerate(filled[:6]):
        if has_tag(row.cells):
            break
        named = [bool(TOKEN_NAMES.fullmatch(c) or TAG_NAMES.fullmatch(c) or c.casefold() in given) for c in row.cells]
        fits = any(len(other.cells) == len(row.cells) > 1 for other in filled[index + 1 :])
        # A token such as "text" with a type that has no prefix is no header.
        if fits and (sum(named) > 1 or (any(named) and not row.cells[-1].isupper() and not row.cells[-1].isdigit())):
            reading.ignore("lines above the header", index)
            below = rows[row.number :]
            return row.cells, [Row(later.number, "", []) if later.line == row.line else later for later in below]
    return [], rows


def _split_items(lines: Sequence[tuple[int, str]], sample: Sequence[str]) -> Table | None:
    """Read `word|tag` or `word/tag` items: a sentence on each line, or one item."""
    for mark in "|/":
        items = [item.rpartition(mark) for line in sample for item in line.split()]
        tags = [tag for word, _, tag in items if word and is_tag(tag) and tag != "o"]
        if 10 * sum(bool(word) for word, _, _ in items) > 9 * len(items) and 2 * len(tags) > len(items):
            break
    else:
        return None
    marks = Counter(word.count(mark) + 1 for word, _, _ in items).most_common(1)[0][0]
    groups = [[Row(n, item, item.rsplit(mark, marks)) for item in _SPACES.split(line) if item] for n, line in lines]
    if len(items) == len(sample):
        groups = [[row for group in run for row in group] for _, run in groupby(groups, key=bool)]
    return Table("items", [], marks + 1, [group for group in groups if group])
