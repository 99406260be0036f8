"""The table with a row for each entity: its columns, their types and its rows. Each export carries a copy."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime
from itertools import groupby
from typing import Any, Protocol

from ...core.documents import CUED, CUED_NAMES, Document, stand_in_id
from ...core.entities import Entity
from ...core.errors import InputError
from ..sentences import entity_sentences
from .text_copies import Text, report_left_out

Row = dict[str, Any]

ID, SENTENCE, RELATIONS, TYPES, TEXT = "document_id", "sentence", "relations", "annotated_types", "document_text"
ENTITY_COLUMNS = {"entity_number": int, "entity_group": str, "start": int, "end": int, "text": str, "score": float}
ENTITY_COLUMNS |= {"spans": str, "code": str, "code_name": str, "code_score": float}
ATTRIBUTE, FIELD, RELATION, RELATION_SCORE = PREFIXES = "attributes.", "entity.", "relations.", "relation_scores."
CONTEXTS = (SENTENCE,)
EXACT_FLOATS = 2**53  # a larger whole number is rounded in a float

# The names that a document's own field cannot keep. None is named "text".
_OWN = [ID, *(ENTITY_COLUMNS.keys() - {"text"}), "fragment_number", SENTENCE, RELATIONS, TYPES, CUED_NAMES, TEXT]
_TAKEN = re.compile(rf"(source_)*({'|'.join(_OWN)}|({'|'.join(map(re.escape, PREFIXES))}).*)", re.DOTALL)
_ARROW_TYPES = {str: "string", int: "int64", float: "double", bool: "bool", date: "date32", datetime: "timestamp[us]"}


def column_of(field: str) -> str:
    return f"source_{field}" if _TAKEN.fullmatch(field) else field


def field_of(column: str) -> str | None:
    """The document's own field that a column holds, if any."""
    if column != "text" and not _TAKEN.fullmatch(column):
        return column
    return column.removeprefix("source_") if column.startswith("source_") else None


class Heads(Protocol):
    """What a model finds beside entities, as its processor has it."""

    @property
    def attributes(self) -> Mapping[str, Iterable[Any]] | None: ...
    @property
    def relations(self) -> Iterable[str] | None: ...


class Position(int):
    """In place of the id of a document that has none. How it is written depends on whether any other has one."""


