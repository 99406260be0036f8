"""The best code for a mention: of the same words, of its parts, or of the most similar term."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .catalogue import Candidate, Catalogue, Entry, Mention
from .composites import readings
from .folding import fold
from .wording import normalise

EXACT, SAME_WORDS, MOST_SIMILAR, SYNONYM = 1.0, 0.99, 0.98, 0.95
TIED = 0.5  # the factor for a code that fits no better than another
CANDIDATES, RERANKED = 10, 30
ENCODER_WEIGHT = 0.7
SAMPLE = 256
SHORT = 4  # characters. In a term that has no more, capitals tell ALL from All


class Link(NamedTuple):
    code: str
    score: float


class Chooser:
    def __init__(self, catalogue: Catalogue, encoder: str | os.PathLike[str] | None = None) -> None:
        self._catalogue, self._encoder = catalogue, None
        if encoder is not None:
            from .reranking import Encoder

            self._encoder = Encoder(encoder, [text.lower() for text in catalogue.sample(SAMPLE)])

    def choose(self, mentions: Sequence[Mention]) -> dict[Mention, Link | None]:
        links = {
            mention: self._look_up(mention) or self._look_up_parts(mention) or self._look_up_synonyms(mention)
            for mention in mentions
        }
        others = [mention for mention, link in links.items() if link is None]
        candidates = list(self._catalogue.similar(others, RERANKED if self._encoder else CANDIDATES))
        if self._encoder and others:
            terms = [[candidate.entry.text.lower() for candidate in found] for found in candidates]
            cosines = self._encoder.similarities([mention.text.lower() for mention in others], terms)
            candidates = [list(map(_blend, *pair)) for pair in zip(candidates, cosines, strict=True)]
        return links | dict(zip(others, map(self._most_similar, candidates), strict=True))

    def _look_up(self, mention: Mention) -> Link | None:
        if not (entries := self._catalogue.same_words(mention)):
            return None
        words, folded, votes = normalise(mention.text), fold(mention.text), Counter[str]()
        entries = [entry for entry in entries if normalise(entry.text) == words] or entries
        for entry in entries:
            votes[entry.code] += entry.votes

        def rank(entry: Entry) -> tuple[int, ...]:
            text, name = fold(entry.text), fold(self._catalogue.name_of(entry.code) or "")
            has_case = len(text) <= SHORT and entry.text.isupper() == mention.text.isupper()
            return votes[entry.code], text == folded, has_case, self._catalogue.uses[entry.code], text == name

        entry, factor = _best(entries, rank)
        return Link(entry.code, factor * (EXACT if fold(entry.text) == folded else SAME_WORDS))

    def _look_up_parts(self, mention: Mention) -> Link | None:
        for parts in readings(mention.text):
            named = [Mention(mention.type, part) for part in parts]
            if all(map(self._catalogue.same_words, named)):
                links = list(filter(None, map(self._look_up, named)))
                codes = dict.fromkeys(code for link in links for code in link.code.split("|"))
                return Link("|".join(codes), min(MOST_SIMILAR, *(link.score for link in links)))
        return None

    def _look_up_synonyms(self, mention: Mention) -> Link | None:
        evidence = self._catalogue.other_words(mention)
        return next((Link(code, SYNONYM) for code, count in evidence.items() if 2 * count > evidence.total()), None)

    def _most_similar(self, candidates: Sequence[Candidate]) -> Link | None:
        if not candidates:
            return None
        scores = {candidate.entry: round(candidate.likeness * candidate.factor, 4) for candidate in candidates}
        entry, factor = _best(list(scores), lambda entry: (scores[entry], self._catalogue.uses[entry.code]))
        return Link(entry.code, factor * min(scores[entry], MOST_SIMILAR))


def _best(entries: Sequence[Entry], rank: Callable[[Entry], Any]) -> tuple[Entry, float]:
    """The first of the best, and a factor that says whether another code is as good."""
    top = max(ranks := list(map(rank, entries)))
    best = [entry for entry, standing in zip(entries, ranks, strict=True) if standing == top]
    return best[0], TIED if any(entry.code != best[0].code for entry in best) else 1.0


def _blend(candidate: Candidate, cosine: float) -> Candidate:
    likeness = (1 - ENCODER_WEIGHT) * candidate.likeness + ENCODER_WEIGHT * max(float(cosine), 0)
    return candidate._replace(likeness=likeness)
