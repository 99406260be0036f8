"""Rows of words as a model's inputs, and which of them share a batch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from .entities import IGNORE
from .text_glyphs import GLYPH_SIZE, GlyphRenderer, word_characters


class Word(NamedTuple):
    text: str
    pieces: list[int]


Row = list[Word]
Features = dict[str, np.ndarray]

_pieces_of = attrgetter("pieces")

_PADDING = {"piece_to_word": -1, "glyph_to_word": -1}  # the others' is 0
_PADDING |= dict.fromkeys(("labels", "entity_attributes", "relation_targets"), IGNORE)


class Budget(NamedTuple):
    """The most that a batch holds, padding included."""

    pieces: int
    logits: int
    in_few_sizes: bool = False  # whether its number of rows is a multiple of `size_step`, but for the last batch


CPU_BUDGET = Budget(1024, 1 << 22)  # a CPU gains nothing from more, and loses its cache
TINY_BUDGET = Budget(4096, 1 << 22)  # with so quick a network, what counts is the work that each batch takes
ACCELERATOR_BUDGET = Budget(16384, 1 << 26, in_few_sizes=True)
PADDING_SHARE = 1 / 16  # of the budget; past that, another batch costs less than the padding


def size_step(size: int) -> int:
    """cuDNN makes a plan for each new shape. Multiples of this step give it four sizes from each power of two on."""
    return 1 << max(size.bit_length() - 3, 0)


def piece_counts(words: Iterable[Word]) -> list[int]:
    return list(map(len, map(_pieces_of, words)))


def count_pieces(row: Row) -> int:
    return sum(piece_counts(row))


def plan_batches(rows: Sequence[Row], scheme: Any, budget: Budget, batch_size: int | None) -> Iterator[list[int]]:
    """Yield the indices of rows of like length: `batch_size` of them, or as many as the budget holds."""
    sizes = [(count_pieces(row) + 2, len(row)) for row in rows]
    order, start = sorted(range(len(rows)), key=sizes.__getitem__), 0
    while start < len(order):
        rest = (sizes[order[place]] for place in range(start, len(order)))
        count = batch_size or _count_fitting(rest, scheme, budget)
        if budget.in_few_sizes and batch_size is None and start + count < len(order):
            count -= count % size_step(count)
        yield order[start : start + count]
        start += count


def _count_fitting(sizes: Iterable[tuple[int, int]], scheme: Any, budget: Budget) -> int:
    """How many of these rows, each with its pieces and its words, the budget holds. It is at least one."""
    longest = real = count = 0
    for count, (pieces, words) in enumerate(sizes, 1):
        longest, real = max(longest, words), real + pieces
        if (
            count * pieces > min(budget.pieces, real + budget.pieces * PADDING_SHARE)
            or count * longest**scheme.axes * len(scheme.labels) > budget.logits
        ):
            return max(count - 1, 1)
    return count


def piece_arrays(rows: Sequence[Row], prefix: list[int], suffix: list[int], pad_id: int) -> Features:
    """Padded, each axis to at least 1."""
    pieces = list(map(_pieces_of, chain.from_iterable(rows)))
    counts = np.fromiter(map(len, pieces), np.int64, len(pieces))
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))[:, None]
    word_mask = np.arange(lengths.max(initial=1)) < lengths
    row_of_word, place_of_word = word_mask.nonzero()
    sizes = np.bincount(row_of_word, counts, len(rows)).astype(np.int64)[:, None]
    places = np.arange(-len(prefix), max(sizes.max(initial=0) + len(suffix), 1 - len(prefix)))
    is_text, is_real = (places >= 0) & (places < sizes), places < sizes + len(suffix)
    input_ids, owners = (np.full(is_real.shape, fill, np.int64) for fill in (pad_id, -1))
    input_ids[:, : len(prefix)] = prefix
    input_ids[is_text], owners[is_text] = list(chain.from_iterable(pieces)), place_of_word.repeat(counts)
    input_ids[is_real & (places >= sizes)] = suffix * len(rows)
    arrays = {"input_ids": input_ids, "attention_mask": is_real, "piece_to_word": owners, "word_mask": word_mask}
    return {name: array.astype(np.int64, copy=False) for name, array in arrays.items()}


def glyph_features(row: Row, renderer: GlyphRenderer | None) -> Features:
    """Without a renderer, the glyphs are the characters themselves."""
    spelled = [word_characters(word.text) for word in row]
    characters = [character for word in spelled for character in word]
    return {
        "glyphs": np.array(characters, dtype=object) if renderer is None else draw_glyphs(characters, renderer),
        "glyph_to_word": np.arange(len(row), dtype=np.int64).repeat(list(map(len, spelled))),
    }


def draw_glyphs(characters: Iterable[str], renderer: GlyphRenderer) -> np.ndarray:
    return np.array(list(map(renderer.draw, characters)), dtype=np.uint8).reshape(-1, GLYPH_SIZE, GLYPH_SIZE)


def pad_features(rows: Sequence[Mapping[str, np.ndarray]], pad_id: int) -> dict[str, Any]:
    fills = {"input_ids": pad_id, **_PADDING}
    return {name: pad([row[name] for row in rows], fills.get(name, 0)) for name in rows[0]}


def pad(arrays: Sequence[np.ndarray], fill: int) -> np.ndarray:
    """Stack arrays, padding every axis to the longest, and to at least 1 so that an empty text has a row."""
    shape = [max(1, *sizes) for sizes in zip(*(array.shape for array in arrays), strict=True)]
    padded = np.full((len(arrays), *shape), fill, dtype=arrays[0].dtype)
    for index, array in enumerate(arrays):
        padded[index, ...][tuple(map(slice, array.shape))] = array
    return padded
