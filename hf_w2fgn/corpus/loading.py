"""Reading a corpus from a file, a folder, a pattern, a data set or records in memory."""

import csv
import io
import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..core.documents import Document, read_document, read_entities
from ..core.errors import InputError
from .detection import detect_record_format, detect_text_format, unwrap
from .formats.brat import is_brat, read_brat
from .formats.columns import read_columns
from .formats.csv_reading import csv_source, decode_cells, gather_entities
from .formats.docbin import is_docbin, read_docbin
from .formats.hub_dataset import dataset_source, is_dataset, open_dataset
from .formats.inline import read_inline
from .formats.jsonl import read_jsonl
from .formats.label_studio import read_label_studio
from .formats.pubtator import read_pubtator
from .formats.spans import DIALECTS, read_spans
from .formats.table_rows import TAG_NAMES, TOKEN_NAMES
from .formats.tagged import read_tagged
from .formats.versions import merge_members
from .formats.w2ner_json import read_w2ner_json
from .listing import File, list_files, unzip
from .reading import NoLabels, Reading
from .records import Record
from .renaming import TypeChanges
from .source import Source

logger = logging.getLogger(__name__)

Reader = Callable[[Source], list[Record]]

TEXT_READERS: dict[str, Reader] = {"columns": read_columns, "inline": read_inline, "pubtator": read_pubtator}
RECORD_READERS: dict[str, Reader] = {
    "jsonl": read_jsonl,
    "w2ner": read_w2ner_json,
    "label_studio": read_label_studio,
    "tagged": read_tagged,
    **{name: partial(read_spans, format=name) for name in DIALECTS},
}
FORMATS = (*RECORD_READERS, *TEXT_READERS, "csv", "brat", "docbin", "datasets")

_PAPERWORK = re.compile(r"(readme|licen[cs]e|notices?)(\.(md|txt))?", re.IGNORECASE)


def read_corpus(origin: Any, reading: Reading | None = None) -> list[Document]:
    if isinstance(origin, list) and origin and isinstance(origin[0], Document):
        return origin
    return [replace(read_document(own), place=getattr(own, "place", "")) for own in read_records(origin, reading)]


def read_records(origin: Any, reading: Reading | None = None) -> list[Record]:
    """Return the records of a corpus, with their entities sorted and each once, and report what is left out."""
    reading = reading or Reading()
    if reading.format not in (None, *FORMATS):
        raise InputError(f"The format must be one of {', '.join(FORMATS)}, not {reading.format!r}.")
    TypeChanges(reading)  # refuses a mistake in these options before a long read
    if not isinstance(origin, str | os.PathLike):
        name = "The data set"
        return finish_records(_read_rows(dataset_source(origin, name, reading)), name, reading)
    name, path = os.fspath(origin), Path(origin)
    by_name = reading.split is not None and not path.exists()
    if reading.format == "datasets" or (reading.format is None and (by_name or is_dataset(path))):
        source = dataset_source(open_dataset(name, reading.config_name), name, reading)
        return finish_records(_read_rows(source), name, reading)
    root, listed = list_files(name, reading)
    files: Sequence[File] = listed if any(map(is_brat, listed)) else unzip(listed, reading)
    if len(files) > 1:
        reading.ignore("README or licence files", sum(map(_is_paperwork, files)))
        files = [file for file in files if not _is_paperwork(file)]
    if reading.format == "brat" or (reading.format is None and any(map(is_brat, files))):
        reading.choices[name] = "brat"
        return finish_records(read_brat(files, root, reading), name, reading)
    read = [_read_file(file, reading) for file in files]
    members = iter(merge_members([records for format, records in read if format == "doccano"], reading))
    records = [record for format, own in read for record in (next(members) if format == "doccano" else own)]
    return finish_records(records, name, reading)


def _read_file(file: File, reading: Reading) -> tuple[str, list[Record]]:
    if reading.format == "docbin" or (reading.format in (None, "spacy") and is_docbin(file)):
        return "docbin", read_docbin(file, reading)
    return read_source(Source.from_path(file, reading), reading.format)


