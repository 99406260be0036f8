"""Long texts into overlapping windows of words, and which of those judges an entity."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import NamedTuple

from .entities import WordEntity
from .errors import InputError, check_count

# Bounds on the window and overlap that are chosen from a corpus, in words. A user's own settings are not bound.
MIN_WINDOW = 32
MAX_WINDOW = 512  # beyond this, an encoder's attention costs more than the overlaps that it saves
MIN_OVERLAP = 8
LONGEST_ITEM = 4  # words, with the full stop


class Windowing(NamedTuple):
    """All that decides how a call's inputs are cut into windows. `Preprocessor.windowing` makes one."""

    size: int  # in words
    overlap: int
    longest: int = 0  # the words to which a window may grow, to hold a sentence
    by_sentence: bool = False  # each sentence has its own windows
    delimiter: str | None = None  # each input is a list of words, which this joins

    def plan(self, costs: Sequence[int], breaks: Sequence[int], room: int) -> list[range]:
        planner = plan_sentences if self.by_sentence else plan_windows
        return planner(costs, breaks, size=self.size, overlap=self.overlap, room=room, longest=self.longest)


def check_window(size: int, overlap: int) -> tuple[int, int]:
    size, overlap = check_count("window_size", size), check_count("window_overlap (stride)", overlap, minimum=0)
    if overlap >= size:
        raise InputError(
            f"The overlap of {overlap} words must be less than the window of {size}. "
            "Raise window_size or lower window_overlap (stride)."
        )
    return size, overlap


def choose_window(
    lengths: Sequence[int], extents: Iterable[int], *, room: int, size: int | None = None, overlap: int | None = None
) -> tuple[int, int]:
    """Fill in the window size and overlap from a corpus's text lengths and entity extents, all in words.

    The overlap is the longest entity that a window can hold, but at most half a window, so that each word is encoded
    about twice at worst. The window holds 99% of the texts whole, and three overlaps, so that it moves on at a fair
    pace. It passes MAX_WINDOW only to hold two overlaps, and never exceeds the encoder's `room`.
    """
    if overlap is None:
        ceiling = room if size is None else size
        longest = max((extent for extent in extents if extent <= ceiling), default=0)
        overlap = min(max(longest, min(MIN_OVERLAP, ceiling // 3)), ceiling // 2)
    if size is None:
        usual = sorted(lengths)[len(lengths) * 99 // 100] if lengths else 0
        size = min(max(min(max(usual, 3 * overlap), MAX_WINDOW), 2 * overlap, MIN_WINDOW), room)
    return size, overlap


def plan_windows(
    costs: Sequence[int], breaks: Sequence[int], *, size: int, overlap: int, room: int, longest: int = 0
) -> list[range]:
    """Cover words of `costs` pieces each with windows of `size` words and at most `room` pieces.

    Neighbours share at least `overlap` words, unless the pieces shorten a window until that is nearly all of it; then
    they share half of it. An edge moves back to one of the sentence `breaks` if the window still advances by at least
    a third of its longest step. Every sentence that a window can hold lies whole in one, and for that a window may
    grow to the `longest` number of words.
    """
    if len(costs) <= size and sum(costs) <= room:
        return [range(len(costs))] if costs else []
    totals = [0, *accumulate(costs)]

    def fits(start: int, stop: int) -> bool:
        return stop - start <= max(size, longest) and totals[stop] - totals[start] <= room

    windows: list[range] = []
    start = stop = 0
    while stop < len(costs):
        reached = stop
        stop = min(start + size, bisect_right(totals, totals[start] + room) - 1)
        if stop <= reached:  # the next word's pieces leave no room for the whole overlap
            start, stop = start + 1, reached
            continue
        shortened = stop - start < size and 4 * overlap > 3 * (stop - start)
        shared = (stop - start) // 2 if shortened else overlap
        earliest = start + max(1, (stop - start - shared) // 3)
        if stop < len(costs):
            stop = _last_break(breaks, max(earliest + shared, reached + 1), stop)
        following = _last_break(breaks, earliest, stop - shared)
        first, end = sentences_around(breaks, stop - 1, stop - 1, len(costs))
        if end > stop and fits(first, end) and not end - size <= following <= first:  # the next would cut it too
            if fits(start, end):
                stop, following = end, _last_break(breaks, earliest + end - stop, end - shared)
            else:
                following = min(following, first)
        windows.append(range(start, stop))
        start = following
    return windows


def plan_sentences(costs: Sequence[int], breaks: Sequence[int], **limits: int) -> list[range]:
    """As `plan_windows`, but each sentence has its own. An item of a list stays with what comes before it."""
    starts = [first for first, end in pairwise([*breaks, len(costs)]) if end - first > LONGEST_ITEM]
    windows = []
    for first, end in pairwise([0, *starts, len(costs)]):
        inner = [start - first for start in breaks[bisect_right(breaks, first) : bisect_right(breaks, end - 1)]]
        windows += [
            range(first + window.start, first + window.stop)
            for window in plan_windows(costs[first:end], inner, **limits)
        ]
    return windows


def sentences_around(breaks: Sequence[int], first: int, last: int, length: int) -> tuple[int, int]:
    """Where the sentence of one word starts, and that of another ends."""
    before, after = bisect_right(breaks, first), bisect_right(breaks, last)
    return breaks[before - 1] if before else 0, breaks[after] if after < len(breaks) else length


def _last_break(breaks: Sequence[int], low: int, high: int) -> int:
    """The last break from `low` to `high`, or `high` where there is none."""
    position = bisect_right(breaks, high)
    return breaks[position - 1] if position and breaks[position - 1] >= low else high


def windows_holding(windows: Sequence[range], entity: WordEntity) -> range:
    """The indices of the windows that hold all of an entity."""
    return _windows_over(windows, entity.words[0], entity.words[-1])


def windows_touching(windows: Sequence[range], entity: WordEntity) -> range:
    """The indices of the windows that reach into an entity's extent."""
    return _windows_over(windows, entity.words[-1], entity.words[0])


def _windows_over(windows: Sequence[range], start_by: int, reach: int) -> range:
    return range(
        bisect_right(windows, reach, key=attrgetter("stop")), bisect_right(windows, start_by, key=attrgetter("start"))
    )


def windows_judging(windows: Sequence[range], breaks: Sequence[int], entity: WordEntity) -> range:
    """The indices of the windows that hold an entity's whole sentence, or else the entity, or else part of it."""
    first, end = sentences_around(breaks, entity.words[0], entity.words[-1], windows[-1].stop)
    return (
        _windows_over(windows, first, end - 1) or windows_holding(windows, entity) or windows_touching(windows, entity)
    )


def judging_window(windows: Sequence[range], breaks: Sequence[int], entity: WordEntity) -> int:
    """Of the windows that may judge an entity, that in which it lies farthest from a cut."""

    def margin(index: int) -> float:
        left = entity.words[0] - windows[index].start if index > 0 else float("inf")
        right = windows[index].stop - 1 - entity.words[-1] if index < len(windows) - 1 else float("inf")
        return min(left, right)

    return max(windows_judging(windows, breaks, entity), key=margin)
