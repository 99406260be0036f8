"""Texts to tag: lines, a folder, JSON Lines, CSV or any corpus."""

import csv
import io
import logging
import sys
from pathlib import Path

from ..core.errors import InputError
from .columns import looks_like_columns
from .files import READERS, detect_format, read_corpus
from .jsonl import read_text
from .source import Record, Source

logger = logging.getLogger(__name__)

TEXT_FORMATS = ("text", "csv", *READERS)


def read_texts(path: str, format: str | None = None, text_column: str | None = None) -> list[Record]:
    """Return records that each have `text`. The path `-` is standard input."""
    if path == "-":
        source = Source.from_bytes("standard input", sys.stdin.buffer.read())
    elif Path(path).is_dir():
        return _read_folder(Path(path))
    else:
        source = Source.from_path(Path(path))
    format = format or _detect(source, path, text_column)
    if format == "text":
        return [{"text": line} for line in source.lines()]
    if format not in ("csv", "jsonl"):
        return read_corpus(source, format)

    column = text_column or "text"
    records = []
    for place, record in _csv_records(source, column) if format == "csv" else source.json_records():
        with source.at(place):
            text = read_text(record, column)
            if record.get("text", text) != text:
                raise InputError(f'the output keeps "{column}" as "text", which is taken. Rename the field "text".')
        records.append({**record, "text": text})
    return records


def _detect(source: Source, path: str, text_column: str | None) -> str:
    if path == "-" and text_column is None:
        return "text"
    if source.is_json():
        return detect_format(source)
    if text_column is not None or path.lower().endswith(".csv"):
        return "csv"
    if looks_like_columns(source):
        logger.info("Reading %s as a column file. For one text a line, pass --format text.", source.name)
        return "columns"
    return "text"


def _read_folder(folder: Path) -> list[Record]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    visible = [path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    if len(visible) < len(files):
        logger.warning("%s: %d hidden files are not read.", folder, len(files) - len(visible))
    if not visible:
        raise InputError(f"{folder} holds no files.")
    return [{"id": path.relative_to(folder).as_posix(), "text": Source.from_path(path).text} for path in visible]


def _csv_records(source: Source, column: str) -> list[tuple[str, Record]]:
    """The header is the first row that is not blank, and the delimiter is the one by which it names `column`."""
    csv.field_size_limit(max(csv.field_size_limit(), len(source.text)))
    first = next((line for line in source.lines() if line.strip(" \t,;")), "")
    for delimiter in sorted(",\t;", key=first.count, reverse=True):
        header = [name.strip() for name in next(csv.reader([first], delimiter=delimiter, skipinitialspace=True), [])]
        if column not in header:
            header = [column if name.casefold() == column.casefold() else name for name in header]
        if column in header:
            break
    else:
        raise InputError(
            f'{source.name}: the first row, {first!r:.100}, has no column "{column}". It must be the header; '
            "name the column of texts with --text_column."
        )
    names = [name or f"column_{number}" for number, name in enumerate(header, 1)]
    if len(set(names)) < len(names):
        raise InputError(f"{source.name}: the header names a column twice: {header}. Rename one.")

    reader = csv.reader(io.StringIO(source.text, newline=""), delimiter=delimiter, strict=True)
    records, line = [], 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                if len(row) != len(names):
                    raise csv.Error(f"the row has {len(row)} cells and the header {len(names)}")
                records.append((str(line), dict(zip(names, row, strict=True))))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source.name}, line {line}: {error}. Quote a cell that holds the delimiter, and double its own quotes."
        ) from None
    return records[1:]