def read_source(source: Source, format: str | None) -> tuple[str, list[Record]]:
    """Return the format, which is recognised if it is None, and the records."""
    if format is None and not source.is_json():
        format = detect_text_format(source)
    if format in TEXT_READERS:
        records = TEXT_READERS[str(format)](source)
    else:
        is_csv = format == "csv" or (not source.is_json() and source.has_suffix(".csv", ".tsv"))
        source = csv_source(source) if is_csv else unwrap(source.parsed())
        format = format if format in RECORD_READERS else detect_record_format(source)
        records = RECORD_READERS[str(format)](source)
    choices = source.reading.choices
    choices[source.name] = "; ".join(filter(None, [format, choices.get(source.name)]))
    return str(format), records


def _read_rows(source: Source) -> list[Record]:
    """A table in memory may have a row for each text, for each entity or for each token."""
    rows, format = [row for _, row in source.rows or ()], source.reading.format
    if rows and all(isinstance(row, dict) for row in rows) and "entities" not in rows[0]:
        names, cells = list(map(str, rows[0])), [cell for row in rows[:100] for cell in row.values()]
        is_flat = not any(isinstance(cell, list | dict) for cell in cells)
        source = gather_entities(decode_cells(source)) if is_flat else source
        if source.rows and _has_token_rows(source.rows[0][1], names, source.reading):
            csv.writer(table := io.StringIO()).writerows([names, *(row.values() for row in rows)])
            return read_source(Source(source.name, table.getvalue(), source.reading), "columns")[1]
    elif rows and isinstance(rows[0], dict) and isinstance(rows[0]["entities"], str):
        source = decode_cells(source)  # from read_csv
    return read_source(source, format if format in RECORD_READERS else None)[1]


def _has_token_rows(row: Record, names: Sequence[str], reading: Reading) -> bool:
    has_tokens = reading.text_column in names or any(map(TOKEN_NAMES.fullmatch, names))
    has_tags = reading.label_column in names or any(map(TAG_NAMES.fullmatch, names))
    return (
        has_tokens
        and has_tags
        and not any(isinstance(cell, list | dict) for cell in row.values())
        and "annotation_id" not in row
    )


def finish_records(records: Sequence[Record], name: str, reading: Reading) -> list[Record]:
    changes = TypeChanges(reading)
    types = {entity["entity_group"] for record in records for entity in record["entities"] or ()}
    if reading.gold:
        changes.check(types, name)
    kept = [record for record in records if _is_kept(record["entities"], reading)]
    fix = "--keep_unannotated reads them as having no entities"
    reading.notes[f"documents that nobody is known to have annotated are left out; {fix}"] += len(records) - len(kept)
    for record in kept:
        given = record["entities"] or ()
        record["entities"] = [
            own.to_dict() for own in changes.apply(Document(""), read_entities(given, record["text"])).entities
        ]
        others = sum(not changes.keeps(entity["entity_group"]) for entity in given)
        reading.ignore("entities of other types", others)
        reading.notes["entities repeat another, and each is read once"] += len(given) - others - len(record["entities"])
    reading.report(name)
    _report_spellings(name, {entity["entity_group"] for record in kept for entity in record["entities"]})
    if not kept:
        raise InputError(f"{name} holds no annotated documents; {fix}." if records else f"{name} holds no documents.")
    return kept


def _is_kept(entities: Any, reading: Reading) -> bool:
    if isinstance(entities, NoLabels) and reading.keep_unannotated is None:
        reading.notes[
            f"documents have no labels, and {entities.tool} does not record whether anyone has read them"
        ] += 1
        return True
    return bool(reading.keep_unannotated) or not (entities is None or isinstance(entities, NoLabels))


def _is_paperwork(path: File) -> bool:
    return _PAPERWORK.fullmatch(path.name) is not None and not is_brat(path)


def _report_spellings(name: str, types: set[str]) -> None:
    spellings: dict[str, set[str]] = {}
    for label in types:
        spellings.setdefault(label.strip().casefold(), set()).add(label)
    if alike := sorted(sorted(group) for group in spellings.values() if len(group) > 1):
        logger.warning(
            "%s: these types differ only in letter case or spaces: %s. --rename_types can merge them.", name, alike
        )
