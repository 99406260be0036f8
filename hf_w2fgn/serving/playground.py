"""The page at `GET /`, and what it shows of a text."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ..core.documents import Document
from ..core.entities import Entity
from ..corpus.writing import render_corpus
from ..view.frame import whole_page
from ..view.labels import Bar, entity_notes
from ..view.layout import Hues, draw_text


def playground_page() -> str:
    content, script = (Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".html", ".js"))
    return "".join(whole_page([content], "Find entities", script, connect=True))


def draw_result(text: str, entities: list[Entity], types: Sequence[str]) -> dict[str, Any]:
    """Bars have their type's number as a class and each entity has its own CSV rows, so the page can hide a type."""
    hues = Hues()
    hues.add(types)
    bars = [Bar(entity, entity_notes(entity), f"t{types.index(entity.label)}") for entity in entities]
    lines = render_corpus([Document(text, entities)], "csv")
    header, rows = next(lines), ["".join(islice(lines, len(entity.spans))) for entity in entities]
    return {
        "entities": [entity.to_dict() for entity in entities],
        "html": "".join(draw_text(text, bars, hues)),
        "csv": {"header": header, "rows": rows},
    }
