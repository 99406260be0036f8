"""The counts as Excel, CSV, TSV, Parquet or JSON Lines, or as lines for a terminal."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..corpus.formats.entity_table_writing import EXCEL_ROWS, TABLE_WRITERS, workbook_blocks
from ..corpus.formats.jsonl import json_line
from ..corpus.writing import WRITERS
from ..view.tables import csv_line
from ..view.terminal import aligned
from .counting import Counts

FORMATS = (*TABLE_WRITERS, "jsonl")
WIDEST = 60  # characters, of a column in Excel


def format_of(output: str) -> str:
    if (format := Path(output).suffix.lower()[1:]) not in FORMATS:
        raise InputError(f"The name of the output must end in one of {', '.join(f'.{name}' for name in FORMATS)}.")
    return format


def write_counts(counts: Counts, output: str) -> None:
    format = format_of(output)
    WRITERS[format].save(output, _workbook(counts, Path(output)) if format == "xlsx" else render_counts(counts, format))


def render_counts(counts: Counts, format: str) -> Iterator[Any]:
    columns, rows = counts
    if format == "table":
        cells = (["" if cell is None else cell for cell in row] for row in rows)
        return (f"{line}\n" for line in aligned(list(columns), cells))
    if format == "jsonl":
        return (json_line(dict(zip(columns, row, strict=True))) for row in rows)
    if format == "parquet":
        from pyarrow.parquet import write_table

        write_table(counts.to_arrow(), file := io.BytesIO())
        return iter([file.getvalue()])
    return (csv_line(row, "\t" if format == "tsv" else ",") for row in (columns, *rows))


def _workbook(counts: Counts, output: Path) -> Iterator[bytes]:
    columns, rows = counts
    if len(rows) > EXCEL_ROWS:
        raise InputError(f"Excel cannot hold more than {EXCEL_ROWS:,} rows, and there are {len(rows):,}. Write CSV.")
    # A Chinese character is as wide as two letters, and takes three bytes.
    lengths = ([len(name) + 3, *(len(str(row[at] or "").encode()) for row in rows)] for at, name in enumerate(columns))
    widths = {name: min(max(cells) + 2, WIDEST) for name, cells in zip(columns, lengths, strict=True)}
    return workbook_blocks("Counts", columns, rows, output, widths)
