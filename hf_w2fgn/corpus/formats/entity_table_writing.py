"""The table of entities as CSV, TSV, Excel and Parquet. The header needs every column, so the rows wait on disk."""

import logging
import pickle
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from functools import partial
from itertools import chain, islice
from math import isfinite
from pathlib import Path
from typing import IO, Any

from ...core.documents import Document
from ...core.errors import InputError
from ...files import scratch_folder, write_bytes, write_file
from ...view.rows.entity_table import ID, Position, Row, Table, arrow_schema, arrow_table, as_text
from ...view.tables import csv_line
from .writer import Writer

logger = logging.getLogger(__name__)

PIPE_LOOK_AHEAD = 200  # documents
GROUP_SIZE = 1 << 23  # about so many bytes are in a row group of Parquet
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CELL = 1_048_575, 16_384, 32_767  # rows under the header; a cell's UTF-16 units
EXCEL_DIGITS = 15

_BLOCK = 1 << 20


@contextmanager
def _waiting(rows: Iterable[Row]) -> Iterator[Iterator[Row]]:
    """Take all the rows, and give them again."""
    with tempfile.SpooledTemporaryFile(1 << 24) as file:
        count = 0
        for row in rows:
            pickle.dump(row, file)
            count += 1
        file.seek(0)
        yield (pickle.load(file) for _ in range(count))


def csv_lines(
    documents: Iterable[Document], delimiter: str = ",", *, endless: bool, allow_loss: bool, **options: Any
) -> Iterator[str]:
    """If the documents are `endless`, the first ones decide the columns."""
    table, documents = Table(**options), iter(documents)
    late: set[str] = set()
    positions = 0  # those up to here have been printed as ids

    def checked(row: Row) -> Row:
        nonlocal positions
        if not table.has_ids:
            positions = row[ID]
        elif type(row[ID]) is not Position and (given := str(row[ID])).isdecimal() and 0 < float(given) <= positions:
            raise InputError(
                f"A document has the id {given}, and earlier ones had none and were numbered. Give each an id, or "
                "name a file with --output."
            )
        late.update(name for name, cell in row.items() if name not in columns and cell is not None)
        if late and not allow_loss:
            raise InputError(
                f"Document {row[ID]!r:.80} needs the columns {sorted(late)}, but the header has been printed. "
                "Name a file with --output, or pass --allow_loss to drop them."
            )
        return row

    with _waiting(table.rows(islice(documents, PIPE_LOOK_AHEAD if endless else None))) as rows:
        columns = table.columns()
        yield csv_line(columns, delimiter)
        as_given = {name: bool if kind is bool else object for name, kind in columns.items()}  # CSV has no types
        for cells in table.cells(map(checked, chain(rows, table.rows(documents, PIPE_LOOK_AHEAD + 1))), as_given):
            yield csv_line((as_text(cell) if isinstance(cell, bool) else cell for cell in cells), delimiter)
    if late:
        logger.warning("The columns %s came after the header was printed, and are left out.", sorted(late))


def parquet_blocks(documents: Iterable[Document], **options: Any) -> Iterator[bytes]:
    table = Table(**options)
    with _waiting(table.rows(documents)) as rows:
        yield from parquet_file_blocks(columns := table.columns(), table.cells(rows, columns))


def parquet_file_blocks(columns: Mapping[str, type], rows: Iterable[list[Any]]) -> Iterator[bytes]:
    from pyarrow.parquet import ParquetWriter

    with tempfile.TemporaryFile() as file:
        with ParquetWriter(file, schema := arrow_schema(columns)) as writer:
            for group in _groups(rows):
                writer.write_table(arrow_table(group, schema))
        yield from _blocks(file)


def _groups(rows: Iterable[list[Any]]) -> Iterator[list[list[Any]]]:
    group, size = [], 0
    for cells in rows:
        group.append(cells)
        size += sum(len(cell) if isinstance(cell, str) else 8 for cell in cells)
        if size >= GROUP_SIZE:
            yield group
            group, size = [], 0
    if group:
        yield group


def excel_blocks(documents: Iterable[Document], *, allow_loss: bool, output: Path, **options: Any) -> Iterator[bytes]:
    table = Table(**options)
    with _waiting(_within_excel(table.rows(documents), allow_loss)) as rows:
        yield from workbook_blocks("Entities", columns := table.columns(), table.cells(rows, columns), output)


