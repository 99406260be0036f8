"""The sentence around each entity, by the rule that models read with."""

from bisect import bisect_right
from collections.abc import Iterator

from ..core.documents import Document
from ..core.layout import read_words

REACH = 500  # characters on each side of an entity, so that a text with no full stop does not land on every row


def entity_sentences(document: Document) -> Iterator[str]:
    """Each on one line. An entity that crosses sentences gets them all."""
    text = document.text
    words = read_words(text, "mixed", ["invisible_characters", "line_breaks"], measure=lambda words: [])
    bounds = [0, *(words.spans[index][0] for index in words.sentences), len(text)]
    for entity in document.entities:
        start, end = bounds[bisect_right(bounds, entity.start) - 1], bounds[bisect_right(bounds, entity.end - 1)]
        first, last = max(start, entity.start - REACH), min(end, entity.end + REACH)
        yield "…" * (start < first) + " ".join(text[first:last].split()) + "…" * (last < end)
