"""A term list as Python programs use it: called like a pipeline, and linking entities to its codes."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sized
from functools import cached_property
from typing import Any

from ..core.documents import Document, read_documents
from ..core.errors import InputError, check_text
from ..core.text_streams import SizedResults, is_single_input
from ..corpus.loading import read_corpus
from ..corpus.reading import Reading
from .matching import Matcher
from .reading import TermList, read_terms


def load_terms(path: str | os.PathLike[str], *, type: str | None = None, encoding: str | None = None) -> "Terms":
    """Read a table with the columns `term`, `type`, `code` and `name`, or a text file with a term on each line.

    `type` is that of each term that has none in the file.
    """
    return Terms(read_terms(path, type, encoding=encoding))


class Terms:
    def __init__(self, terms: TermList) -> None:
        self._terms = terms
        self._linking: tuple[Any, Any] = (None, None)  # the last call's settings, and their linker

    def __len__(self) -> int:
        return len(self._terms)

    @cached_property
    def _matcher(self) -> Matcher:
        """Made when it is needed, because a list that only links may have no types, or several for a term."""
        return Matcher(self._terms)

    def __call__(self, inputs: Any) -> Any:
        """A text gives its entities, a list a list of such lists, and any other iterable a lazy iterator of them."""
        if is_single_input(inputs, False):
            return next(_find(self._matcher, [inputs]))
        results = _find(self._matcher, inputs)
        if isinstance(inputs, list):
            return list(results)
        return SizedResults(results, len(inputs)) if isinstance(inputs, Sized) else results

    def link(self, documents: Any, examples: Any = None, *, validation: Any = None, **options: Any) -> Any:
        """The same documents, with codes. One gives one, an iterator a lazy iterator, and any other corpus a list.

        `examples` and `validation` are corpora that people have coded, or their files. The first outranks the list, and
        the second chooses the threshold. The options are `encoder`, `threshold` and `replace_codes`.
        """
        from .linking import Linker  # scikit-learn takes a second to import

        if validation is not None and options.get("threshold") is not None:
            raise InputError("Give validation or threshold, not both.")
        examples, validation = (None if corpus is None else read_coded(corpus) for corpus in (examples, validation))
        settings, linker = self._linking
        if settings != (examples, validation, options):
            linker = Linker(self._terms, examples=examples, **options)
            if validation is not None:
                linker.tune(validation)
            self._linking = (examples, validation, options), linker
        single = isinstance(documents, Mapping)
        results = (document.to_dict() for document in linker.link(read_documents([documents] if single else documents)))
        return next(results) if single else results if isinstance(documents, Iterator) else list(results)


def read_coded(corpus: Any, rename_types: Any = None) -> list[Document]:
    """A corpus that people have coded, or its file."""
    if isinstance(corpus, str | os.PathLike):
        return read_corpus(os.fspath(corpus), Reading(rename_types=rename_types))
    return list(read_documents(corpus))


def _find(matcher: Matcher, texts: Iterable[Any]) -> Generator[list[dict[str, Any]], None, None]:
    for number, text in enumerate(texts):
        try:
            check_text(text)
        except InputError as error:
            raise InputError(f"Row {number} of the input, counting from 0: {error}") from None
        yield [entity.to_dict() for entity in matcher.find(text)]
