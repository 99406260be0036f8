"""Any rows with known columns, as Excel, CSV, TSV, Parquet or JSON Lines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...files import write_file
from ...view.tables import csv_line
from .entity_table_writing import (
    EXCEL_CELL,
    EXCEL_ROWS,
    TABLE_WRITERS,
    is_too_long,
    parquet_file_blocks,
    workbook_blocks,
)
from .jsonl import json_line

TABLE_FORMATS = (*TABLE_WRITERS, "jsonl")

Rows = Iterable[list[Any]]


def format_among(output: str, formats: Sequence[str] = TABLE_FORMATS) -> str:
    if (format := Path(output).suffix.lower()[1:]) not in formats:
        raise InputError(f"The name of the output must end in one of {', '.join(f'.{name}' for name in formats)}.")
    return format


def write_table(columns: dict[str, type], rows: Rows, output: str, title: str, widths: Mapping[str, int]) -> None:
    """In the format of the output's suffix. `title` and `widths` are for Excel."""
    if (format := format_among(output)) == "jsonl":
        return write_file(output, (json_line(dict(zip(columns, row, strict=True))) for row in rows))
    parts: Iterable[Any]
    if format == "xlsx":
        parts = workbook_blocks(title, columns, _within_excel(rows), Path(output), widths)
    elif format == "parquet":
        parts = parquet_file_blocks(columns, rows)
    else:
        parts = (csv_line(row, "\t" if format == "tsv" else ",") for row in chain([list(columns)], rows))
    TABLE_WRITERS[format].save(output, parts)


def _within_excel(rows: Rows) -> Iterator[list[Any]]:
    for number, row in enumerate(rows, 1):
        if number > EXCEL_ROWS:
            raise InputError(f"Excel cannot hold more than {EXCEL_ROWS:,} rows. Write CSV.")
        if any(isinstance(cell, str) and is_too_long(cell) for cell in row):
            raise InputError(
                f"Row {number} has a cell of over {EXCEL_CELL:,} characters, too many for Excel. Write CSV."
            )
        yield row
