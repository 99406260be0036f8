"""From a term list's file to its rows, and which of their columns hold what."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import regex

from ..core.errors import InputError
from ..corpus.opening.csv_records import split_rows
from ..corpus.opening.excel_sheets import is_workbook, open_sheets
from ..corpus.opening.json_records import is_json
from ..corpus.opening.listing import has_suffix
from ..corpus.opening.records import Record, Records
from ..corpus.opening.source import Place, Source, split_lines
from ..corpus.opening.tables import table_records
from ..corpus.reading import Reading
from .obo import obo_records
from .vocabularies import SNOMED, Vocabulary, recognise

logger = logging.getLogger(__name__)

COLUMNS = ("term", "type", "code", "name")
SEPARATORS = "\t|$;,"  # the likeliest to be one is first
HEAD = 100  # lines, by which a file is known
NAME_THE_COLUMNS = (
    "Say which column is which, by its header or its position from 1, as in --term_columns term=2 code=1 (columns= in "
    "Python)."
)

Rows = Iterable[tuple[Place, list[str]]]

_HEADER = re.compile(r'(?i)(?:^|[\t,;|$])[ "]*term[ "]*(?:$|[\t,;|$])')
# A comma in a term has a space after it or is among numbers. Then come a jieba dictionary, and a code with its name.
_ROW = regex.compile(
    r"[|$;]|(?<![\d'′]|\b\p{Lu}),(?! )|,(?![ \d]|\p{Lu}\b)"
    r"|^\S*\p{Han}\S*(?: \d+)? [a-z]{1,4}$|^\S*\p{Han}\S* \d+$"
    r"|^(?:[A-Z]\d\d[\w.]*|\d{5,}) +\S|\S {2,}\S"
)


def read_columns(given: Any) -> dict[str, str]:
    """From a mapping, or strings such as `term=2`."""
    try:
        items = given.split() if isinstance(given, str) else given
        pairs = items.items() if isinstance(items, Mapping) else [item.split("=", 1) for item in items]
        columns = {role.strip().lower(): str(column).strip().lower() for role, column in pairs}
    except (AttributeError, TypeError, ValueError):
        columns = {}
    if not columns or columns.keys() - {*COLUMNS} or {"", "0"} & {*columns.values()}:
        raise InputError(
            f"--term_columns takes pairs such as term=concept_name code=1, not {given!r:.100}. Before each = is one of "
            f"{', '.join(COLUMNS)}, and after it a header or a position from 1."
        )
    return columns


def open_list(path: Path, reading: Reading, columns: Mapping[str, str]) -> tuple[Records, Vocabulary]:
    """The vocabulary has only the `columns` that are known without a look at the header."""
    table = Vocabulary("", columns, has_header=not columns.get("term", "").isdecimal())
    named = next((column for column in columns.values() if not column.isdecimal()), None)
    header = columns.get("term", "term") if table.has_header else named
    if has_suffix(path.name, ".parquet") or (is_workbook(path) and header):
        return table_records(path, reading, header), table._replace(has_header=True)
    if is_workbook(path):
        return _numbered(Records(str(path), reading, [], unit="row"), _sheet_rows(path, reading)), table
    source = Source.open_path(path, reading)
    head = list(islice(filter(None, map(str.strip, source.lines())), HEAD)) or [""]
    if has_suffix(path.name, ".obo") or head[0].startswith("format-version:"):
        return obo_records(source), table._replace(has_header=True)
    if known := recognise(path.name, head[0]):
        return _open_vocabulary(path, source, known._replace(columns={**known.columns, **columns}))
    if header is None and not is_json(source):
        return _numbered(Records(source.name, reading, []), _text_rows(source, head, columns)), table
    if columns or has_suffix(path.name, ".csv", ".tsv", ".json", ".jsonl") or _has_header(head):
        return table_records(path, reading, header, SEPARATORS[::-1]), table._replace(has_header=True)
    return Records(source.name, reading, [], _plain_lines(source, head)), table


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    lines = enumerate(chain.from_iterable(map(split_lines, source.blocks())), 1)
    return ((number, line) for number, line in lines if line.strip())


def _has_header(head: list[str]) -> bool:
    """A title may stand above one of several columns."""
    return (
        head[0].startswith('{"')
        or head[0].lower() == "term"
        or any(_HEADER.search(line) and line.lower() != "term" for line in head[:3])
    )


def _plain_lines(source: Source, head: list[str]) -> Iterator[tuple[Place, Record]]:
    if 2 * len(rows := list(filter(_ROW.search, head))) > len(head):
        raise InputError(
            f"{source.name} looks like a table with no header: {rows[0]!r:.100}. {NAME_THE_COLUMNS} If each whole line "
            'is a term, save them as CSV or Excel, under the header "term".'
        )
    for number, line in _lines(source):
        if "\t" in line.strip():
            raise InputError(f"{source.where(number)}: a tab shows that this is a table. {NAME_THE_COLUMNS}")
        yield number, {"term": line}


def _numbered(records: Records, rows: Rows) -> Records:
    """Each cell is named by its position."""
    return replace(records, rest=((at, {str(n): cell for n, cell in enumerate(row, 1)}) for at, row in rows))


def _sheet_rows(path: Path, reading: Reading) -> Rows:
    if (sheets := open_sheets(path, reading))[1:]:
        raise InputError(f"{path} has several sheets and no header to tell the list by. Hide all but the list's sheet.")
    return ((number, [""] * sheet.cells.start[1] + row) for sheet in sheets for number, row in sheet.filled_rows())


def _text_rows(source: Source, head: list[str], columns: Mapping[str, str]) -> Rows:
    """The separator is the first that most lines have. Between spaces, a term after a code is the rest of its line."""
    for separator in SEPARATORS:
        if 2 * sum(separator in line for line in head) > len(head):
            return split_rows(source, separator)
    if has_suffix(source.name, ".csv", ".tsv"):
        return split_rows(source, "\t" if has_suffix(source.name, ".tsv") else ",")
    place = int(columns["term"])
    most = place - 1 if 1 < place == max(map(int, columns.values())) else -1
    return ((number, line.split(maxsplit=most)) for number, line in _lines(source))


def _open_vocabulary(path: Path, source: Source, vocabulary: Vocabulary) -> tuple[Records, Vocabulary]:
    if (cells := vocabulary.cells) is None:
        return table_records(path, source.reading, vocabulary.columns["term"]), vocabulary
    if vocabulary.title == SNOMED.title:
        retired = _retired_concepts(path, source.reading)
        vocabulary = vocabulary._replace(is_retired=lambda row: SNOMED.is_retired(row) or row["conceptid"] in retired)
    return _split_records(source, cells, has_header=vocabulary.has_header), vocabulary


def _split_records(source: Source, cells: Callable[[str], list[str]], *, has_header: bool) -> Records:
    def records() -> Iterator[tuple[Place, Record]]:
        names: list[str] = []
        for number, line in _lines(source):
            row = cells(line)
            if not names:
                names = [name.lower() for name in row] if has_header else [str(n + 1) for n in range(len(row))]
                if has_header:
                    continue
            if len(row) != len(names):
                raise InputError(
                    f"{source.where(number)}: the row has {len(row)} cells, and the first has {len(names)}. If the "
                    "file is cut short or edited, download it again."
                )
            yield number, dict(zip(names, row, strict=True))

    return Records(source.name, source.reading, [], records())


def _retired_concepts(descriptions: Path, reading: Reading) -> set[str]:
    """In SNOMED CT, the descriptions of a retired concept stay active. Only the file of concepts says what it is."""
    if re.match(r"sct2_Description_[a-zA-Z]*(Full|Delta)", descriptions.name):
        raise InputError(f"{descriptions} is a history of changes. Give the file with Snapshot in its name.")
    if not (files := sorted(descriptions.parent.glob("sct2_Concept_*Snapshot*"))):
        logger.warning("%s has no sct2_Concept_Snapshot file beside it, so retired concepts match too.", descriptions)
    sources = (Source.open_path(file, reading) for file in files)
    tables = (_split_records(source, lambda line: line.split("\t"), has_header=True) for source in sources)
    return {row["id"] for table in tables for _, row in table.rest if row.get("active") == "0"}
