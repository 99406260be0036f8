"""Other forms in which training reads a window, so that the model meets what reading alone cannot put right."""

from collections.abc import Sequence
from functools import partial

from ...core.decoding_candidates import SplitText
from ...core.entities import WordEntity
from ...core.processing_arrays import Preprocessor
from ...core.text_batches import Row, count_pieces
from ...core.text_capitals import recase
from ...core.text_subwords import measure_words

PERIOD = 4  # in so many epochs, a window is read once in each of its other forms


def without_final_stop(row: Row, entities: Sequence[WordEntity]) -> Row | None:
    """As titles, notes and queries are written."""
    is_free = all(entity.words[-1] < len(row) - 1 for entity in entities)
    return row[:-1] if row[1:] and row[-1].text.strip() in (".", "。") and is_free else None


def from_capitals(texts: Sequence[SplitText], processor: Preprocessor) -> list[Row | None]:
    """Each window as it would be read if its text came in capitals: some names and rare words get the wrong case."""
    measure = partial(measure_words, processor.tokenizer)
    forms = [recase([word.text.upper() for word in text.row], text.sentences, measure) for text in texts]
    found: list[Row | None] = []
    for text, whole in zip(texts, processor.tokenize(forms), strict=True):
        for window in text.windows:
            row = whole[window.start : window.stop]
            differs = any(word.pieces != text.row[index].pieces for word, index in zip(row, window, strict=True))
            found.append(row if differs and count_pieces(row) <= processor.room else None)
    return found
