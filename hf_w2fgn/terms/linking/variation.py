"""How a list words one thing in two ways: which words it can leave out, and which it swaps for which."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby, pairwise, product

from .catalogue import Entry, wording_of
from .wording import Wording

MOST_SWAPPED = 2  # words on each side, for two terms to show a swap
PROOF = 5  # so many codes prove a swap. So does one that has the two words as whole terms
MOST_TERMS = 100_000  # that are compared


def lacking(wording: Wording, other: Wording) -> list[str]:
    """The words that the `other` lacks. Chinese characters that stand together make one."""
    if not wording.is_chinese:
        return [word for word in wording.words if word not in other.bag]
    return ["".join(run) for is_shared, run in groupby(wording.words, other.bag.__contains__) if not is_shared]


class Variation:
    """Each term is compared with its code's first term, and with the term before it."""

    def __init__(self, concepts: Mapping[str, Sequence[Entry]]) -> None:
        self._codes: dict[tuple[str, str], set[str]] = defaultdict(set)  # that show a swap, or one for nothing
        self._synonyms: dict[tuple[str, str], str] = {}  # words that are each a whole term of one code
        budget = MOST_TERMS
        for code, entries in sorted(concepts.items(), key=lambda item: not item[1][-1].documents):
            if (budget := budget - len(entries) + 1) < 0:
                break
            first, *others = (wording_of(entry.text) for entry in entries)
            for one, other in [*product([first], others), *pairwise(others)]:
                ours, theirs = lacking(one, other), lacking(other, one)
                if max(len(ours), len(theirs)) <= MOST_SWAPPED:
                    for word, swapped in product(ours or [""], theirs or [""]):
                        self._codes[pair := (min(word, swapped), max(word, swapped))].add(code)
                        if one.bag.isdisjoint(other.bag) and len(ours) == len(theirs) == 1:
                            self._synonyms[pair] = code

    def count(self, word: str, swapped: str, excluded: Collection[str]) -> int:
        """How many codes show that swap, besides the `excluded`."""
        if not (codes := self._codes.get(pair := (word, swapped) if word < swapped else (swapped, word))):
            return 0
        count = len(codes) - len(codes.intersection(excluded))
        return max(count, PROOF) if pair in self._synonyms and self._synonyms[pair] not in excluded else count
