"""Rows of words as a model's inputs, and which of them share a batch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .entities import IGNORE
from .glyphs import GLYPH_SIZE, GlyphRenderer, word_characters


class Word(NamedTuple):
    text: str
    pieces: list[int]


Row = list[Word]
Features = dict[str, np.ndarray]

_PADDING = {"piece_to_word": -1, "glyph_to_word": -1}  # the others' is 0
_PADDING |= dict.fromkeys(("labels", "entity_attributes", "relation_labels"), IGNORE)


class Budget(NamedTuple):
    """The most that a batch holds, padding included."""

    pieces: int
    logits: int


CPU_BUDGET = Budget(1024, 1 << 22)  # a CPU gains nothing from more, and loses its cache
ACCELERATOR_BUDGET = Budget(16384, 1 << 26)
PADDING_SHARE = 1 / 16  # of the budget; past that, another batch costs less than the padding


def count_pieces(row: Row) -> int:
    return sum(len(word.pieces) for word in row)


def plan_batches(rows: Sequence[Row], scheme: Any, budget: Budget, batch_size: int | None) -> Iterator[list[int]]:
    """Yield the indices of rows of like length: `batch_size` of them, or as many as the budget holds."""
    sizes = [(count_pieces(row) + 2, len(row)) for row in rows]
    batch: list[int] = []
    longest = real = 0
    for index in sorted(range(len(rows)), key=sizes.__getitem__):
        pieces, words = sizes[index]
        longest, real, count = max(longest, words), real + pieces, len(batch) + 1
        full = (
            count * pieces > min(budget.pieces, real + budget.pieces * PADDING_SHARE)
            or count * longest**scheme.axes * len(scheme.labels) > budget.logits
        )
        if batch and (full if batch_size is None else count > batch_size):
            yield batch
            batch, longest, real = [], words, pieces
        batch.append(index)
    if batch:
        yield batch


def piece_features(row: Row, prefix: list[int], suffix: list[int]) -> Features:
    input_ids = [*prefix, *(piece for word in row for piece in word.pieces), *suffix]
    owners = [index for index, word in enumerate(row) for _ in word.pieces]
    features = {
        "input_ids": input_ids,
        "attention_mask": [1] * len(input_ids),
        "piece_to_word": [-1] * len(prefix) + owners + [-1] * len(suffix),
        "word_mask": [1] * len(row),
    }
    return {name: np.array(values, dtype=np.int64) for name, values in features.items()}


def glyph_features(row: Row, renderer: GlyphRenderer) -> Features:
    characters = [(index, character) for index, word in enumerate(row) for character in word_characters(word.text)]
    images = np.array([renderer.draw(character) for _, character in characters], dtype=np.uint8)
    return {
        "glyphs": images.reshape(-1, GLYPH_SIZE, GLYPH_SIZE),
        "glyph_to_word": np.array([index for index, _ in characters], dtype=np.int64),
    }


def pad_features(rows: Sequence[Mapping[str, np.ndarray]], pad_id: int) -> dict[str, Any]:
    fills = {"input_ids": pad_id, **_PADDING}
    return {name: pad([row[name] for row in rows], fills.get(name, 0)) for name in rows[0]}


def pad(arrays: Sequence[np.ndarray], fill: int) -> np.ndarray:
    """Stack arrays, padding every axis to the longest, and to at least 1 so that an empty text has a row."""
    shape = np.max([array.shape for array in arrays], 0).clip(min=1)
    padded = np.full((len(arrays), *shape), fill, dtype=arrays[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return padded
