"""The band around the grid's diagonal that can hold an entity. No other cell needs to be computed."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from .entities import WordEntity

MIN_LENGTH, MIN_GAP = 16, 8  # words, for a band that is learned from a corpus
UNBOUNDED = 1 << 30


class Band(NamedTuple):
    """The cells (i, j) with -above <= i - j <= below. THW cells lie below the diagonal, and NNW cells above."""

    below: Any = UNBOUNDED
    above: Any = UNBOUNDED

    @classmethod
    def of(cls, max_length: int | None, max_gap: int | None) -> "Band":
        """For entities of so many words, gaps included, with so many words in any one gap."""
        below = UNBOUNDED if max_length is None else max_length - 1
        return cls(below, below if max_gap is None else min(max_gap + 1, below))

    def holds(self, distance: Any) -> Any:
        return (distance <= self.below) & (distance >= -self.above)

    def holds_entity(self, entity: WordEntity) -> bool:
        return entity.extent - 1 <= self.below and min(widest_gap(entity) + 1, entity.extent - 1) <= self.above

    def common(self, other: "Band") -> "Band":
        return Band(min(self.below, other.below), min(self.above, other.above))


def widest_gap(entity: WordEntity) -> int:
    return max((following - word - 1 for word, following in pairwise(entity.words)), default=0)


def learn_band(entities: Iterable[WordEntity]) -> tuple[int, int]:
    """The length and the gap that hold all of these, with room for the longer ones that a small corpus lacks."""
    entities = list(entities)
    gaps = [gap for gap in map(widest_gap, entities) if gap]
    return _generous([entity.extent for entity in entities], MIN_LENGTH), _generous(gaps, MIN_GAP) if gaps else 0


def _generous(sizes: Sequence[int], least: int) -> int:
    """At least the largest, and twice what 99% of them stay within."""
    ordered = sorted(sizes) or [0]
    return max(least, ordered[-1], 2 * ordered[len(ordered) * 99 // 100])
