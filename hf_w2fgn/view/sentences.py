"""The sentence around each entity. A model's own rule is warier, and reads on past a short word such as "Lee."."""

from bisect import bisect_right
from collections.abc import Iterator

import regex

from ..core.documents import Document
from ..core.text_line_breaks import Lines

REACH = 500  # characters on each side of an entity, so that a text with no full stop does not land on every row

_SHORTENED = r"\b(?:\p{Lu}|(?i:dr|mrs?|ms|prof|st|vs|cf|fig|approx|e\.g|i\.e))"
STOP = regex.compile(
    rf"(?:(?<!{_SHORTENED})\.|[!?])[\p{{Pe}}\p{{Pf}}\"']*+\s++|(?:[。！？]|(?<=\p{{Han}})[!?])[。！？!?\p{{Pe}}\p{{Pf}}]*+"
)


def entity_sentences(document: Document) -> Iterator[str]:
    """Each on one line. An entity that crosses sentences gets them all."""
    text = document.text
    bounds = sorted({0, *_starts(text), len(text)})
    for entity in document.entities:
        start, end = bounds[bisect_right(bounds, entity.start) - 1], bounds[bisect_right(bounds, entity.end - 1)]
        first, last = max(start, entity.start - REACH), min(end, entity.end + REACH)
        yield "…" * (start < first) + " ".join(text[first:last].split()) + "…" * (last < end)


def _starts(text: str) -> Iterator[int]:
    """In a text that has capitals, a small letter goes on with the sentence, as in "b.i.d. for a week"."""
    lines, has_capitals = Lines(text), not text.islower()
    yield from (end for index, _, end in lines.breaks() if not lines.is_wrap(index))
    for stop in STOP.finditer(text):
        if not (has_capitals and stop[0][0] == "." and text[stop.end() : stop.end() + 1].islower()):
            yield stop.end()