class Table:
    """Makes the rows of documents, and learns from them which columns there are. Every cell is one plain value.

    All that a model's `heads` can find has its column, whether or not it is found.
    """

    def __init__(self, context: str | None = None, with_text: bool = False, heads: Heads | None = None) -> None:
        if context not in (None, *CONTEXTS):
            raise InputError(f"context must be {' or '.join(CONTEXTS)}, not {context!r:.80}.")
        self.context, self.with_text = context, with_text
        self._kinds: dict[str, set[type]] = {ID: set(), **{name: {kind} for name, kind in ENTITY_COLUMNS.items()}}
        self._kinds |= {name: set() for name in (context, with_text and TEXT) if name}
        if heads is not None:
            self._kinds |= {
                ATTRIBUTE + name: set(map(type, values)) for name, values in (heads.attributes or {}).items()
            }
            self._kinds |= {
                start + name: {str} for name in heads.relations or () for start in (RELATION, RELATION_SCORE)
            }
        self.has_ids = False
        self._left_out: set[str] = set()
        self._has_huge: set[str] = set()  # the columns with a whole number that a float would round

    def rows(self, documents: Iterable[Document], first: int = 1) -> Iterator[Row]:
        """A document with no id has its position, counted from `first`."""
        return (row for position, document in enumerate(documents, first) for row in self._rows(document, position))

    def _rows(self, document: Document, position: int) -> Iterator[Row]:
        """Only a document's first row has its text, so that the table does not grow with the square of its length."""
        fields = {column_of(str(name)): value for name, value in document.fields.items() if name != "id"}
        text = Text(document.text)
        once = {name: fields.pop(name) for name in list(fields) if self._holds_text(name, fields[name], text)}
        once |= {} if document.annotated_types is None else {TYPES: document.annotated_types}
        once |= {CUED_NAMES: document.cued_attributes} if document.cued_attributes else {}
        self.has_ids |= document.id is not None
        for name in document.judged_attributes:
            self._kinds.setdefault(ATTRIBUTE + name, set())
        for name in document.cued_attributes:
            self._kinds.setdefault(ATTRIBUTE + name, set()).update(map(type, CUED.get(name, ())))
        shared = self._noted({ID: Position(position) if document.id is None else document.id, **fields})
        once = self._noted(once | {TEXT: document.text}) if self.with_text else {}
        if once and not document.entities:
            yield shared | once
        sentences = entity_sentences(document) if self.context else None
        for number, entity in enumerate(document.entities, 1):
            cells = self._entity_cells(entity, text) | ({SENTENCE: next(sentences)} if sentences else {})
            yield shared | self._noted({"entity_number": number, **cells}) | once
            once = {}

    def _holds_text(self, name: str, value: Any, text: Text) -> bool:
        if (is_copy := text.is_in(value)) and not self.with_text and name not in self._left_out:
            self._left_out.add(name)
            report_left_out(name, "--with_text keeps them.")
        return is_copy

    def _entity_cells(self, entity: Entity, text: Text) -> Row:
        cells = entity_cells(entity)
        for name, value in entity.fields.items():
            if self.with_text or value == entity.word or not self._holds_text(f"{FIELD}{name}", value, text):
                cells[f"{FIELD}{name}"] = value
        if self.with_text and entity.relations:
            cells[RELATIONS] = [relation.to_dict() for relation in entity.relations]
        return cells

    def _noted(self, values: Row) -> Row:
        cells = {name: _cell(value) for name, value in values.items()}
        for name, cell in cells.items():
            self._kinds.setdefault(name, set()).add(type(cell))
            if type(cell) is int and abs(cell) > EXACT_FLOATS:
                self._has_huge.add(name)
        return cells

    def columns(self) -> dict[str, type]:
        """The names so far, in order. A column of several types holds strings."""
        order = [ID, *ENTITY_COLUMNS, *PREFIXES, SENTENCE, "", TYPES, CUED_NAMES, RELATIONS, TEXT]

        def rank(name: str) -> tuple[int, str]:
            prefix = next(start for start in (*PREFIXES, "") if name.startswith(start))
            return order.index(name if name in order else prefix), name if prefix else ""

        return {name: self._kind(name) for name in sorted(self._kinds, key=rank)}

    def _kind(self, name: str) -> type:
        if not (kinds := self._kinds[name] - {type(None)}):
            return bool if name.startswith(ATTRIBUTE) else str
        if kinds == {Position}:
            return int
        if kinds == {int, float} and name not in self._has_huge:
            return float
        return kinds.pop() if len(kinds) == 1 else str

    def cells(self, rows: Iterable[Row], columns: Mapping[str, type]) -> Iterator[list[Any]]:
        """A flag that an entity lacks is false, since filters and counts pass over an empty cell. A table that is to
        be read back keeps the difference."""
        flags = [name for name, kind in columns.items() if kind is bool and name.startswith(ATTRIBUTE)]
        defaults = {} if self.with_text else dict.fromkeys(flags, False)
        for row in rows:
            if isinstance(row[ID], Position):
                row = row | {ID: stand_in_id(int(row[ID]), self.has_ids)}
            yield [_as(kind, row.get(name, defaults.get(name))) for name, kind in columns.items()]


def entity_cells(entity: Entity) -> Row:
    """All but the user's own fields."""
    cells: Row = {"entity_group": entity.label, "start": entity.start, "end": entity.end, "text": entity.word}
    cells |= {"score": entity.score, "spans": entity.spans}
    cells |= {"code": entity.code, "code_name": entity.code_name, "code_score": entity.code_score}
    cells |= {ATTRIBUTE + name: value for name, value in entity.attributes.items()}
    ordered = sorted(entity.relations, key=lambda relation: (relation.type, relation.spans))
    for kind, of_kind in groupby(ordered, lambda relation: relation.type):
        words, scores = zip(*((relation.word, relation.score) for relation in of_kind), strict=True)
        cells[RELATION + kind] = " | ".join(words)
        if {*scores} != {None}:
            cells[RELATION_SCORE + kind] = " | ".join("?" if score is None else f"{score:.3f}" for score in scores)
    return cells


def _cell(value: Any) -> Any:
    if (
        value is None
        or type(value) in (str, float, bool, date, Position)
        or (type(value) is int and abs(value) < 2**63)
    ):
        return value
    if isinstance(value, datetime) and value.tzinfo is None:
        return datetime.combine(value.date(), value.time())  # pandas has a class of its own
    return as_text(value)


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    is_json = isinstance(value, bool | list | tuple | dict)
    return json.dumps(value, ensure_ascii=False, default=as_text) if is_json else str(value)


def _as(kind: type, cell: Any) -> Any:
    return cell if cell is None or isinstance(cell, kind) else float(cell) if kind is float else as_text(cell)


def arrow_schema(columns: Mapping[str, type]) -> Any:
    import pyarrow

    return pyarrow.schema([(name, pyarrow.type_for_alias(_ARROW_TYPES[kind])) for name, kind in columns.items()])


def arrow_table(cells: Iterable[list[Any]], schema: Any) -> Any:
    import pyarrow

    return pyarrow.table(list(zip(*cells, strict=True)) or [() for _ in schema], schema=schema)
