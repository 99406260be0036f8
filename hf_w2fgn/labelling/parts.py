"""A long text as overlapping parts, each short enough for one request."""

from itertools import pairwise
from typing import NamedTuple

import regex

from ..core.text_windows import plan_windows
from ..core.text_words import split_words

PART_WORDS = 250  # a Chinese character or a punctuation mark counts as a word
OVERLAP_WORDS = 30
PART_CHARACTERS = 4000

_STOP = regex.compile(r"[.!?](?=\s)|[。！？]")


class Part(NamedTuple):
    start: int
    end: int
    share: tuple[float, float]  # of the text. Neighbours divide their overlap in the middle

    def owns(self, start: int, end: int) -> bool:
        """Each mention belongs to one part. So the half of one that a part's edge has cut is dropped."""
        return self.share[0] <= (start + end) / 2 < self.share[1]


def split_parts(text: str) -> list[Part]:
    """They end with a sentence where they can. A blank text has none."""
    words = split_words(text, "mixed")
    breaks = [index for index, (start, _) in enumerate(words[:-1], 1) if _STOP.match(text, start)]
    costs = [min(end - start, PART_CHARACTERS) for start, end in words]
    windows = plan_windows(costs, breaks, size=PART_WORDS, overlap=OVERLAP_WORDS, room=PART_CHARACTERS)
    spans = [(words[window.start][0], words[window.stop - 1][1]) for window in windows]
    edges = [0, *((second[0] + first[1]) / 2 for first, second in pairwise(spans)), len(text)]
    return [Part(*span, share) for span, share in zip(spans, pairwise(edges), strict=False)]
