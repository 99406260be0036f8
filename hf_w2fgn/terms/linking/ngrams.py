"""How alike a mention and a list's terms are spelled, by character n-grams that are weighted by their rarity."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from sklearn.feature_extraction import FeatureHasher

from .wording import SYLLABLE

TERM_WEIGHT = 0.6
LEAST_SHARE = 0.2  # of a term's n-grams, for it to be a candidate

Words = Sequence[str]


def ngrams(words: Words) -> set[str]:
    """Three letters at a time within each word. In Chinese, Japanese and Korean, one and two characters."""
    found = {gram for word in words for gram in _of_word(word)}
    return found | {
        first + second
        for first, second in pairwise(words)
        if first in found and second in found and len(first + second) == 2
    }


@lru_cache(100_000)
def _of_word(word: str) -> list[str]:
    return [word] if SYLLABLE.match(word) else [f" {word} "[at : at + 3] for at in range(len(word))]


class NgramIndex:
    """An n-gram counts as its squared IDF."""

    def __init__(self, terms: Sequence[Words]) -> None:
        # Hashing keeps no vocabulary, so an n-gram that no term has still counts against a mention.
        self._hasher = FeatureHasher(input_type="string", alternate_sign=False, dtype=np.float32)
        found = self._hasher.transform(map(ngrams, terms))
        counts = np.bincount(found.indices, minlength=found.shape[1])
        self._weights = ((1 + np.log((1 + len(terms)) / (1 + counts))) ** 2).astype(np.float32)
        found.data = self._weights[found.indices]
        self._sizes = np.asarray(found.sum(1)).ravel()
        self._least = LEAST_SHARE * self._sizes
        self._postings = found.T.tocsr()  # [n-grams, terms]

    def search(self, mentions: Sequence[Words]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each mention, the terms that resemble it: their numbers, the share of each that the mention has, and the
        share of the mention that each has.
        """
        if not mentions:
            return
        found = self._hasher.transform(map(ngrams, mentions))
        for held in (found.indices[start:end] for start, end in pairwise(found.indptr)):
            shared = np.ones(len(held), np.float32) @ self._postings[held]
            terms = np.flatnonzero(shared > self._least)
            yield terms, shared[terms] / self._sizes[terms], shared[terms] / self._weights[held].sum()
