"""Lines of CSV that are safe in a spreadsheet, and entities as a table for a terminal."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..core.documents import Document
from ..core.entities import entity_kinds
from ..scoring.attributes import attribute_words
from ..scoring.mistakes import mention_words
from .labels import show_score

# A spreadsheet would run it, unless an apostrophe comes first. After a cell's own apostrophe it gets one more.
_FORMULA = re.compile(r"'*+\s*+[=+\-@＝＋－＠]")


def csv_line(cells: Iterable[Any], delimiter: str = ",") -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow("'" + cell if _is_formula(cell) else cell for cell in cells)
    return line.getvalue()


def _is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell))


def unguarded(cell: Any) -> Any:
    """The cell as it was before `csv_line`."""
    return cell.removeprefix("'") if _is_formula(cell) else cell


def printable(text: str) -> str:
    """Spell out what a terminal would obey or hide."""
    return "".join(c if c.isprintable() or c in "\u3000\u200d" else ascii(c)[1:-1] for c in text)


def table_lines(documents: Iterable[Document]) -> Iterator[str]:
    """The user's words come last in a row, where the width of their characters cannot upset the columns."""
    for document in documents:
        text, entities = document.text, document.entities
        offsets = [" ".join(f"{start}-{end}" for start, end in entity.spans) for entity in entities]
        width = max([12, *map(len, offsets)])
        yield ("" if document.id is None else f"{printable(str(document.id))}: ") + printable(text) + "\n"
        for entity, kind, place in zip(entities, entity_kinds(entities), offsets, strict=True):
            score = "" if entity.score is None else f"{show_score(entity.score).strip()}  "
            words = mention_words(text, entity)
            notes = [attribute_words(entity.set_attributes), " ".join(filter(None, [entity.code, entity.code_name]))]
            notes += [f"{link.type}{show_score(link.score)} → {link.word}" for link in entity.relations]
            words += "".join(f"  ({note})" for note in notes if note)
            yield f"  {kind:<15}{place:<{width}}  {score}{printable(entity.label)}: {printable(words)}\n"
        yield "\n" if entities else "  no entities\n\n"
