"""Texts to tag: lines, a folder, JSON Lines, CSV or any corpus."""

import csv
import io
import logging
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ..core.entities import Record
from ..core.errors import InputError
from .detection import detect_format, looks_like_inline
from .formats.brat import is_brat
from .formats.columns import looks_like_columns
from .formats.hub_dataset import is_dataset
from .formats.jsonl import check_words
from .loading import FORMATS, READERS, finish_records, list_files, read_corpus
from .reading import Reading
from .source import Source, read_text

logger = logging.getLogger(__name__)

TEXT_FORMATS = ("text", "csv", *FORMATS)


def read_texts(path: str, reading: Reading | None = None) -> Iterator[Record]:
    """Yield records that each have `text`. The path `-` is standard input.

    Lines, JSON Lines, CSV and a folder's files are read as they are needed. Any other format is read whole.
    """
    reading = replace(reading or Reading(), keep_unannotated=True)
    if path == "-" and reading.format not in ("brat", "datasets"):
        yield from _read_blocks(Source.blocks("standard input", sys.stdin.buffer, reading), piped=True)
        reading.report("standard input")
        return
    if reading.format in ("brat", "datasets") or reading.split is not None or is_dataset(Path(path)):
        yield from read_corpus(path, reading)
        return
    root, files = list_files(path, reading)
    if reading.format is None and any(map(is_brat, files)):
        yield from read_corpus(path, replace(reading))
        return
    for file in files:
        if reading.format is None and reading.text_column is None and Path(path).is_dir():
            yield {"id": file.relative_to(root).as_posix(), "text": Source.from_path(file, reading).text}
        else:
            yield from _read_blocks(Source.path_blocks(file, reading))
    reading.report(path)


def _read_blocks(rest: Iterator[Source], *, piped: bool = False) -> Iterator[Record]:
    """The first block tells the format."""
    source = next(rest)
    reading = source.reading
    format = reading.format or ("text" if piped and reading.text_column is None else None)
    if format not in ("text", "csv") and source.is_one_json_value() and (format or source.is_json()):
        source = source.joined(rest)
    format = format or _detect(source)
    if format == "text":
        yield from ({"text": line} for block in chain([source], rest) for line in block.lines())
        return
    if format not in ("csv", "jsonl"):
        yield from finish_records(READERS[format](source.joined(rest)), source.name, reading)
        return

    column = reading.text_column or "text"
    objects = (item for block in chain([source], rest) for item in block.json_records())
    for place, record in _csv_records(source, rest, column) if format == "csv" else objects:
        with source.document(place):
            text = read_text(record, column)
            if record.get("text", text) != text:
                raise InputError(f'the output keeps "{column}" as "text", which is taken. Rename the field "text".')
            if record.get("words") is not None:
                check_words(text, record["words"])
            yield {**record, "text": text}


def _detect(source: Source) -> str:
    if source.is_json():
        format = detect_format(source)
        first = next(source.peek_records(), None)
        # A record with a text is no list of tokens, whatever other lists it has.
        plain = (
            format == "tagged"
            and isinstance(first, dict)
            and isinstance(first.get(source.reading.text_column or "text"), str)
        )
        return "jsonl" if plain else format
    if source.reading.text_column is not None or source.name.lower().endswith(".csv"):
        return "csv"
    format = "columns" if looks_like_columns(source) else "inline" if looks_like_inline(source) else "text"
    if format != "text":
        logger.info("Reading %s in the format %s. For one text a line, pass --format text.", source.name, format)
    return format


def _csv_records(source: Source, rest: Iterable[Source], column: str) -> Iterator[tuple[str, Record]]:
    """The header is the first row that is not blank, and the delimiter is the one by which it names `column`."""
    csv.field_size_limit(2**31 - 1)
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

    lines = (line for block in chain([source], rest) for line in io.StringIO(block.text, newline=""))
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    line, past_header = 1, False
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                if len(row) != len(names):
                    raise csv.Error(f"the row has {len(row)} cells and the header {len(names)}")
                if past_header:
                    yield str(line), dict(zip(names, row, strict=True))
                past_header = True
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source.name}, line {line}: {error}. Quote a cell that holds the delimiter, and double its own quotes."
        ) from None
