"""An entity's note in an annotation tool, which holds as JSON whatever the tool has no other place for."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ...core.entities import Entity
from ...core.errors import check_text
from ..opening.records import Record, check_value

NOTE = "note"  # the field of a note that a person wrote


def entity_details(entity: Entity) -> Record:
    """Its code, attributes and own fields, as the public form has them."""
    ours = {"code": entity.code, "code_name": entity.code_name, "attributes": dict(entity.attributes) or None}
    return {name: value for name, value in ours.items() if value is not None} | dict(entity.fields)


def write_note(details: Mapping[str, Any]) -> str:
    """One line, which is empty if there are no `details`."""
    note = details.get(NOTE)
    if isinstance(note, str) and note.isprintable() and read_notes([note]) == details:
        return note
    line = json.dumps(details, ensure_ascii=False, default=str) if details else ""
    return line if check_text(line).isprintable() else json.dumps(details, default=str)


def read_notes(notes: Iterable[str]) -> Record:
    details: Record = {}
    prose = []
    for note in filter(None, map(str.strip, notes)):
        with suppress(ValueError, RecursionError):
            if note.startswith("{"):
                details |= check_value(json.loads(note))
                continue
        prose.append(note)
    return details | {NOTE: "\n".join(dict.fromkeys(prose))} if prose else details


def with_attributes(details: Record, attributes: Mapping[str, Any]) -> Record:
    """The tool's own attributes are put over those of a note."""
    noted = details.get("attributes")
    return details | {"attributes": {**(noted if isinstance(noted, dict) else {}), **attributes}}
