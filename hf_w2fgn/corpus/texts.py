"""Texts to tag: lines, a folder, JSON Lines, CSV, TSV, Parquet or any corpus."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ..core.documents import Document, read_document
from ..core.errors import InputError
from .detection import detect_record_format, unwrap
from .formats.brat import is_brat
from .formats.columns import looks_like_columns
from .formats.csv_reading import csv_records
from .formats.docbin import is_docbin
from .formats.hub_dataset import dataset_rows, is_dataset, open_dataset, parquet_rows
from .formats.inline import is_surely_inline
from .formats.jsonl import check_words
from .formats.pubtator import looks_like_pubtator
from .listing import list_files, relative_name, unzip
from .loading import FORMATS, finish_records, read_records, read_source
from .reading import Reading, TextReading
from .records import Record
from .source import Source, read_text

logger = logging.getLogger(__name__)

TEXT_FORMATS = ("text", *FORMATS)

_TSV_START = re.compile(r'(?is).*\t|\s*([^\n]*[,;])?"?text"?\s*[,;\n]')  # a tab anywhere, or a header of another kind


def read_texts(path: str, reading: Reading | None = None) -> Iterator[Document]:
    return (read_document(record | {"entities": None}) for record in _read_texts(path, reading))


def _read_texts(path: str, reading: Reading | None = None) -> Iterator[Record]:
    """Yield records that each have `text`. The path `-` is standard input.

    Lines, JSON Lines, CSV, Parquet and a folder's files are read as they are needed. Any other format is read whole.
    """
    reading = replace(TextReading.from_flags(reading), keep_unannotated=True)
    reading.types = reading.exclude_types = reading.rename_types = None
    if path == "-" and reading.format not in ("brat", "docbin", "datasets"):
        yield from _read_blocks(Source.blocks("standard input", sys.stdin.buffer, reading), piped=True)
        reading.report("standard input")
        return
    if reading.format == "datasets" or (reading.format is None and (reading.split or is_dataset(Path(path)))):
        yield from _read_dataset(path, reading)
        return
    root, listed = list_files(path, reading)
    files: list[Any] = listed if any(map(is_brat, listed)) else unzip(listed, reading)
    if reading.format in ("brat", "docbin") or (
        reading.format is None and any(is_brat(f) or is_docbin(f) for f in files)
    ):
        yield from read_records(path, replace(reading))
        return
    whole = reading.format is None and reading.text_column is None
    for file in files:
        if whole and (Path(path).is_dir() or (not isinstance(file, Path) and file.suffix == ".txt" and files[1:])):
            yield {"id": str(relative_name(file, root)), "text": Source.from_path(file, reading).text}
        elif reading.format is None and isinstance(file, Path) and is_dataset(file):
            yield from _read_dataset(str(file), reading)
        else:
            yield from _read_blocks(Source.path_blocks(file, reading))
    reading.report(path)


def with_ids(documents: Iterable[Document], column: str) -> Iterator[Document]:
    """Make a column each record's `id`. An `id` that it had becomes `source_id`."""
    for number, record in enumerate(map(Document.to_dict, documents), 1):
        del record["entities"]
        if record.get(column) in (None, ""):
            raise InputError(f'Text {number} has no value in "{column}". Name one of {list(record)} with --id_column.')
        earlier = {"source_id": record["id"]} if column != "id" and "id" in record else {}
        yield read_document(record | earlier | {"id": record[column]})


def _read_dataset(path: str, reading: Reading) -> Iterator[Record]:
    """A column of texts is taken as it is. Otherwise the data set is a corpus, such as one of tokens and tags."""
    is_file = Path(path).is_file()
    rows = parquet_rows(Path(path)) if is_file else dataset_rows(open_dataset(path, reading.config_name), path, reading)
    if (first := next(rows, None)) is None:
        return
    if any(isinstance(first.get(name), list) for name in (reading.text_column or "tokens", "sentence", "words")) and (
        not isinstance(first.get(reading.text_column or "text"), str)
    ):
        yield from read_records(list(chain([first], rows)), replace(reading, format=None))
    else:
        yield from _with_texts(Source(path, "", reading, unit="row"), enumerate(chain([first], rows)))
        reading.report(path)


def _read_blocks(rest: Iterator[Source], *, piped: bool = False) -> Iterator[Record]:
    """The first block tells the format."""
    source = next(rest)
    reading = source.reading
    format = reading.format
    if format is None and piped and reading.text_column is None and not _starts_with_record(source):
        format = "text"
    if format not in ("text", "csv") and (format or source.is_json()) and not source.is_json_lines():
        source = source.joined(rest)
        source = unwrap(source.parsed()) if source.is_json() and format is None else source
    format = format or _detect(source)
    if format == "text":
        yield from ({"text": line} for block in chain([source], rest) for line in block.lines())
    elif format == "csv":
        yield from _with_texts(source, csv_records(source, rest, reading.text_column or "text"))
    elif format == "jsonl":
        yield from _with_texts(source, (item for block in chain([source], rest) for item in block.json_records()))
    else:
        yield from finish_records(read_source(source.joined(rest), format)[1], source.name, reading)


def _starts_with_record(source: Source) -> bool:
    """A line of text may start with a brace too, so the first line must be a whole record."""
    first = source._replace(text=source.text.lstrip().partition("\n")[0]) if source.is_json_lines() else source
    if not source.is_json() or not isinstance(next(first.peek_records(), None), dict | list):
        return False
    logger.info("Reading standard input as JSON. For one text on each line, pass --format text.")
    return True


def _with_texts(source: Source, records: Iterable[tuple[Any, Record]]) -> Iterator[Record]:
    column = source.reading.text_column or "text"
    for place, record in records:
        with source.document(place):
            text = read_text(record, column)
            if record.get("text", text) != text:
                raise InputError(f'the output keeps "{column}" as "text", which is taken. Rename the field "text".')
            if not isinstance(record.get("words"), list | None):  # such as a count of them
                record["source_words"] = record.pop("words")
            elif record.get("words") is not None:
                check_words(text, record["words"])
            yield {**record, "text": text}


def _detect(source: Source) -> str:
    if source.is_json():
        format = detect_record_format(source)
        first = next(source.peek_records(), None)
        # A record with a text is tagged as it stands, whatever lists it has beside it.
        has_text = isinstance(first, dict) and isinstance(first.get(source.reading.text_column or "text"), str)
        if format == "jsonl" and not has_text and isinstance(first, dict) and isinstance(first.get("tokens"), list):
            return "tagged"
        return "jsonl" if has_text and format in ("tagged", "spans") else format
    is_table = source.has_suffix(".csv") or (source.has_suffix(".tsv") and _TSV_START.match(source.text) is not None)
    is_named = source.reading.text_column is not None and not str(source.reading.text_column).isdigit()
    if is_named or (source.has_suffix(".csv") and not looks_like_columns(source)):
        return "csv"
    format = "columns" if looks_like_columns(source) else "csv" if is_table or source.reading.text_column else "text"
    if format == "text":
        format = "pubtator" if looks_like_pubtator(source) else "inline" if is_surely_inline(source) else "text"
    if format not in ("text", "csv"):
        logger.info("Reading %s in the format %s. For one text on each line, pass --format text.", source.name, format)
    return format
