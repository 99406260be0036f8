"""Documents as a page, for a file or a notebook. It loads nothing."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..core.documents import Document, read_documents
from ..scoring.matching import judge_documents
from .error_page import ErrorPage
from .frame import styled, whole_page
from .labels import Bar, entity_notes, show
from .layout import Hues, draw_text
from .word_grid import GridChoice, draw_grid


class Page:
    """A notebook shows it inline, and `html` is the whole page."""

    def __init__(self, sections: Iterable[str]) -> None:
        self._sections = list(sections)

    @property
    def html(self) -> str:
        return "".join(whole_page(self._sections, "Entities"))

    def _repr_html_(self) -> str:
        return "".join(styled(self._sections))


def show_entities(
    documents: Any, references: Iterable[Any] | None = None, *, grid: GridChoice = False
) -> Page | ErrorPage:
    """Draw a record with `text` and `entities`, or many. `grid` adds each one's word-pair grid.

    If `grid` is a pipeline of W2NER, each cell is shaded by that model's probability.

    With `references`, it is the error page: a summary, and then each text with its gold and predicted entities, those
    with most errors first. Either side may then be bare lists of entities.
    """
    if isinstance(documents, Mapping):
        documents, references = [documents], [references] if isinstance(references, Mapping) else references
    if references is None:
        return Page(draw_documents(read_documents(documents), grid))
    return ErrorPage(judge_documents(documents, references, need_texts=True), grid)


def page_lines(documents: Iterable[Document], grid: GridChoice = False) -> Iterator[str]:
    return whole_page(draw_documents(documents, grid), "Entities")


def draw_documents(documents: Iterable[Document], grid: GridChoice = False) -> Iterator[str]:
    hues = Hues()
    for document in documents:
        text, entities = document.text, document.entities
        hues.add(entity.label for entity in entities)
        heading = "" if document.id is None else f"<h2>{show(str(document.id))}</h2>"
        drawn = "".join(draw_text(text, [Bar(entity, entity_notes(entity)) for entity in entities], hues))
        yield f"<section>{heading}\n{drawn}{draw_grid(text, entities, hues, grid) if grid else ''}</section>\n"
