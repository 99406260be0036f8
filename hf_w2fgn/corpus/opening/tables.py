"""Any table as records: CSV, TSV, Excel, Parquet or JSON Lines."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..reading import Reading
from .csv_records import DELIMITERS, csv_records
from .excel_sheets import is_workbook, open_sheets, sheet_records
from .json_records import is_json, json_records
from .parquet_rows import ParquetRows
from .records import Records
from .source import Source

_HEAD = 100  # rows


def table_records(
    path: str | Path, reading: Reading, column: str | None = None, delimiters: str = DELIMITERS
) -> Records:
    """The `head` has the first rows, and the rest are read as they are needed. A header must name `column`, if given.

    The cells of CSV and Excel files are strings. Those of Parquet and JSON keep their types.
    """
    path, name = Path(path), str(path)
    if is_workbook(path):
        records = sheet_records(name, open_sheets(path, reading), reading, column)
    elif path.suffix.lower() == ".parquet":
        records = Records(name, reading, [], enumerate(ParquetRows([path])), unit="row")
    elif is_json(source := Source.open_path(path, reading)):
        return json_records(source, streamed=True)
    else:
        records = csv_records(source, column, delimiters)
    rows = iter(records.rest)
    return replace(records, head=list(islice(rows, _HEAD)), rest=rows)
