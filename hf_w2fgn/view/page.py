"""Documents as a page, for a file or a notebook. It has no scripts and loads nothing."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..core.entities import Entity, entity_key, read_rows
from ..core.errors import InputError
from ..scoring.matching import judge, pair_documents
from .layout import draw_text, show
from .word_grid import draw_grid

LINE_WIDTH = 84
SIDE_WIDTH = 44

_HEAD = """<!doctype html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="color-scheme" content="light dark"><title>Entities</title></head>
<body style="margin:0;background:light-dark(#fff,#16181d)">
"""
_FOOT = "</body></html>\n"


class Hues(dict[str, int]):
    """Each new type gets a hue far from those before it."""

    def add(self, entities: Iterable[Entity]) -> None:
        for entity in entities:
            self.setdefault(entity["entity_group"], (210 + 137 * len(self)) % 360)


class Page:
    """A notebook shows it inline, and `html` is the whole page."""

    def __init__(self, sections: Iterable[str]) -> None:
        self._body = "".join(_body(sections))

    @property
    def html(self) -> str:
        return _HEAD + self._body + _FOOT

    def _repr_html_(self) -> str:
        return self._body


def show_entities(documents: Any, references: Iterable[Any] | None = None, *, grid: bool = False) -> Page:
    """Draw a record with `text` and `entities`, or many. `grid` adds each one's word-pair grid.

    With `references`, the gold stands beside the predictions, the documents with most errors first. Either side may
    then be bare lists of entities.
    """
    if isinstance(documents, Mapping):
        documents, references = [documents], [references] if isinstance(references, Mapping) else references
    return Page(_sections(documents, grid) if references is None else _comparisons(documents, list(references), grid))


def page_lines(records: Iterable[Mapping[str, Any]], grid: bool = False) -> Iterator[str]:
    yield _HEAD
    yield from _body(_sections(records, grid))
    yield _FOOT


def _body(sections: Iterable[str]) -> Iterator[str]:
    style = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    yield f'<div class="w2fgn"><style>\n{style}</style>\n'
    yield from sections
    yield "</div>\n"


def _sections(records: Iterable[Mapping[str, Any]], grid: bool) -> Iterator[str]:
    hues = Hues()
    for record in records:
        ((text, entities),) = read_rows([record])
        heading = "" if record.get("id") is None else f"<h2>{show(str(record['id']))}</h2>"
        yield f"<section>{heading}\n{_draw(text, entities or [], hues, LINE_WIDTH, grid)}</section>\n"


def _comparisons(predictions: Iterable[Any], references: list[Any], grid: bool) -> Iterator[str]:
    hues, sections = Hues(), []
    for number, (text, predicted, gold) in enumerate(pair_documents(predictions, references), 1):
        if text is None:
            raise InputError('The page needs the texts. Give one side as records with "text" and "entities".')
        found, wanted = judge(predicted, gold)
        errors = sum(verdict != "correct" for verdict in wanted.values()) + [*found.values()].count("spurious")
        sides = "".join(
            f"<div><h3>{name}</h3>\n"
            + _draw(text, [e | {"verdict": verdicts[entity_key(e)]} for e in entities], hues, SIDE_WIDTH, grid)
            + "</div>"
            for name, entities, verdicts in (("Gold", gold, wanted), ("Predicted", predicted, found))
        )
        reference = references[number - 1]
        name = reference.get("id") if isinstance(reference, Mapping) else None
        heading = f"{f'Document {number}' if name is None else show(str(name))} · {errors} error{'s' * (errors != 1)}"
        sections.append((errors, f'<section><h2>{heading}</h2><div class="sides">{sides}</div></section>\n'))
    yield f'<p class="note">{sum(errors > 0 for errors, _ in sections)} of {len(sections)} documents have errors.</p>\n'
    yield from (section for _, section in sorted(sections, key=lambda item: -item[0]))


def _draw(text: str, entities: list[Entity], hues: Hues, width: int, grid: bool) -> str:
    hues.add(entities)
    return "".join(draw_text(text, entities, hues, width)) + (draw_grid(text, entities, hues) if grid else "")
