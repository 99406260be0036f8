"""Our own CSV and TSV: a row for each fragment, with its document's own fields and its entity's attributes."""

import json
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from ...core.documents import Document, is_span
from ...core.errors import InputError, check_text
from ...files import write_file
from ...view.tables import csv_line
from ..counting import Mark, check_mark
from ..opening.records import Record, Records
from ..opening.source import Place
from .jsonl import json_line, own_fields
from .writer import Writer

logger = logging.getLogger(__name__)

CSV_COLUMNS = ("document_id", "entity_number", "fragment_number", "entity_group", "start", "end", "text", "score")
TEXT_COLUMN = "document_text"
ATTRIBUTE_PREFIX = "attributes."
PIPE_LOOK_AHEAD = 200  # documents

_GUARDED = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")  # the apostrophe that keeps a spreadsheet from running a cell
_FLAGS = {"true": True, "false": False, "": None}


def has_fragment_rows(records: Records) -> bool:
    return {*CSV_COLUMNS} <= records.first().keys()


def read_fragments(records: Records) -> list[Document]:
    if TEXT_COLUMN not in records.first():
        raise InputError(f"{records.name} lists entities without their documents' texts. Write it with --with_text.")
    groups: list[tuple[Place, list[Record]]] = []
    for place, given in records.objects():
        row = {name: _GUARDED.sub("", cell) if isinstance(cell, str) else cell for name, cell in given.items()}
        with records.at(place):
            if row["entity_group"]:
                row |= _numbers(row)
            if not row["entity_group"] or (row["entity_number"], row["fragment_number"]) == (1, 1):
                groups.append((place, []))
            elif not groups or not _follows(row, groups[-1][1][-1]):
                raise InputError("the rows are not in the order in which they were written. Sort them again.")
        groups[-1][1].append(row)
    return list(records.documents(groups, lambda rows: _read_document(records, rows)))


def _numbers(row: Record) -> Record:
    try:
        numbers = {name: float(row[name]) for name in ("entity_number", "fragment_number", "start", "end")}
        return numbers | {"score": None if row["score"] in ("", None) else float(row["score"])}
    except (ValueError, TypeError):
        raise InputError("the row needs numbers for its entity, fragment, start and end.") from None


def _follows(row: Record, last: Record) -> bool:
    expected = last["entity_group"] and last["entity_number"] + (row["fragment_number"] == 1)
    return (row["document_id"], row["entity_number"]) == (last["document_id"], expected)


def _read_document(records: Records, rows: list[Record]) -> Document:
    columns = [name for name in rows[0] if name.startswith(ATTRIBUTE_PREFIX)]
    marks: list[Mark] = []
    for row in rows if rows[0]["entity_group"] else ():
        if not is_span((row["start"], row["end"])):
            raise InputError('an entity needs whole numbers in "start" and "end".')
        if row["fragment_number"] == 1:
            values = {
                own.removeprefix(ATTRIBUTE_PREFIX): _FLAGS.get(str(row[own]).lower(), row[own]) for own in columns
            }
            marks.append(Mark(row["entity_group"], [], fields={"score": row["score"], "attributes": values}))
        marks[-1] = marks[-1]._replace(spans=[*marks[-1].spans, (int(row["start"]), int(row["end"]))])
    text = rows[0][TEXT_COLUMN] or ""
    fields = {name: cell for name, cell in rows[0].items() if name not in (*CSV_COLUMNS, TEXT_COLUMN, *columns)}
    entities = [check_mark(check_text(text), mark) for mark in marks]
    return records.document(text, entities, {"id": rows[0]["document_id"], **fields})


def csv_lines(
    documents: Iterable[Document], delimiter: str = ",", with_text: bool = False, endless: bool = False
) -> Iterator[str]:
    """The header needs every field's name, so the rows wait on disk. If the documents are `endless`, only the first."""
    numbered = enumerate(documents, 1)
    attributes: dict[str, None] = {}
    fields: dict[str, None] = {}
    late: set[str] = set()
    with tempfile.SpooledTemporaryFile(1 << 24) as file:
        for position, document in islice(numbered, PIPE_LOOK_AHEAD if endless else None):
            attributes |= {ATTRIBUTE_PREFIX + name: None for entity in document.entities for name in entity.attributes}
            fields |= dict.fromkeys(_fields(document))
            file.writelines(json_line(row).encode() for row in _rows(position, document, with_text))
        file.seek(0)
        columns = [*attributes, *fields, *[TEXT_COLUMN] * with_text]
        yield csv_line([*CSV_COLUMNS, *columns], delimiter)
        for cells, named in chain(map(json.loads, file), (row for own in numbered for row in _rows(*own, with_text))):
            late |= named.keys() - columns
            yield csv_line([*cells, *(_cell(named.get(name)) for name in columns)], delimiter)
    if late:
        logger.warning("%s came after the header was printed, and have no column. Pass --output.", sorted(late))


def _rows(position: int, document: Document, with_text: bool) -> Iterator[tuple[list[Any], Record]]:
    """Only a document's first row has its text, so that the file does not grow with the square of its length."""
    name = position if document.id is None else _cell(document.id)
    fields, text = _fields(document), {TEXT_COLUMN: document.text} if with_text else {}
    if with_text and not document.entities:
        yield [name, *[None] * (len(CSV_COLUMNS) - 1)], fields | text
    for number, entity in enumerate(document.entities, 1):
        attributes = {ATTRIBUTE_PREFIX + own: value for own, value in entity.attributes.items()}
        for fragment, (start, end) in enumerate(entity.spans, 1):
            cells = [name, number, fragment, entity.label, start, end, document.text[start:end], entity.score]
            yield cells, attributes | fields | text
            text = {}


def _fields(document: Document) -> Record:
    return {name: value for name, value in own_fields(document, (*CSV_COLUMNS, TEXT_COLUMN)).items() if name != "id"}


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, bool | list | dict) else value


_OF_ROWS = Writer(csv_lines, ".csv", options=("with_text", "endless"), streamed=True, unannotated=False)
TABLE_WRITERS = {
    "csv": _OF_ROWS._replace(save=partial(write_file, encoding="utf-8-sig")),  # Excel needs the mark to read Chinese
    "tsv": _OF_ROWS._replace(render=partial(csv_lines, delimiter="\t"), suffix=".tsv"),
}
