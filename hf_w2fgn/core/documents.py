"""A text as a model meets it: words, their pieces, and the windows that cover them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from .batches import Row
from .entities import Entity, WordEntity, select_entities
from .windows import merge_windows
from .words import Span


class Document(NamedTuple):
    text: str
    words: list[Span]
    row: Row
    windows: list[range]

    def window_row(self, index: int) -> Row:
        return self.row[self.windows[index].start : self.windows[index].stop]

    def window_shares(self) -> list[int]:
        """How many of the text's characters each window adds to those before it."""
        ends = [self.words[window.stop - 1][1] for window in self.windows[:-1]] + [len(self.text)]
        return [end - start for start, end in pairwise([0, *ends])] if self.windows else []

    def entities(
        self, found: Sequence[Iterable[WordEntity]], allow_gaps: bool = True, **selection: Any
    ) -> list[Entity]:
        """The text's entities, from those `found` in each window."""
        if not allow_gaps:  # then unlikely candidates are among them, which must not be joined to likely ones
            floor = selection.get("threshold") or 0.0
            found = [[entity for entity in own if entity.score >= floor] for own in found]
        return select_entities(merge_windows(self.windows, found), self.text, self.words, **selection)
