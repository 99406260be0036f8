"""A user's own columns, such as a lexicon feature, on their way to a subclass of a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.decoding_candidates import SplitText
from ...core.documents import Document
from ...core.errors import InputError


def read_column(name: str, values: Sequence[Any]) -> list[np.ndarray]:
    """An array for each row, all with one type and as many axes, as a model takes them."""
    refusal = InputError(
        f"The column {name!r} must hold a number in every row, or lists of numbers that are nested alike. If the "
        "model does not take it, remove it."
    )
    try:
        arrays = [np.asarray(value) for value in values]
    except ValueError:
        raise refusal from None
    filled = [array for array in arrays if array.size] or arrays  # an empty list has neither a type nor further axes
    kinds, axes = {array.dtype.kind for array in filled}, filled[0].ndim
    if kinds - set("biuf") or any(array.ndim != axes for array in filled):
        raise refusal
    dtype = np.bool_ if kinds == {"b"} else np.float32 if "f" in kinds and filled[0].size else np.int64
    return [array.astype(dtype) if array.size else np.zeros((0,) * axes, dtype) for array in arrays]


class Column(NamedTuple):
    """A column of documents, with an array for each of their windows."""

    arrays: list[np.ndarray]
    is_by_word: bool

    @classmethod
    def of(cls, name: str, documents: Sequence[Document], texts: Sequence[SplitText]) -> "Column":
        rows = list(zip(read_column(name, [document.fields.get(name) for document in documents]), texts, strict=True))
        if all(array.shape[:1] == (len(text.words),) for array, text in rows):
            return cls([array[window.start : window.stop] for array, text in rows for window in text.windows], True)
        if len({array.shape for array, _ in rows}) > 1:
            number, array, text = next(
                (number, array, text) for number, (array, text) in enumerate(rows) if len(array) != len(text.words)
            )
            raise InputError(
                f"To go into windows, the column {name!r} needs an entry for each of processor.word_offsets(text), or "
                f"one size in all rows. Row {number} has {len(array)} entries and {len(text.words)} words."
            )
        return cls([array for array, text in rows for _ in text.windows], False)

    def of_window(self, index: int, words: int) -> np.ndarray:
        """For so many words from the start of a window."""
        return self.arrays[index][:words] if self.is_by_word else self.arrays[index]
