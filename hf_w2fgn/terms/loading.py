"""A term list as Python programs use it: called like a pipeline, and linking entities to its codes."""

import os
from collections.abc import Generator, Iterable, Sized
from functools import cached_property
from typing import Any

from ..core.errors import InputError, check_text
from ..core.streams import SizedResults, is_single_input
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


def _find(matcher: Matcher, texts: Iterable[Any]) -> Generator[list[dict[str, Any]], None, None]:
    for number, text in enumerate(texts):
        try:
            check_text(text)
        except InputError as error:
            raise InputError(f"Row {number} of the input, counting from 0: {error}") from None
        yield [entity.to_dict() for entity in matcher.find(text)]
