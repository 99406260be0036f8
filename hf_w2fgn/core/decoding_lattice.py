"""Inference in a linear-chain CRF over BMES tags.

Shapes: B batch, L words, T tags. Tag 0 is O, and the others are 1 + 4 * type + position. Most transitions are illegal.
Inside an entity each tag has two that may come before it. Only between entities can one type lead to another.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

OUTSIDE = 0
BEGIN, MIDDLE, END, SINGLE = range(4)

RANGE = 60.0  # a tag that scores further below a word's best counts as this far below, so that no sum underflows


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
        legal = legal_transitions(emissions.shape[-1])
        self._unbounded = emissions.astype(np.float64), np.where(legal, transitions.astype(np.float64), -np.inf)
        # The probabilities are those that training computes.
        self.emissions = np.maximum(self._unbounded[0] - emissions.max(-1, keepdims=True), -RANGE)
        self.transitions = np.where(legal, self._unbounded[1].clip(-RANGE, RANGE), -np.inf)
        self.last = np.array(lengths) - 1
        self.rows = np.arange(len(lengths))

        backwards = self.rows[:, None], (self.last[:, None] - np.arange(emissions.shape[1])) % emissions.shape[1]
        weights, steps = np.exp(self.emissions), np.exp(self.transitions)
        before, after = _sum_paths(np.stack([weights, weights[backwards]]), np.stack([steps, steps.T]))
        self.before = before + self.emissions
        total = np.logaddexp.reduce(self.before[self.rows, self.last] + self.transitions[:-1, -1], -1)
        self.after = after[backwards] - total[:, None, None]  # before + after is the log-probability of a word's tag

    def viterbi(self) -> np.ndarray:
        """The likeliest sequence of each row, [B, L]."""
        emissions, transitions = self._unbounded
        best = _best_paths(emissions, transitions) + emissions
        into = np.ascontiguousarray(transitions[:-1].T)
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
        """The row, first word, last word, type and log-probability of each entity at least as likely as `floor`.

        An entity grows word by word while its beginning is that likely, so at most 1 / floor are alive at a word.
        """
        least = np.log(floor)
        real = np.arange(self.before.shape[1]) <= self.last[:, None]
        opening = legal_transitions(self.before.shape[-1])[-1, :-1] & (np.arange(self.before.shape[-1]) != OUTSIDE)
        rows, firsts, tags = np.nonzero((self.before + self.after >= least) & opening & real[..., None])
        words, scores = firsts, self.before[rows, firsts, tags]
        ended = [[rows[:0]] * 4 + [scores[:0]]]
        while len(rows):
            kinds, positions = np.divmod(tags - 1, 4)
            log_probs = scores + self.after[rows, words, tags]
            likely, whole = log_probs >= least, positions >= END
            done, alive = (likely & whole).nonzero()[0], (likely & ~whole).nonzero()[0]
            ended.append([array[done] for array in (rows, firsts, words, kinds, log_probs)])
            following = (1 + 4 * kinds[alive, None] + (MIDDLE, END)).ravel()
            alive = alive.repeat(2)
            rows, firsts, words = rows[alive], firsts[alive], words[alive] + 1
            scores = scores[alive] + self.transitions[tags[alive], following] + self.emissions[rows, words, following]
            tags = following
        return zip(*(np.concatenate(parts).tolist() for parts in zip(*ended, strict=True)), strict=True)


def _sum_paths(weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """[2, B, L, T]: the log of the summed weights of the paths that reach a word's tag, without its own weight.

    Both directions run at once, on rescaled probabilities, so a word is one product of matrices.
    """
    columns, inner = np.ascontiguousarray(weights.transpose(2, 0, 1, 3)), steps[:, :-1, :-1]
    inner = np.concatenate([inner, inner.sum(-1, keepdims=True)], -1)  # the last column gives the scale
    reached = np.ones((*columns.shape[:-1], columns.shape[-1] + 1))
    reached[0, ..., :-1] = steps[:, -1:, :-1]
    shares, scales = reached[..., :-1], reached[..., -1:]
    for share, scale, column, following in zip(shares, scales, columns, reached[1:], strict=False):
        np.matmul(share / scale * column, inner, out=following)
    with np.errstate(divide="ignore"):  # no path starts inside an entity
        logs = np.log(reached)
    return (logs[..., :-1] + (logs[..., -1:].cumsum(0) - logs[..., -1:])).transpose(1, 2, 0, 3)


def _best_paths(emissions: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """[B, L, T]: the score of the best path that reaches a word's tag, without its emission."""
    tags = np.arange(emissions.shape[-1])
    begin, middle, end, single = (tags[1 + position :: 4] for position in range(4))
    closers, openers = np.r_[OUTSIDE, end, single], np.r_[OUTSIDE, begin, single]
    between = transitions[np.ix_(closers, openers)]
    spread = np.ptp(between, axis=0).max()
    inner, from_begin, from_middle = np.r_[middle, end], np.r_[begin, begin], np.r_[middle, middle]
    after_begin, after_middle = transitions[from_begin, inner, None], transitions[from_middle, inner, None]
    columns = np.ascontiguousarray(emissions.transpose(1, 2, 0))  # [L, T, B], so that a tag is one stretch of memory
    reached = np.empty_like(columns)
    reached[0] = transitions[-1, :-1, None]
    for word in range(1, len(columns)):
        scores = reached[word - 1] + columns[word - 1]
        closed = scores[closers]
        alive = (~(closed < closed.max(0) - spread)).any(1)  # no transition makes up for more than the spread
        reached[word, openers] = (closed[alive, None] + between[alive, :, None]).max(0)
        reached[word, inner] = np.maximum(scores[from_begin] + after_begin, scores[from_middle] + after_middle)
    return reached.transpose(2, 0, 1)
