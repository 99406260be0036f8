"""CSV and TSV files with a header into records, and the lists that their cells may hold."""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from ...core.errors import InputError
from .limits import LONGEST_TEXT
from .records import Record, Records
from .source import Source

DELIMITERS = ",\t;"

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_NUMPY_ARRAY = re.compile(rf"\[\s*(?:(?:{_STRING}|-?[0-9]+)(?:\s+|(?=\])))++\]")  # printed with no commas
_TITLE_LINES = 5
_QUOTE = "Quote a cell that holds the delimiter, and double its own quotes."


def csv_records(source: Source, column: str | None = None, delimiters: str = DELIMITERS) -> Records:
    """Each row's cells by name, as they are needed. The header must name `column`, if one is given."""
    return Records(source.name, source.reading, [], _named_rows(source, column, delimiters))


def _named_rows(source: Source, column: str | None, delimiters: str) -> Iterator[tuple[int, Record]]:
    above, delimiter, header = _find_header(source, column, delimiters)
    names, lines = name_columns(source.name, header), source.lines()
    source.reading.ignore("lines above the header", sum(bool(line.strip(" \t,;")) for line in lines[:above]))
    is_spaced = delimiter != "\t" and lines[above].count(f"{delimiter} ") == len(names) - 1 > 0
    for line, row in split_rows(source, delimiter, above + 1, is_spaced=is_spaced):
        if len(row) < len(names) or any(row[len(names) :]):  # a delimiter may end each row
            raise InputError(
                f"{source.where(line)}: the row has {len(row)} cells and the header {len(names)}. {_QUOTE}"
            )
        yield line, dict(zip(names, row, strict=False))


def split_rows(
    source: Source, delimiter: str, skipped: int = 0, *, is_spaced: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The filled rows after so many lines, each with its line. If `is_spaced`, a space follows each delimiter."""
    csv.field_size_limit(LONGEST_TEXT)
    lines = islice((line for block in source.blocks() for line in io.StringIO(block, newline="")), skipped, None)
    quoting: Any = csv.QUOTE_NONE if delimiter == "\t" and _has_bare_quotes(source.text) else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=delimiter, strict=True, quoting=quoting, skipinitialspace=is_spaced)
    line = skipped + 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield line, row
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source.where(line)}: {error}. {_QUOTE}") from None


def name_columns(table: str, header: list[str]) -> list[str]:
    names = [name or f"column_{number}" for number, name in enumerate(header, 1)]
    if len(set(names)) < len(names):
        raise InputError(f"{table}: the header names a column twice: {header!s:.300}. Rename one.")
    return names


def spelt_as(column: str | None, header: list[str]) -> list[str]:
    """A name that differs from `column` only in letter case becomes it."""
    if column is None or column in header:
        return header
    return [column if name.casefold() == column.casefold() else name for name in header]


def _find_header(source: Source, column: str | None, delimiters: str) -> tuple[int, str, list[str]]:
    """The number of lines above it, its delimiter and its names. Only titles, of one cell each, may stand above it."""
    csv.field_size_limit(LONGEST_TEXT)
    filled = list(islice(((n, line) for n, line in enumerate(source.lines()) if line.strip(" \t,;")), _TITLE_LINES))
    for number, line in filled:
        widest = 0
        for delimiter in sorted(delimiters, key=line.count, reverse=True):
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = spelt_as(column, [name.strip() for name in names])
            cells = sum(map(bool, header))
            if (cells > 1 or (column and number == filled[0][0])) and column in (None, *header):
                return number, delimiter, header
            widest = max(widest, cells)
        if widest > 1 and not re.search(r"[,;] ", line):
            break
    first = filled[0][1] if filled else ""
    problem = f'has no column "{column}"' if column else "does not name several columns"
    raise InputError(
        f"{source.name}: the first row, {first!r:.100}, {problem}. It must be the header. Name the column of texts "
        "with --text_column or, for one text on each line, pass --format text."
    )


def _has_bare_quotes(text: str) -> bool:
    """Many TSV files quote nothing, so that a quote at the start of a cell is part of the text."""
    quoted = re.compile(r'"(?:[^"]|"")*+(?:"(?=[\t\r\n]|\Z)|(?P<open>\Z))')
    end = 0
    for start in re.finditer(r'(?<![^\t\r\n])"', text):
        if start.start() >= end:
            if (cell := quoted.match(text, start.start())) is None or (cell["open"] is not None and "\t" in cell[0]):
                return True
            end = cell.end()
    return False


def decode_cells(records: Records) -> Records:
    """Read the whole table. In a column of lists, written as JSON or as Python prints them, the cells become lists."""
    records = replace(records, head=list(chain(records.head, records.rest)), rest=())
    for name in list_columns(records):
        for _, row in records.head:
            row[name] = _decode(row[name]) if str(row.get(name) or "").strip() else None
    return records


def list_columns(records: Records) -> list[str]:
    def holds_lists(name: str) -> bool:
        column = (row.get(name) for _, row in records.head)
        cells = list(islice((cell for cell in column if isinstance(cell, str) and cell.strip()), 20))
        return 2 * sum(isinstance(_decode(cell), list | dict) for cell in cells) > len(cells)

    return list(filter(holds_lists, records.first()))


def _decode(cell: Any) -> Any:
    """A cell that is no list comes back as it is."""
    if not isinstance(cell, str) or cell.lstrip()[:1] not in ("[", "{"):
        return cell
    text = cell.strip()
    if _NUMPY_ARRAY.fullmatch(text):
        text = f"[{','.join(re.findall(rf'{_STRING}|-?[0-9]+', text))}]"
    parsers: list[Callable[[str], Any]] = [json.loads, lambda text: json.loads(json.dumps(ast.literal_eval(text)))]
    for parse in parsers:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return parse(text)
    return cell
