"""The one way in, for corpora and for texts to tag: open, rows or records, a named dialect, documents."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..core.documents import Document
from ..core.errors import InputError
from .formats.brat import is_brat, read_brat
from .formats.columns import has_token_rows, read_columns, read_token_rows
from .formats.detection import (
    check_one_text,
    detect_record_format,
    detect_text_format,
    is_piped_json,
    is_table,
    is_unannotated,
    refuse_markup,
    refuse_questions,
    unwrap,
)
from .formats.docbin import is_docbin, read_docbin
from .formats.entity_rows import gather_entities
from .formats.folders import find_notes, note_ids, partition_columns, without_bookkeeping, without_paperwork
from .formats.fragments import has_fragment_rows, read_fragments
from .formats.i2b2 import is_i2b2, read_i2b2
from .formats.inline import read_inline
from .formats.jsonl import read_jsonl, read_unannotated
from .formats.label_studio import read_label_studio
from .formats.pubtator import read_pubtator
from .formats.spans import DIALECTS, read_spans
from .formats.tagged import read_tagged
from .formats.w2ner_json import read_w2ner_json
from .formats.webanno import read_webanno, webanno_id
from .opening.csv_records import csv_records, decode_cells
from .opening.dataset_records import dataset_records, is_dataset, parquet_records, stored_records
from .opening.excel_sheets import is_workbook, open_sheets, sheet_records
from .opening.json_records import is_json, json_records
from .opening.limits import check_length
from .opening.listing import File, has_suffix, list_files, unzip
from .opening.records import Records
from .opening.source import Input, Source, split_lines, text_blocks
from .reading import Reading

TEXT_READERS: dict[str, Callable[[Source], Iterable[Document]]] = {
    "columns": read_columns,
    "inline": read_inline,
    "pubtator": read_pubtator,
    "webanno": read_webanno,
}
# Where a document has several files: how to tell one of them, and the reader of them all.
FOLDER_READERS: dict[str, tuple[Callable[[File], bool], Callable[..., Iterable[Document]]]] = {
    "brat": (is_brat, read_brat),
    "i2b2": (is_i2b2, read_i2b2),
}
RECORD_READERS: dict[str, Callable[[Records], Iterable[Document]]] = {
    "jsonl": read_jsonl,
    "w2ner": read_w2ner_json,
    "label_studio": read_label_studio,
    "tagged": read_tagged,
    **{name: partial(read_spans, format=name) for name in DIALECTS},
}
FORMATS = (*RECORD_READERS, *TEXT_READERS, "csv", *FOLDER_READERS, "docbin", "datasets")

_SHEET_HEAD = 500  # rows that tell a sheet's format


class Part(NamedTuple):
    """A file, a brat folder or a data set. The documents of `text` and `jsonl` are read as they are needed."""

    format: str
    documents: Iterable[Document]


def name_of(origin: Any, reading: Reading) -> str:
    if not isinstance(origin, str | os.PathLike):
        return "The data set"
    return "standard input" if _is_piped(origin, reading) else os.fspath(origin)


def _is_piped(origin: Any, reading: Reading) -> bool:
    return origin == "-" and not reading.gold and reading.format not in (*FOLDER_READERS, "docbin", "datasets")


def read_parts(origin: Any, reading: Reading) -> Iterable[Part]:
    name, format = name_of(origin, reading), reading.format
    if not isinstance(origin, str | os.PathLike):
        return [_read_dataset(dataset_records(origin, name, reading))]
    if _is_piped(origin, reading):
        source = Source.open(name, text_blocks(name, sys.stdin.buffer, reading), reading)
        return [_read_source(source, format or (None if reading.text_column or is_piped_json(source) else "text"))]
    by_name = reading.split is not None and not Path(name).exists()
    by_name |= reading.split is not None and not reading.gold and Path(name).is_dir()
    if format == "datasets" or (format is None and (by_name or is_dataset(Path(name), reading))):
        return [_read_dataset(stored_records(name, reading))]
    return _read_files(name, reading)


def _read_files(name: str, reading: Reading) -> Iterator[Part]:
    root, listed = list_files(name, reading)
    files: list[Any] = listed if any(map(is_brat, listed)) else unzip(listed, reading)
    if reading.split is not None and not any(map(is_workbook, files)):
        raise InputError(f"--split names a data set's split or a workbook's sheet, and {name} is neither. Remove it.")
    is_zip = Path(name).is_file() and files != listed
    root, is_folder = Path(name) if is_zip else root, Path(name).is_dir() or (is_zip and len(files) > 1)
    paired = (format for format, (fits, _) in FOLDER_READERS.items() if any(map(fits, files)))
    if (format := reading.format or next(paired, None)) in FOLDER_READERS:
        files = without_paperwork(files, reading)
        yield _part(str(format), partial(FOLDER_READERS[format][1], files=files, root=root), Input(name, reading))
        return
    files = without_bookkeeping(files, root, reading)
    notes = find_notes(files, reading) if is_folder else []
    if len(notes) < len(files):
        files = without_paperwork(files, reading)
    ids = note_ids(notes, root)
    exports: dict[str, File] = {}
    for file in files:
        fields: dict[str, Any] = partition_columns(file, root)
        if str(file) in ids:
            reading.choices[name] = "one text in each file"
            parts, fields = [Part("text", _read_note(file, reading))], fields | {"id": ids[str(file)]}
        else:
            parts = _read_workbook(file, reading) if is_workbook(file) else [_read_file(file, reading)]
        for format, documents in parts:
            fields |= {"id": webanno_id(file, root, exports)} if format == "webanno" else {}
            yield Part(format, _with_fields(documents, fields) if fields else documents)


def _with_fields(documents: Iterable[Document], fields: Mapping[str, Any]) -> Iterator[Document]:
    return (replace(document, fields={**fields, **document.fields}) for document in documents)


def _read_note(file: File, reading: Reading) -> list[Document]:
    refuse_markup(source := Source.from_text_file(file, reading))
    return [Document(source.text, annotated=False, place=str(file))]


def _read_file(file: File, reading: Reading) -> Part:
    if reading.format == "docbin" or (reading.format in (None, "spacy") and is_docbin(file)):
        return _part("docbin", partial(read_docbin, path=file), Input(str(file), reading, unit="document"))
    if file.suffix.lower() == ".parquet":
        return _read_dataset(parquet_records(file, reading))
    source = Source.open_path(file, reading)
    return _read_source(source.whole() if reading.gold and not is_json(source) else source, reading.format)


def _read_workbook(file: File, reading: Reading) -> list[Part]:
    """As a CSV file is read, in the format of its longest sheet."""
    name, sheets, format = str(file), open_sheets(file, reading), reading.format
    if sheets and format is None:
        longest = max(sheets, key=lambda sheet: sheet.cells.height)
        format = detect_text_format(longest.as_csv(name, reading, _SHEET_HEAD))
    if format == "columns":
        names = [f'{name}, sheet "{sheet.name}"' if sheets[1:] else name for sheet in sheets]
        return [_read_source(sheet.as_csv(name, reading), format) for name, sheet in zip(names, sheets, strict=True)]
    if reading.gold:
        return [_read_table(decode_cells(sheet_records(name, sheets, reading)))]
    return [_part("jsonl", read_jsonl, sheet_records(name, sheets, reading, reading.text_column or "text"))]


def _read_source(source: Source, format: str | None) -> Part:
    if format is None and not is_json(source):
        format = detect_text_format(source)
    if format == "text":
        return _part(format, _read_lines, source)
    if format in TEXT_READERS:
        return _part(format, TEXT_READERS[format], source.whole())
    if format == "csv" and not source.reading.gold:
        return _part("jsonl", read_jsonl, csv_records(source, source.reading.text_column or "text"))
    if format == "csv" or (not is_json(source) and has_suffix(source.name, ".csv", ".tsv")):
        return _read_table(decode_cells(csv_records(source)))
    return _read_records(unwrap(json_records(source)))


def _read_lines(source: Source) -> Iterator[Document]:
    lines = (line for block in source.blocks() for line in split_lines(block))
    for number, line in enumerate(lines, 1):
        place = source.where(number)
        yield Document(check_length(line, place), annotated=False, place=place)


def _read_dataset(records: Records) -> Part:
    """A column of texts to tag is taken as it is. Otherwise a table has a row for each text, entity or token."""
    first, column = records.first(), records.reading.text_column
    has_tokens = any(isinstance(first.get(name), list) for name in (column or "tokens", "sentence", "words"))
    if not records.reading.gold and (isinstance(first.get(column or "text"), str) or not has_tokens):
        return _part("jsonl", read_jsonl, records)
    if not is_table(records):
        return _read_records(records)
    records = decode_cells(records)
    return _part("columns", read_token_rows, records) if has_token_rows(records) else _read_table(records)


def _read_table(records: Records) -> Part:
    if has_fragment_rows(records):
        return _part("csv", read_fragments, records)
    check_one_text(records)
    return _read_records(gather_entities(records))


def _read_records(records: Records) -> Part:
    given = records.reading.format
    refuse_questions(records)
    if records.reading.gold and given not in RECORD_READERS and is_unannotated(records):
        return _part("texts with no annotations", read_unannotated, records)
    format = given if given in RECORD_READERS else detect_record_format(records)
    return _part(format, RECORD_READERS[format], records)


def _part(format: str, read: Callable[[Any], Iterable[Document]], source: Input) -> Part:
    source.reading.choices[source.name] = format
    return Part(format, read(source))
