"""Redacted records as JSON Lines, a table with a row for each text, or lines of text."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..core.errors import InputError
from ..core.text_line_breaks import has_break
from ..corpus.formats.jsonl import json_line
from ..corpus.formats.plain_table import TABLE_FORMATS, format_among, write_table
from ..files import write_file
from ..view.rows.entity_table import as_text
from .redactor import ROW, Columns
from .withholding import SafeError

Record = Mapping[str, Any]


def choose_format(output: str | None, columns: Columns) -> str:
    format = "jsonl" if output is None else format_among(output, (*TABLE_FORMATS, "txt"))
    if columns.keeps_entities and format != "jsonl":
        raise InputError("--keep entities needs a .jsonl output. `w2fgn convert` then gives any other format.")
    if columns.kept and format == "txt":
        raise InputError("A text file has no columns to keep. Name a .jsonl, .csv or .xlsx output.")
    return format


def write_records(records: Iterable[Record], output: str, format: str, columns: Columns) -> None:
    if format == "txt":
        return write_file(output, map(_line, records))
    if format == "jsonl":
        return write_file(output, map(json_line, records))
    names = [*columns.written, "text"]
    rows = (
        [record[ROW], *(None if record[name] is None else as_text(record[name]) for name in names)]
        for record in records
    )
    write_table({ROW: int} | dict.fromkeys(names, str), rows, output, "Redacted", {"text": 100})


def _line(record: Record) -> str:
    if has_break(record["text"]):
        raise SafeError(f"Text {record[ROW]} has several lines. Name a .jsonl, .csv or .xlsx output.")
    return record["text"] + "\n"
