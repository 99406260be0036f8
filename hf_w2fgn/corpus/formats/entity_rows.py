"""A table with a row for each entity, which repeats its document's text. `spans.py` reads the gathered records."""

import re
from dataclasses import replace
from typing import Any

from ...core.errors import InputError
from ...view.rows.entity_table import TEXT
from ..opening.records import Record, Records, is_flat
from .marks import holds_marks
from .spans import TEXT_FIELDS

_OFFSET_NAME = re.compile("(char.?)?(start|begin|end|offset|from|to$|length)", re.IGNORECASE)


def has_entity_rows(records: Records) -> bool:
    return is_flat(records.first()) and any(holds_marks([row]) for _, row in records.head[:100])


def gather_entities(records: Records) -> Records:
    """If each row is an entity, make one record of each document."""
    if not has_entity_rows(records):
        return records
    names, given = {str(name).lower(): name for name in records.first()}, records.reading.text_column
    wanted = [given] if given else [TEXT, *TEXT_FIELDS[1:], "text"]
    if (column := next((names[name.lower()] for name in wanted if name.lower() in names), None)) is None:
        raise InputError(f"{records.name} has a row for each entity. Name the column of texts with --text_column.")
    key = next((names[name] for name in ("document_id", "doc_id", "id") if name in names), None)
    if len({str(row.get(key)) for _, row in records.head}) == len(records.head):  # they number the entities
        key = None
    gathered: dict[str, tuple[Any, Record]] = {}
    for place, row in records.head:
        fields = {given or "text": row.pop(column, None)} | ({"id": row.pop(key, None)} if key else {})
        _, record = gathered.setdefault(repr(fields), (place, fields | {"entities": []}))
        cells = {name: cell for name, cell in row.items() if cell not in ("", None)}
        if any(_OFFSET_NAME.match(str(name)) for name in cells):
            record["entities"].append(
                {name: cell.strip() if isinstance(cell, str) else cell for name, cell in cells.items()}
            )
    return replace(records, head=list(gathered.values()))
