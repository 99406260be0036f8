"""Reading a stream of texts a bounded stretch at a time, and showing how far the tagging is."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sized
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .entities import Entity
from .errors import InputError, check_text
from .text_words import join_words

TEXT_COST = 8  # what a text counts as beyond its characters, so that a stream of empty ones is bounded too


class SizedResults(Iterator[Any]):
    """An iterator that knows how many results are left, which pandas asks before it makes a column of them."""

    def __init__(self, results: Generator[Any, None, None], count: int) -> None:
        self._results, self._count = results, count

    def __next__(self) -> Any:
        result = next(self._results)
        self._count -= 1
        return result

    def __len__(self) -> int:
        return max(self._count, 0)

    def __bool__(self) -> bool:
        return True  # as any iterator is

    def close(self) -> None:
        self._results.close()


def tag_inputs(tag: Callable[[Any], Iterable[Iterable[Entity]]], inputs: Any, delimiter: str | None = None) -> Any:
    """A text gives its entities, a list a list of such lists, and any other iterable a lazy iterator of them."""
    single = is_single_input(inputs, delimiter is not None)
    results = ([entity.to_dict() for entity in entities] for entities in tag([inputs] if single else inputs))
    if single:
        (entities,) = results
        return entities
    if isinstance(inputs, list):
        return list(results)
    return SizedResults(results, len(inputs)) if isinstance(inputs, Sized) else results


def text_of(given: Any, delimiter: str | None) -> str:
    """Check a text or, with a `delimiter`, a list of words."""
    return check_text(given) if delimiter is None else join_words(given, delimiter)[0]


def checked_inputs(inputs: Iterable[Any], delimiter: str | None = None) -> Iterator[Any]:
    for number, given in enumerate(inputs):
        try:
            text_of(given, delimiter)
        except InputError as error:
            raise InputError(f"Row {number} of the input, counting from 0: {error}") from None
        yield given


def is_single_input(inputs: Any, is_split_into_words: bool) -> bool:
    """Tell one text, or one list of words, from a collection of them."""
    kind = type(inputs)
    if hasattr(kind, "columns") or hasattr(kind, "column_names"):
        raise InputError(f'A whole {kind.__name__} cannot be tagged. Give its column of texts, such as data["text"].')
    indexed = hasattr(kind, "__getitem__") and hasattr(kind, "__len__")  # as torch's data sets are
    if isinstance(inputs, bytes | Mapping) or not (isinstance(inputs, Iterable) or indexed):
        raise InputError(f"Expected a text or an iterable of texts, not {kind.__name__}.")
    if is_split_into_words and isinstance(inputs, list | tuple | np.ndarray):
        return len(inputs) > 0 and isinstance(inputs[0], str)
    return isinstance(inputs, str)


def text_length(text: Any) -> int:
    """Of a text or a list of words. Anything else is refused later, with its own message."""
    if isinstance(text, list | tuple | np.ndarray):
        return sum(map(text_length, text))
    return len(text) if isinstance(text, str) else 0


def read_ahead(
    texts: Iterable[Any], characters: int, length: Callable[[Any], int] = text_length
) -> Iterator[list[Any]]:
    """Yield lists of texts, each ended by the text that brings it to so many `characters`."""
    chunk, size = [], 0
    for text in texts:
        chunk.append(text)
        size += length(text) + TEXT_COST
        if size >= characters:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def character_bar(total: int | None, *, show: bool | None, done: int = 0) -> tqdm:
    """With `show` None, it shows only on a terminal."""
    disable = None if show is None else not show
    return tqdm(desc="Tagging", total=total, initial=done, unit="char", unit_scale=True, disable=disable)
