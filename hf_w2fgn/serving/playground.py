"""The page at `GET /`, and what it shows of a text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.documents import Document
from ..core.entities import Entity
from ..view.frame import whole_page
from ..view.labels import Bar, Note, entity_notes
from ..view.layout import Hues, draw_text
from ..view.rows.entity_table import Heads, Table, as_text


def playground_page() -> str:
    content, script = (Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".html", ".js"))
    return "".join(whole_page([content], "Find entities", script, connect=True))


def draw_result(
    text: str, entities: Sequence[Entity], types: Sequence[str], heads: Heads | None = None
) -> dict[str, Any]:
    """So that the page can hide an entity, its bars and the relations to it have its number as a class."""
    document, hues, table = Document(text).with_entities(entities), Hues(), Table(heads=heads)
    hues.add([*types, *(entity.label for entity in entities)])
    classes = {entity.key: f"e{number}" for number, entity in enumerate(document.entities)}

    def marked(note: Note) -> Note:
        return note._replace(classes=classes[note.relation.spans, note.relation.label]) if note.relation else note

    bars = [Bar(entity, list(map(marked, entity_notes(entity))), classes[entity.key]) for entity in document.entities]
    rows = list(table.rows([document]))
    return {
        "entities": [entity.to_dict() for entity in document.entities],
        "html": "".join(draw_text(text, bars, hues)),
        "columns": list(table.columns()),
        "rows": [["" if cell is None else as_text(cell) for cell in row] for row in table.cells(rows, table.columns())],
    }
