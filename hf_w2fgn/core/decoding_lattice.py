"""Inference in a linear-chain CRF over BMES tags.

Shapes: B batch, L words, T tags. Tag 0 is O, and the others are 1 + 4 * type + position. Most transitions are illegal.
Inside an entity each tag has two that may come before it. Only between entities can one type lead to another.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

OUTSIDE = 0
BEGIN, MIDDLE, END, SINGLE = range(4)

Step = Callable[[np.ndarray], np.ndarray]


@cache
def legal_transitions(tags: int) -> np.ndarray:
    """[T + 1, T + 1]: whether tag j may follow tag i. The last index is the sentence's edge, which acts as O does."""
    kind, position = np.divmod(np.arange(tags + 1) - 1, 4)
    position[[OUTSIDE, -1]] = SINGLE
    unfinished, continuing = np.isin(position, [BEGIN, MIDDLE]), np.isin(position, [MIDDLE, END])
    return np.where(unfinished[:, None], continuing & (kind[:, None] == kind), ~continuing)


class Lattice:
    """One batch, in float64. What the methods give at padding has no meaning."""

    def __init__(self, emissions: np.ndarray, transitions: np.ndarray, lengths: Sequence[int]) -> None:
        self.emissions = emissions.astype(np.float64)
        self.transitions = np.where(legal_transitions(emissions.shape[-1]), transitions.astype(np.float64), -np.inf)
        self.last = np.array(lengths) - 1
        self.rows = np.arange(len(lengths))

        # Read backwards, a sentence is a lattice of the same kind with B and E swapped.
        swapped = np.arange(len(transitions))
        swapped[1 + BEGIN : -1 : 4] += END - BEGIN
        swapped[1 + END : -1 : 4] -= END - BEGIN
        places = self.rows[:, None], (self.last[:, None] - np.arange(emissions.shape[1])) % emissions.shape[1]
        backwards = self.emissions[places][..., swapped[:-1]], self.transitions.T[np.ix_(swapped, swapped)]
        self.before = _sweep(self.emissions, self.transitions, np.logaddexp, _sum_step) + self.emissions
        after = _sweep(*backwards, np.logaddexp, _sum_step)[places][..., swapped[:-1]]
        total = np.logaddexp.reduce(self.before[self.rows, self.last] + self.transitions[:-1, -1], -1)
        self.after = after - total[:, None, None]  # before + after is the log-probability of a word's tag

    def viterbi(self) -> np.ndarray:
        """The likeliest sequence of each row, [B, L]."""
        best = _sweep(self.emissions, self.transitions, np.maximum, _max_step) + self.emissions
        into = np.ascontiguousarray(self.transitions[:-1].T)
        path, following = np.empty(best.shape[:2], np.int64), np.full(len(best), -1)
        for word in reversed(range(best.shape[1])):
            following = np.where(word >= self.last, -1, following)
            following = path[:, word] = (best[:, word] + into[following]).argmax(-1)
        return path

    def stretch_scores(self, path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two [B, L] terms such that log P(words i to j have the tags of a legal `path`) = opening[i] + closing[j]."""
        before, after, steps = (
            np.take_along_axis(scores, path[..., None], 2)[..., 0]
            for scores in (self.before, self.after, self.emissions)
        )
        steps[:, 1:] += self.transitions[path[:, :-1], path[:, 1:]]
        so_far = steps.cumsum(1)
        return before - so_far, after + so_far

    def spans(self, floor: float) -> Iterator[tuple[int, int, int, int, float]]:
        """Yield the row, first word, last word, type and log-probability of each entity at least as likely as `floor`.

        An entity grows word by word while its beginning is that likely, so at most 1 / floor are alive at a word.
        """
        least = np.log(floor)
        opening = np.isin((np.arange(self.before.shape[-1]) - 1) % 4, [BEGIN, SINGLE])
        opening[OUTSIDE] = False
        real = np.arange(self.before.shape[1]) <= self.last[:, None]
        rows, firsts, tags = np.nonzero((self.before + self.after >= least) & opening & real[..., None])
        words, scores = firsts, self.before[rows, firsts, tags]
        while len(rows):
            kinds, positions = np.divmod(tags - 1, 4)
            log_probs = scores + self.after[rows, words, tags]
            likely, whole = log_probs >= least, positions >= END
            yield from zip(
                *(array[likely & whole].tolist() for array in (rows, firsts, words, kinds, log_probs)), strict=True
            )
            alive = np.flatnonzero(likely & ~whole).repeat(2)
            following = 1 + 4 * kinds[alive] + np.resize([MIDDLE, END], len(alive))
            rows, firsts, words = rows[alive], firsts[alive], words[alive] + 1
            scores = scores[alive] + self.transitions[tags[alive], following] + self.emissions[rows, words, following]
            tags = following


def _sweep(
    emissions: np.ndarray, transitions: np.ndarray, add: np.ufunc, between: Callable[[np.ndarray], Step]
) -> np.ndarray:
    """[B, L, T]: the scores of all the paths that reach a word's tag, without its emission, joined by `add`."""
    tags = np.arange(emissions.shape[-1])
    begin, middle, end, single = (tags[1 + position :: 4] for position in range(4))
    closers, openers = np.r_[OUTSIDE, end, single], np.r_[OUTSIDE, begin, single]
    step = between(transitions[np.ix_(closers, openers)])
    inner, from_begin, from_middle = np.r_[middle, end], np.r_[begin, begin], np.r_[middle, middle]
    after_begin, after_middle = transitions[from_begin, inner], transitions[from_middle, inner]
    columns = np.ascontiguousarray(emissions.transpose(1, 2, 0))  # [L, T, B], so that a tag is one stretch of memory
    reached = np.empty_like(columns)
    reached[0] = transitions[-1, :-1, None]
    for word in range(1, len(columns)):
        scores = reached[word - 1] + columns[word - 1]
        reached[word, openers] = step(scores[closers])
        reached[word, inner] = add(
            scores[from_begin] + after_begin[:, None], scores[from_middle] + after_middle[:, None]
        )
    return reached.transpose(2, 0, 1)


def _sum_step(transitions: np.ndarray) -> Step:
    """A log-sum over the tags before, as one product of matrices."""
    tops = transitions.max(0)[:, None]
    weights = np.exp((transitions.T - tops).clip(min=-600))

    def step(scores: np.ndarray) -> np.ndarray:
        best = scores.max(0)
        return np.log(weights @ np.exp(scores - best)) + (best + tops)

    return step


def _max_step(transitions: np.ndarray) -> Step:
    """A maximum over the tags before. One that trails the best by more than any transition makes up cannot win."""
    spread = np.ptp(transitions, axis=0).max()

    def step(scores: np.ndarray) -> np.ndarray:
        alive = (~(scores < scores.max(0) - spread)).any(1)
        return (scores[alive, None] + transitions[alive, :, None]).max(0)

    return step
