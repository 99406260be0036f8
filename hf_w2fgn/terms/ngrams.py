"""How alike a mention and a list's terms are spelled, by character n-grams that are weighted by their rarity."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, vstack
from sklearn.feature_extraction.text import HashingVectorizer

from .wording import SYLLABLES

TERM_WEIGHT = 0.6
LEAST_SHARE = 0.25  # of a term's n-grams, for it to be a candidate


def ngrams(words: str) -> list[str]:
    """Three letters at a time within each word. In Chinese, Japanese and Korean, one and two characters."""
    found = []
    for word in words.split():
        if not word.isascii() and SYLLABLES.match(word):
            found += [*word, *(word[at : at + 2] for at in range(len(word) - 1))]
        else:
            word = f" {word} "
            found += [word[at : at + 3] for at in range(len(word) - 2)]
    return found


class NgramIndex:
    """A term's score is a weighted geometric mean of two shares, in which an n-gram counts as its squared IDF:

    - the share of the term that the mention has;
    - the share of the mention that the term has. What only another term of the same concept has counts half.

    So "prostate carcinoma" fits "prostate cancer" better if that concept also has the term "prostatic carcinoma".
    """

    def __init__(self, terms: Sequence[str], concepts: np.ndarray) -> None:
        # Hashing keeps no vocabulary, so an n-gram that no term has still counts against a mention.
        self._hashing = HashingVectorizer(analyzer=ngrams, binary=True, norm=None, dtype=np.float32)
        found = self._hashing.transform(terms)
        counts = np.bincount(found.indices, minlength=found.shape[1])
        self._weights = ((1 + np.log((1 + len(terms)) / (1 + counts))) ** 2).astype(np.float32)
        members = csr_array((np.ones(len(terms), np.float32), (concepts, np.arange(len(terms), dtype=np.int32))))
        self._concepts, self._sizes = concepts + len(terms), found @ self._weights
        self._least = LEAST_SHARE * self._sizes
        held = vstack([found, members @ found], format="csr")
        held.data = self._weights[held.indices]
        self._postings = held.T.tocsr()  # [n-grams, terms and then concepts]

    def search(self, mentions: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each mention, the numbers of the terms that resemble it, and their scores."""
        if not mentions:
            return
        found = self._hashing.transform(mentions)
        for held in (found.indices[start:end] for start, end in pairwise(found.indptr)):
            shared = np.ones(len(held), np.float32) @ self._postings[held]
            terms = np.flatnonzero(shared[: len(self._least)] > self._least)
            of_term = shared[terms] / self._sizes[terms]
            of_mention = (shared[terms] + shared[self._concepts[terms]]) / (2 * self._weights[held].sum())
            yield terms, of_term**TERM_WEIGHT * of_mention ** (1 - TERM_WEIGHT)
