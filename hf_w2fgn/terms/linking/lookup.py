"""The code of a mention that has the same words as a term or an example, and how often such a code is right."""

from collections import Counter
from typing import NamedTuple

from ..folding import fold
from ..hierarchy import most_specific
from .catalogue import NOTHING, Catalogue, Entry, Hidden, Mention, wording_of
from .wording import Wording

EXACT, SAME_WORDS, TIED = 1.0, 0.99, 0.45
PRIOR = 10  # those figures count as so many examples
SHORT = 4  # characters. In a term that has no more, capitals tell ALL from All


class Link(NamedTuple):
    code: str  # a single one
    probability: float


class Kind(NamedTuple):
    """Of match."""

    prior: float
    votes: int  # none, one or more
    is_disputed: bool


class Lookup:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._tried, self._right = catalogue, Counter[Kind](), Counter[Kind]()
        for mention, hidden in catalogue.rehearsals():
            if found := self._find(mention, hidden):
                codes, kind = found
                self._tried[kind] += len(codes)
                self._right[kind] += sum(code in hidden.codes for code in codes)

    def __call__(self, mention: Mention) -> list[Link]:
        if not (found := self._find(mention, NOTHING)):
            return []
        codes, kind = found
        probability = (self._right[kind] + PRIOR * kind.prior) / (self._tried[kind] + PRIOR)
        return [Link(code, probability) for code in codes]

    def _find(self, mention: Mention, hidden: Hidden) -> tuple[list[str], Kind] | None:
        if not (entries := self._catalogue.same_words(mention, hidden)):
            return None
        words, folded, votes = Wording(mention.text).words, fold(mention.text), Counter[str]()
        entries = [entry for entry in entries if wording_of(entry.text).words == words] or entries
        for entry in entries:
            votes[entry.code] += len({*entry.documents} - {hidden.document})

        def rank(entry: Entry) -> tuple[int, ...]:
            text, name = fold(entry.text), fold(self._catalogue.name_of(entry.code) or "")
            has_case = len(text) <= SHORT and entry.text.isupper() == mention.text.isupper()
            uses = self._catalogue.count_uses(entry.code, hidden)
            return votes[entry.code], text == folded, has_case, uses, text == name

        top = max(ranks := list(map(rank, entries)))
        best = {entry.code: None for entry, standing in zip(entries, ranks, strict=True) if standing == top}
        code, *tied = most_specific(best)
        is_spelled = any(fold(entry.text) == folded for entry in entries)
        prior = TIED if tied else EXACT if is_spelled else SAME_WORDS
        return self._catalogue.parts(code), Kind(prior, min(votes[code], 2), votes.total() > votes[code])
