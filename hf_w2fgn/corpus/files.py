"""Corpus files: recognising the format, reading, and writing whole or not at all."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core.entities import entity_key, sort_entities
from ..core.errors import InputError
from .columns import read_columns
from .jsonl import format_record, read_jsonl
from .source import Record, Source
from .w2ner_json import read_w2ner_json

logger = logging.getLogger(__name__)

READERS = {"jsonl": read_jsonl, "w2ner": read_w2ner_json, "columns": read_columns}


def detect_format(source: Source) -> str:
    if not source.is_json():
        return "columns"
    _, first = next(source.json_records(), ("", {}))
    return "w2ner" if "ner" in first or isinstance(first.get("sentence"), list) else "jsonl"


def read_corpus(source: Source, format: str | None = None) -> list[Record]:
    """Return the records of an annotated file, with their entities sorted and each once."""
    if format is not None and format not in READERS:
        raise InputError(f"The format must be one of {', '.join(READERS)}, not {format!r}.")
    records = READERS[format or detect_format(source)](source)
    if not records:
        raise InputError(f"{source.name} holds no documents.")
    repeated = 0
    for record in records:
        unique = {entity_key(entity): entity for entity in record["entities"]}
        repeated += len(record["entities"]) - len(unique)
        record["entities"] = sort_entities(unique.values())
    if repeated:
        logger.warning("%s: %d entities repeat another, and each is read once.", source.name, repeated)
    _report_spellings(source, records)
    return records


def _report_spellings(source: Source, records: Sequence[Record]) -> None:
    spellings: dict[str, set[str]] = {}
    for label in {entity["entity_group"] for record in records for entity in record["entities"]}:
        spellings.setdefault(label.strip().casefold(), set()).add(label)
    if alike := sorted(sorted(group) for group in spellings.values() if len(group) > 1):
        logger.warning("%s: these types differ only in letter case or spaces, and stay apart: %s.", source.name, alike)


def write_corpus(documents: Iterable[Mapping[str, Any]], path: str | os.PathLike[str], format: str = "jsonl") -> None:
    """Write documents, each with `text` and `entities`. The file appears whole or not at all."""
    if format != "jsonl":
        raise InputError(f"The format to write must be jsonl, not {format!r}.")
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name the file to write.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(map(format_record, documents))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
