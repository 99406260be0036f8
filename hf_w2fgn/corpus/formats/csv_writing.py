"""Entities as CSV or TSV: a row for each fragment, with its document's own fields and its attributes."""

import json
import logging
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from ...view.tables import csv_line
from ..records import Record
from .jsonl import json_line, own_fields

logger = logging.getLogger(__name__)

CSV_COLUMNS = ("document_id", "entity_number", "fragment_number", "entity_group", "start", "end", "text", "score")
TEXT_COLUMN = "document_text"
ATTRIBUTE_PREFIX = "attributes."
PIPE_LOOK_AHEAD = 200  # documents


def csv_lines(
    records: Iterable[Record], delimiter: str = ",", with_text: bool = False, endless: bool = False
) -> Iterator[str]:
    """The header needs every field's name, so the records wait on disk. If they are `endless`, only the first do."""
    records = iter(records)
    attributes: dict[str, None] = {}
    fields: dict[str, None] = {}
    with tempfile.SpooledTemporaryFile(1 << 24) as file:
        for record in islice(records, PIPE_LOOK_AHEAD if endless else None):
            attributes |= dict.fromkeys(name for entity in record["entities"] for name in _attributes(entity))
            fields |= dict.fromkeys(_fields(record))
            file.write(json_line(record).encode())
        file.seek(0)
        columns, late = [*attributes, *fields, *[TEXT_COLUMN] * with_text], set()
        yield csv_line([*CSV_COLUMNS, *columns], delimiter)
        for position, record in enumerate(chain(map(json.loads, file), records), 1):
            for cells, named in _rows(record, position, with_text):
                late |= named.keys() - columns
                yield csv_line([*cells, *(_cell(named.get(name)) for name in columns)], delimiter)
    if late:
        logger.warning("%s came after the header was printed, and have no column. Pass --output.", sorted(late))


def _rows(record: Record, position: int, with_text: bool) -> Iterator[tuple[list[Any], Record]]:
    """Only a document's first row has its text, so that the file does not grow with the square of its length."""
    name = position if record.get("id") is None else _cell(record["id"])
    fields, text = _fields(record), {TEXT_COLUMN: record["text"]} if with_text else {}
    if with_text and not record["entities"]:
        yield [name, *[None] * (len(CSV_COLUMNS) - 1)], fields | text
    for number, entity in enumerate(record["entities"] or (), 1):
        for fragment, (start, end) in enumerate(entity["spans"], 1):
            cells = [name, number, fragment, entity["entity_group"], start, end, record["text"][start:end]]
            yield [*cells, entity.get("score")], _attributes(entity) | fields | text
            text = {}


def _attributes(entity: Record) -> Record:
    return {ATTRIBUTE_PREFIX + name: value for name, value in entity.get("attributes", {}).items()}


def _fields(record: Record) -> Record:
    return {name: value for name, value in own_fields(record, (*CSV_COLUMNS, TEXT_COLUMN)).items() if name != "id"}


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, bool | list | dict) else value
