"""The first texts with what is removed from them, for a person to check. These hold the originals."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..core.documents import Document
from ..core.entities import Entity
from ..corpus.writing import format_by_suffix, write_documents
from ..files import write_file
from ..view.frame import whole_page
from ..view.page import draw_documents
from .redactor import Redacted, Redactor
from .replacing import tag_name

REVIEWED = 1000  # texts

_TITLE = "Originals: do not send out"
_NOTICE = (
    "<h1>This page holds the original texts. Do not send it out.</h1>\n"
    "<p>What is marked has been removed from the output. Look for identifiers that are not marked. "
    f"The page has up to the first {REVIEWED:,} texts.</p>\n"
)


class Review:
    """They wait in memory until the run is over, so that a kill before then leaves none on disk."""

    def __init__(self, is_wanted: bool) -> None:
        self._limit = REVIEWED * is_wanted
        self._originals, self._done = dict[int, Document](), dict[int, Redacted]()

    def __len__(self) -> int:
        return len(self._originals)

    def watch(self, rows: Iterable[tuple[int, Document]]) -> Iterator[tuple[int, Document]]:
        for row, document in rows:
            if row <= self._limit:
                self._originals[row] = document
            yield row, document

    def add(self, redacted: Redacted) -> None:
        if redacted.row <= self._limit:
            self._done[redacted.row] = redacted

    def write(self, redactor: Redactor, page: str | None, corpus: str | None) -> None:
        for redacted in redactor.run([row for row in self._originals.items() if row[0] not in self._done]):
            self.add(redacted)  # it was written before the run was resumed
        marked = {row: _marked(self._done[row]) for row in self._originals}
        for name in filter(None, [page, corpus]):
            Path(name).touch(0o600)  # only its owner may read it
        if page:
            numbered = (replace(document, fields={"id": f"Row {row}"}) for row, document in marked.items())
            write_file(page, whole_page([_NOTICE, *draw_documents(numbered)], _TITLE))
        if corpus:
            write_documents(marked.values(), corpus, format_by_suffix(corpus, "w2fgn convert"))


def _marked(redacted: Redacted) -> Document:
    _, original, found = redacted
    entities = [Entity(tag_name(kind), ((start, end),), original.text[start:end]) for start, end, kind in found]
    return Document(original.text, entities, fields={} if original.id is None else {"id": original.id})
