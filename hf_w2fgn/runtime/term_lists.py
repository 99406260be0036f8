"""A term list as Python programs use it: called like a pipeline, and linking entities to its codes."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ..core.documents import Document, map_documents, read_documents
from ..core.text_streams import checked_inputs, tag_inputs
from ..corpus.loading import read_corpus
from ..corpus.reading import Reading
from ..cues.applying import choose_cues
from ..terms.matching import Matcher
from ..terms.reading import TermList, read_terms


def load_terms(
    path: str | os.PathLike[str],
    *,
    type: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int] | None = None,
) -> "Terms":
    """Read a table with the columns `term`, `type`, `code` and `name`, a known vocabulary, or a term on each line.

    `type` is that of each term that has none in the file. `columns` give other headers, or positions from 1, as in
    `{"term": "concept_name", "code": 1}`.
    """
    return Terms(read_terms(path, type, encoding=encoding, columns=columns))


class Terms:
    def __init__(self, rows: TermList) -> None:
        self.rows = rows
        self._linking: tuple[Any, Any] = (None, None)  # the last call's settings, and their linker

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def matcher(self) -> Matcher:
        """Made when it is needed, because a list that only links may have no types, or several for a term."""
        return Matcher(self.rows)

    def __call__(self, inputs: Any) -> Any:
        """A text gives its entities, a list a list of such lists, and any other iterable a lazy iterator of them."""
        return tag_inputs(lambda texts: map(self.matcher.find, checked_inputs(texts)), inputs)

    def link(
        self, documents: Any, examples: Any = None, *, validation: Any = None, cues: Any = None, **options: Any
    ) -> Any:
        """The same documents, with codes. One gives one, an iterator a lazy iterator, and any other corpus a list.

        `examples` and `validation` are corpora that people have coded, or their files. The first outranks the list, and
        the second chooses the threshold. The options are `encoder`, `threshold` and `replace_codes`. `cues` is a
        table of your own, or False.
        """
        from ..terms.linking.linker import Linker  # scikit-learn takes a second to import

        options |= {"examples": read_coded(examples), "validation": read_coded(validation)}
        settings, linker = self._linking
        if settings != options:
            linker = Linker(self.rows, **options)
            self._linking = options, linker
        chosen = choose_cues(cues, by_default=True)
        return map_documents(lambda read: linker.link(chosen.apply(read) if chosen else read), documents)


def read_coded(corpus: Any, rename_types: Any = None) -> list[Document] | None:
    """A corpus that people have coded, or its file."""
    if isinstance(corpus, str | os.PathLike):
        return read_corpus(os.fspath(corpus), Reading(rename_types=rename_types))
    return None if corpus is None else list(read_documents(corpus))