def workbook_blocks(
    title: str, columns: dict[str, type], rows: Iterable[Sequence[Any]], output: Path, widths: Mapping[str, int] = {}
) -> Iterator[bytes]:
    """XlsxWriter keeps rows in named files, which a kill would leave. So they lie beside the `output`."""
    from xlsxwriter import Workbook

    if len(columns) > EXCEL_COLUMNS:
        raise InputError(f"Excel cannot hold more than {EXCEL_COLUMNS:,} columns. Write Parquet or CSV.")
    with scratch_folder(output) as scratch, tempfile.TemporaryFile() as file:
        with Workbook(file, {"constant_memory": True, "tmpdir": str(scratch), "use_zip64": True}) as book:
            _fill_sheet(book, title, columns, rows, widths)
        yield from _blocks(file)


def _within_excel(rows: Iterable[Row], allow_loss: bool) -> Iterator[Row]:
    lost: Counter[str] = Counter()
    for number, row in enumerate(rows):
        if number >= EXCEL_ROWS:
            beyond = [f"more than {EXCEL_ROWS:,} rows"]
        else:
            long = [name for name, cell in row.items() if isinstance(cell, str) and is_too_long(cell)]
            beyond = [f"more than {EXCEL_CELL:,} characters in the column {name}" for name in long]
            yield row
        if beyond and not allow_loss:
            raise InputError(
                f"Excel cannot hold {beyond[0]}, which document {row[ID]!r:.80} needs. "
                "Write Parquet or CSV, or pass --allow_loss to cut off the rest."
            )
        lost.update(beyond)
    for what, count in lost.items():
        logger.warning("Excel cannot hold %s, so %d are cut off.", what, count)


def is_too_long(cell: str) -> bool:
    return len(cell) > EXCEL_CELL // 2 and len(cell.encode("utf-16-le")) > 2 * EXCEL_CELL


def _fill_sheet(
    book: Any, title: str, columns: dict[str, type], rows: Iterable[Sequence[Any]], widths: Mapping[str, int]
) -> None:
    """Each cell is written as its type, so no string becomes a formula, a link or a number."""
    sheet, bold = book.add_worksheet(title), book.add_format({"bold": True})
    for place, (name, kind) in enumerate(columns.items()):
        shown = {"str": "@", "int": "0", "date": "yyyy-mm-dd", "datetime": "yyyy-mm-dd hh:mm:ss"}.get(kind.__name__)
        width = widths.get(name, 20 if kind is str or issubclass(kind, date) else len(name) + 5)
        sheet.set_column(place, place, width, shown and book.add_format({"num_format": shown}))
        sheet.write_string(0, place, name, bold)
    number = 0
    for number, cells in enumerate(rows, 1):
        for place, cell in enumerate(cells):
            if isinstance(cell, bool):
                sheet.write_boolean(number, place, cell)
            elif isinstance(cell, date) and cell.year > 1900:
                sheet.write_datetime(number, place, cell)
            elif isinstance(cell, int | float) and isfinite(cell) and abs(cell) < 10**EXCEL_DIGITS:
                sheet.write_number(number, place, cell)
            elif cell is not None:
                sheet.write_string(number, place, str(cell))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, number, len(columns) - 1)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, _BLOCK), b"")


_OPTIONS = ("context", "with_text", "heads")
_OF_ROWS = Writer(csv_lines, ".csv", options=(*_OPTIONS, "allow_loss", "endless"), streamed=True, unannotated=False)
TABLE_WRITERS = {
    "csv": _OF_ROWS._replace(save=partial(write_file, encoding="utf-8-sig")),  # Excel needs the mark to read Chinese
    "tsv": _OF_ROWS._replace(render=partial(csv_lines, delimiter="\t"), suffix=".tsv"),
    "xlsx": _OF_ROWS._replace(
        render=excel_blocks, suffix=".xlsx", save=write_bytes, options=(*_OPTIONS, "allow_loss", "output")
    ),
    "parquet": _OF_ROWS._replace(render=parquet_blocks, suffix=".parquet", save=write_bytes, options=_OPTIONS),
}
