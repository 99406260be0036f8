"""A text as a model meets it: words, their subword tokens, and the windows that cover them."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from .batches import Row
from .entities import Entity, WordEntity, make_entity, sort_entities
from .options import Threshold, threshold_of
from .windows import merge_windows
from .words import NON_SPACE, Span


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
        self, found: Sequence[Iterable[WordEntity]], allow_gaps: bool = True, calibrated: bool = False, **selection: Any
    ) -> list[Entity]:
        """The text's entities, from those `found` in each window."""
        if calibrated or not allow_gaps:  # then unlikely candidates are among them, which must not join likely ones
            found = [_likely(own, selection.get("threshold")) for own in found]
        return select_entities(merge_windows(self.windows, found), self.text, self.words, **selection)


def select_entities(
    found: Iterable[WordEntity],
    text: str,
    words: Sequence[Span],
    *,
    threshold: Threshold = None,
    allow_overlaps: bool = True,
    ignore_labels: Collection[str] = (),
) -> list[Entity]:
    """Filter a model's entities and give them offsets. Of two that may not share a word, the higher score stays."""
    taken: set[int] = set()
    entities = []
    for entity in sorted(_likely(found, threshold), key=lambda entity: (-entity.score, entity.words)):
        if entity.label in ignore_labels or not (allow_overlaps or taken.isdisjoint(entity.words)):
            continue
        spans = _fragments(entity.words, words)
        # A caller's own words may be blank, and blank words alone are no entity.
        if any(NON_SPACE.search(text, *span) for span in spans):
            taken.update(entity.words)
            attributes = {"attributes": dict(entity.attributes)} if entity.attributes else {}
            entities.append(make_entity(text, entity.label, spans, entity.score) | attributes)
    return sort_entities(entities)


def _likely(found: Iterable[WordEntity], threshold: Threshold) -> list[WordEntity]:
    return [entity for entity in found if entity.score >= threshold_of(threshold, entity.label)]


def _fragments(indices: Sequence[int], words: Sequence[Span]) -> list[Span]:
    members = set(indices)
    starts = [words[index][0] for index in indices if index - 1 not in members]
    ends = [words[index][1] for index in indices if index + 1 not in members]
    return list(zip(starts, ends, strict=True))
