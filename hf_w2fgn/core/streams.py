"""Reading a stream of texts a bounded stretch at a time, and showing how far the tagging is."""

from collections.abc import Iterable, Iterator
from typing import Any

from tqdm.auto import tqdm

TEXT_COST = 8  # what a text counts as beyond its characters, so that a stream of empty ones is bounded too


def text_length(text: Any) -> int:
    """Of a text or a list of words. Anything else is refused later, with its own message."""
    if isinstance(text, list | tuple):
        return sum(map(text_length, text))
    return len(text) if isinstance(text, str) else 0


def read_ahead(texts: Iterable[Any], characters: int) -> Iterator[list[Any]]:
    """Yield lists of texts, each ended by the text that brings it to so many `characters`."""
    chunk, size = [], 0
    for text in texts:
        chunk.append(text)
        size += text_length(text) + TEXT_COST
        if size >= characters:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def character_bar(total: int | None, *, show: bool | None, done: int = 0) -> tqdm:
    """With `show` None, it shows only on a terminal."""
    disable = None if show is None else not show
    return tqdm(desc="Tagging", total=total, initial=done, unit="char", unit_scale=True, disable=disable)
