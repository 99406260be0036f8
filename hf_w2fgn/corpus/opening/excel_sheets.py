"""The sheets of an Excel or OpenDocument workbook, with each cell as the text that a CSV file would hold."""

import csv
import io
import logging
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

from ...core.errors import InputError
from ..reading import Reading
from .csv_records import name_columns, spelt_as
from .excel_zeros import Formats, with_zeros, zero_formats
from .listing import File
from .packed import DAMAGE, open_file
from .records import Record, Records
from .source import Place, Source

logger = logging.getLogger(__name__)

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TOP_ROWS = 30  # that are filled. The header is among them.


class Sheet(NamedTuple):
    name: str
    cells: Any  # calamine's
    reads_merges: bool  # calamine cannot in an .ods file
    formats: Formats

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each with the number that Excel shows. A cell that is merged down over several rows is in each of them."""
        merged: dict[int, list[int]] = {}
        for (top, left), (bottom, _) in self.cells.merged_cell_ranges if self.reads_merges else ():
            for below in range(top + 1, min(bottom, self.cells.end[0]) + 1):
                merged.setdefault(below, []).append(left - self.cells.start[1])
        above: list[str] = []
        for index, cells in enumerate(self.cells.iter_rows()):
            row = [
                cell if type(cell) is str else _as_text(cell, self.formats.get((index, column)))
                for column, cell in enumerate(cells, self.cells.start[1])
            ]
            for column in merged.get(index, ()):
                if 0 <= column < min(len(row), len(above)):
                    row[column] = above[column]
            yield index + 1, (above := row)

    def filled_rows(self) -> Iterator[tuple[int, list[str]]]:
        return (row for row in self.rows() if any(map(str.strip, row[1])))

    def as_csv(self, name: str, reading: Reading, most: int | None = None) -> Source:
        """A line for each row, for the readers of tokens, to which a blank row means something."""
        rows = ([" ".join(cell.splitlines()) for cell in row] for _, row in islice(self.rows(), most))
        csv.writer(text := io.StringIO()).writerows(rows)
        return Source(name, reading, text.getvalue(), unit="row")


def _as_text(cell: Any, zeros: str | None) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if zeros and isinstance(cell, int | float) and (shown := with_zeros(cell, zeros)):
        return shown
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def is_workbook(file: File) -> bool:
    return file.suffix.lower() in SUFFIXES


def open_sheets(file: File, reading: Reading) -> list[Sheet]:
    """Those that are visible and have any cell, or the one that `--split` names."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    with _open_workbook(file, reading) as (workbook, formats):
        found = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if reading.split is None:
            chosen = [sheet.name for sheet in found if sheet.visible == SheetVisibleEnum.Visible]
            if hidden := [sheet.name for sheet in found if sheet.name not in chosen]:
                logger.warning("%s: the hidden sheets %s are not read. Unhide one that should be.", file, hidden)
        elif not (chosen := [sheet.name for sheet in found if sheet.name == reading.split]):
            names = ", ".join(sheet.name for sheet in found)
            raise InputError(f"{file} has the sheets {names}. Name one of them with --split.")
        merges = file.suffix.lower() != ".ods"
        cells = {name: workbook.get_sheet_by_name(name, load_merged_cells=merges) for name in chosen}
    sheets = (Sheet(name, cells[name], merges, formats.get(name, {})) for name in chosen)
    return [sheet for sheet in sheets if sheet.cells.start is not None]


@contextmanager
def _open_workbook(file: File, reading: Reading) -> Iterator[tuple[Any, dict[str, Formats]]]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    with open_file(file) as opened:
        content = opened.read()
    reading.unpacking.add_packed(len(content))
    formats = {}
    # An .xls file is no zip, and an .ods file has other members. What is damaged, calamine reports.
    with suppress(KeyError, ParseError, *DAMAGE), zipfile.ZipFile(io.BytesIO(content)) as archive:
        reading.unpacking.add_members(file, archive)
        formats = zero_formats(archive)
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            yield workbook, formats
    except PasswordError:
        raise InputError(f"{file} is protected by a password. Save a copy without one.") from None
    except CalamineError as error:
        fix = "Open it, delete any cells far outside the table, and save it as .xlsx."
        raise InputError(f"{file} cannot be read as an Excel file ({error}). {fix}") from None


class _Table(NamedTuple):
    sheet: Sheet
    above: int  # the filled rows before the header
    header: list[str]


def sheet_records(name: str, sheets: Sequence[Sheet], reading: Reading, column: str | None = None) -> Records:
    """The rows of each sheet whose header names `column` or, with none given, has the longest table's columns."""
    tables = [table for sheet in sheets if (table := _find_table(sheet, column))]
    if sheets and not tables:
        top = [cell for _, row in islice(sheets[0].filled_rows(), 1) for cell in row if cell]
        problem = f'has no column "{column}"' if column else "does not name several columns"
        raise InputError(
            f"{name}: the first row, {top!r:.100}, {problem}. It must be the header. Name the column of texts with "
            "--text_column."
        )
    if tables and column is None:
        longest = max(tables, key=lambda table: table.sheet.cells.height)
        tables = [table for table in tables if {*table.header, ""} == {*longest.header, ""}]
    for sheet in sheets:
        if all(table.sheet is not sheet for table in tables):
            reading.ignore(f'rows of the sheet "{sheet.name}", which has other columns,', sheet.cells.height)
    rows = chain.from_iterable(_rows(name, table, reading, is_alone=len(tables) == 1) for table in tables)
    return Records(name, reading, [], rows, unit="row")


def _find_table(sheet: Sheet, column: str | None) -> _Table | None:
    """The header is the first row that names `column` or, with none given, that reaches as far as most rows do."""
    top = [[cell.strip() for cell in row] for _, row in islice(sheet.filled_rows(), _TOP_ROWS)]
    ends = [max(index for index, cell in enumerate(row) if cell) for row in top]
    usual = Counter(end for end, row in zip(ends, top, strict=True) if sum(map(bool, row)) > 1)
    for above, row in enumerate(top):
        has_several = sum(map(bool, row)) > 1
        is_wide = has_several and ends[above] >= max(usual, key=lambda end: (usual[end], end))
        header = spelt_as(column, row)
        if (column in header and (has_several or not usual)) if column else is_wide:
            return _Table(sheet, above, header)
    return None


def _rows(name: str, table: _Table, reading: Reading, *, is_alone: bool) -> Iterator[tuple[Place, Record]]:
    sheet, names = table.sheet, name_columns(name, table.header)
    unnamed = [column for column, given in zip(names, table.header, strict=True) if not given]
    reading.ignore("rows above the header", table.above)
    for number, row in islice(sheet.filled_rows(), table.above + 1, None):
        if row == table.header:  # merged over two rows, or repeated for each page
            continue
        record = dict(zip(names, row, strict=True))
        for column in unnamed:
            if not record[column]:
                del record[column]
        if is_alone:
            yield number, record
        else:
            yield f'{number} of the sheet "{sheet.name}"', record if reading.gold else {"sheet": sheet.name} | record
