"""Reading our own table back: a row for each entity or, from release 0.2.0, for each fragment."""

import json
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...core.documents import CUED_NAMES, Document, is_whole, read_key
from ...core.entities import Entity
from ...core.errors import InputError, check_text
from ...view.rows.entity_table import ATTRIBUTE, FIELD, ID, RELATIONS, TEXT, TYPES, column_of, field_of
from ...view.tables import unguarded
from ..counting import Mark, check_mark
from ..opening.records import Record, Records
from ..opening.source import Place

Placed = tuple[Place, Record]

KNOWN_BY = (ID, "entity_number", "entity_group")

_OF_ENTITY = ("entity_group", "start", "end", "text", "score")
_NEVER_GUARDED = re.compile(r"\.(xlsx|parquet)\b", re.IGNORECASE)
_FLAGS = {"true": True, "false": False}


@dataclass
class _Gathered:
    """The row that has a document's text, and the rows of its entities."""

    head: Placed
    entities: list[Placed]
    numbers: set[Any]


def has_fragment_rows(records: Records) -> bool:
    return {*KNOWN_BY} <= {str(name).lower() for name in records.first()}


def read_fragments(records: Records) -> list[Document]:
    given = records.first()
    names = {name: name if ID in given else name.lower() for name in given}
    if TEXT not in names.values():
        raise InputError(f"{records.name} lists entities without their documents' texts. Write it with --with_text.")
    clean = (lambda cell: cell) if _NEVER_GUARDED.search(records.name) else unguarded
    rows = [
        (place, _filled({clean(names.get(name, name)): clean(cell) for name, cell in row.items()}))
        for place, row in records.objects()
    ]
    if "fragment_number" in names.values():
        rows = _join_fragments(records, rows)
    documents: list[Document] = []
    for gathered in _gather(records, rows):
        with records.reading.skippable():
            entities = []
            for place, row in gathered.entities:
                with records.at(place):
                    entities.append(_read_entity(records, _text(gathered.head[1]), row))
            documents += records.documents([gathered.head], partial(_read_document, records, entities))
    return documents


def _filled(row: Record) -> Record:
    """White space is an empty cell, except as the text of a document with no entity."""
    filled = {name: cell for name, cell in row.items() if cell is not None and str(cell).strip()}
    return filled if filled.keys() & _OF_ENTITY else filled | {TEXT: _text(row)}


def _join_fragments(records: Records, rows: list[Placed]) -> list[Placed]:
    """Lift the table of release 0.2.0, in which any column after the attributes is a field of the document."""
    joined: list[Placed] = []
    for place, row in rows:
        with records.at(place):
            number, last = _number(row, "fragment_number"), joined[-1][1] if joined else {}
            row.pop("fragment_number", None)
            ours = (*KNOWN_BY, *_OF_ENTITY, TEXT, TYPES)
            row = {name if name in ours or name.startswith(ATTRIBUTE) else column_of(name): row[name] for name in row}
            span = [_number(row, "start"), _number(row, "end")]
            if number in (None, 1):
                joined.append((place, row | {"spans": [span]} if number else row))
            elif number == len(last.get("spans", ())) + 1 and all(row.get(n) == last.get(n) for n in KNOWN_BY):
                last |= {"spans": [*last["spans"], span], "end": span[1], "text": f"{_quote(last)} {_quote(row)}"}
            else:
                raise InputError("the rows are not in the order in which they were written. Sort them again.")
    return joined


def _gather(records: Records, rows: list[Placed]) -> list[_Gathered]:
    """Rows may have been sorted or removed. Where documents share an id, a row belongs to the last before it."""
    found: list[_Gathered] = []
    latest: dict[str, _Gathered] = {}
    early: dict[str, list[Placed]] = {}
    for place, row in rows:
        key, number, is_entity = repr(row.get(ID)), repr(row.get("entity_number")), bool(row.keys() & _OF_ENTITY)
        document = latest.get(key)
        if TEXT in row and (not document or _text(document.head[1]) != _text(row) or number in document.numbers):
            found.append(document := _Gathered((place, row), early.pop(key, []), set()))
            latest[key] = document
        if document:
            document.numbers.add(number)
        if is_entity:
            (document.entities if document else early.setdefault(key, [])).append((place, row))
    for key, ((place, _), *_) in early.items():
        problem = f"no row of the document {key:.80} has its text. Copy that into the column {TEXT} of this row."
        records.reading.refuse(InputError(f"{records.where(place)}: {problem}"))
    return found


def _read_document(records: Records, entities: list[Entity], row: Record) -> Document:
    fields = {field: cell for name, cell in row.items() if (field := field_of(str(name))) is not None}
    fields |= {name: _json(row, name) for name in (TYPES, CUED_NAMES) if name in row}
    name = int(row[ID]) if isinstance(row.get(ID), float) and is_whole(row[ID]) else row.get(ID)
    document = records.document(check_text(_text(row)), entities, {"id": name, **fields})
    return document.with_entities(document.entities)  # without the relations to rows that were removed


def _read_entity(records: Records, text: str, row: Record) -> Entity:
    start, end = _number(row, "start"), _number(row, "end")
    given = {"entity_group": _string(row, "entity_group"), "start": start, "end": end, "spans": _json(row, "spans")}
    spans, label = read_key(given)
    if start not in (None, spans[0][0]) or end not in (None, spans[-1][1]):
        raise InputError('"start" and "end" do not bound "spans". Correct them, or empty the cell of "spans".')
    attributes = {name: _FLAGS.get(str(cell).lower(), cell) for name, cell in _prefixed(row, ATTRIBUTE).items()}
    details = {"score": _number(row, "score"), "attributes": attributes, "relations": _json(row, RELATIONS)}
    details |= {"code": _string(row, "code"), "code_name": _string(row, "code_name")}
    details |= {"code_score": _number(row, "code_score")}
    fields = _prefixed(row, FIELD) | {name: value for name, value in details.items() if value is not None}
    return check_mark(text, Mark(label, spans, _quote(row) or None, fields), records.reading)


def _prefixed(row: Record, prefix: str) -> Record:
    return {name.removeprefix(prefix): cell for name, cell in row.items() if str(name).startswith(prefix)}


def _text(row: Record) -> str:
    return _string(row, TEXT) or ""


def _quote(row: Record) -> str:
    return _string(row, "text") or ""


def _string(row: Record, name: str) -> Any:
    """pandas and spreadsheets make numbers of digits."""
    cell = row.get(name)
    return str(int(cell) if is_whole(cell) else cell) if isinstance(cell, int | float) else cell


def _number(row: Record, name: str) -> float | None:
    """A score may have been saved with a decimal comma."""
    try:
        return float(str(row[name]).replace(",", ".") if "score" in name else row[name]) if name in row else None
    except (ValueError, TypeError):
        raise InputError(f'the column "{name}" needs a number, such as 5 or 0.5, not {row[name]!r:.60}.') from None


def _json(row: Record, name: str) -> Any:
    try:
        return json.loads(row[name]) if isinstance(row.get(name), str) else row.get(name)
    except (ValueError, RecursionError):
        raise InputError(f'the column "{name}" needs a list in JSON, not {row[name]!r:.60}.') from None
