"""Words that a term list uses for each other, as when one code has both "renal tumor" and "renal neoplasm"."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import permutations

from .wording import is_qualifier

LEAST_CODES = 20  # that show a pair of words. Fewer also show opposites, such as central and peripheral
MOST_WORDS = 6  # of a term or a mention in which one is swapped
MOST_ALIKE = 12  # more words in one place are a list of cases, and no synonyms


class Synonyms:
    def __init__(self, terms: Iterable[tuple[str, str]]) -> None:
        """Each term is its sorted words and its code."""
        by_code = defaultdict(list)
        for words, code in terms:
            by_code[code].append(words)
        counts = Counter(pair for synonyms in by_code.values() if synonyms[1:] for pair in _swaps(synonyms))
        self._others = defaultdict(list)
        for (word, other), count in counts.items():
            if count >= LEAST_CODES:
                self._others[word].append((other, count))

    def variants(self, words: str) -> Iterator[tuple[str, int]]:
        """The words with one of them swapped, and how many codes show that swap."""
        for word, rest in _without_each(words):
            yield from ((" ".join(sorted([*rest, other])), count) for other, count in self._others.get(word, ()))


def _without_each(words: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    if 1 < len(parts := words.split()) <= MOST_WORDS:
        yield from ((word, (*parts[:at], *parts[at + 1 :])) for at, word in enumerate(parts))


def _swaps(terms: Iterable[str]) -> set[tuple[str, ...]]:
    places = defaultdict(set)
    for words in terms:
        for word, rest in _without_each(words):
            places[rest].add(word)
    alike = (words for words in places.values() if 1 < len(words) <= MOST_ALIKE)
    return {pair for words in alike for pair in permutations([word for word in words if not is_qualifier(word)], 2)}
