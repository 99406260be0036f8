"""What speaks for and against each candidate of a mention: what it shares, drops and adds, and how its rivals do."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice, product, takewhile
from operator import eq
from typing import NamedTuple

import numpy as np

from .catalogue import Candidate, Catalogue, Entry, Question, wording_of
from .variation import PROOF, Variation, lacking
from .wording import MODIFIERS

CANDIDATES, WITH_ENCODER = (10, 0.7), (30, 0.0)  # how many, and the least likeness as a share of the best
SAMPLE = 256  # terms, that show the encoder what is usual in this list
MOST_PAIRED = 4  # dropped words, and added ones, that are tried as swaps
MOST_SUPPORT = 1000  # where no word needs any
MODIFIER_WEIGHT = 0.2  # of a word such as "severe", against others that are as rare


class Facts(NamedTuple):
    """About one candidate. A share is of words, each weighted by its rarity. To explain a word is to have it, but for
    a typing error or a swap that the list proves.
    """

    likeness: float
    cosine: float
    mention_explained: float
    term_explained: float
    mention_in_concept: float
    uses: float
    name_shared: float
    support_of_drops: int  # how many other codes do without the word, or swap it likewise. Of the worst word
    support_of_additions: int
    nearest_spelling: float  # between a dropped word and an added one
    votes: int
    is_in_order: bool
    is_unbroken: bool
    ngrams_of_term: float
    ngrams_of_mention: float
    mention_shared: float
    term_shared: float
    rarest_dropped: float
    rarest_added: float
    need_of_additions: float  # the share of the code's entries that have an added word
    mention_words: int
    term_words: int
    entries: int
    has_first_word: bool
    has_last_word: bool


COMPARED = Facts._fields.index("support_of_drops")  # the facts before it are also set against the best rival's
_FAVOURING = Facts._fields.index("ngrams_of_term")  # and those before this can only speak for a candidate
DIRECTIONS = [*(int(at < _FAVOURING) for at in range(len(Facts._fields))), *[1] * COMPARED, 0, 0, 0]  # of `features`


class Differences(NamedTuple):
    """Between the words that only a mention has, and those that only a term has."""

    explained: set[str]
    near: set[str]  # the mention's, that are spelled much as one of the term's
    nearest_spelling: float
    support_of_drops: int
    support_of_additions: int


class Case(NamedTuple):
    """A question's candidates."""

    codes: list[str]
    facts: list[Facts]
    covers: list[int]  # a bit for each word of the mention that the candidate has


class Rarity(dict[str, float]):
    """Of each word, up to 1 for one that the list lacks."""

    def __missing__(self, word: str) -> float:
        return 1.0

    def total(self, words: Iterable[str]) -> float:
        return math.fsum(map(self.__getitem__, words))  # exact, so a set's order cannot change it


class Evidence:
    def __init__(self, catalogue: Catalogue, encoder: str | os.PathLike[str] | None = None) -> None:
        self._catalogue, self._variation, self.encoder = catalogue, Variation(catalogue.concepts), None
        codes = len(catalogue.concepts)
        rarity = {word: 1 - math.log(count) / math.log(codes + 1000) for word, count in catalogue.vocabulary.items()}
        self._rarity = Rarity(rarity | {word: MODIFIER_WEIGHT * rarity.get(word, 1) for word in MODIFIERS})
        self._holders: dict[str, dict[str, list[Entry]]] = {}  # by code and word
        if encoder is not None:
            from .reranking import Encoder

            self.encoder = Encoder(encoder, [text.lower() for text in catalogue.sample(SAMPLE)])

    def gather(self, questions: Sequence[Question]) -> list[Case]:
        found = list(self._catalogue.similar(questions, *WITH_ENCODER if self.encoder else CANDIDATES))
        cosines: Sequence[Iterable[float]] = [[0.0] * len(candidates) for candidates in found]
        if self.encoder and questions:
            terms = [[candidate.entry.text.lower() for candidate in candidates] for candidates in found]
            cosines = self.encoder.similarities([question.wording.text.lower() for question in questions], terms)
        return list(map(self._case, questions, found, cosines))

    def _case(self, question: Question, candidates: list[Candidate], cosines: Iterable[float]) -> Case:
        case = Case([], [], [])
        bits = {word: 1 << number % 62 for number, word in enumerate(dict.fromkeys(question.wording.words))}
        for candidate, cosine in zip(candidates, cosines, strict=True):
            differences = self._differences(question, candidate.entry)
            covered = wording_of(candidate.entry.text).bag | differences.explained | differences.near
            case.codes.append(candidate.entry.code)
            case.facts.append(self._facts(question, candidate, cosine, differences))
            case.covers.append(sum({bits[word] for word in covered & bits.keys()}))
        return case

    def _differences(self, question: Question, entry: Entry) -> Differences:
        mention, term, count = question.wording, wording_of(entry.text), self._variation.count
        excluded = (entry.code, *question.hidden.codes)
        drops = {word: count(word, "", excluded) for word in lacking(mention, term)}
        additions = {word: count(word, "", excluded) for word in lacking(term, mention)}
        explained, near, nearest = set[str](), set[str](), 0.0
        for ours, theirs in product(islice(drops, MOST_PAIRED), islice(additions, MOST_PAIRED)):
            support, nearness = count(ours, theirs, excluded), _nearness(ours, theirs)
            if support:
                drops[ours], additions[theirs] = max(drops[ours], support), max(additions[theirs], support)
            if support >= PROOF or (nearness > 0.5 and ours not in self._rarity and _is_mistyped(ours, theirs)):
                explained.update([ours, theirs], ours + theirs if mention.is_chinese else ())
            if nearness >= 0.5:
                near.add(ours)
            nearest = max(nearest, nearness)
        supports = (min(side.values(), default=MOST_SUPPORT) for side in (drops, additions))
        return Differences(explained, near, nearest, *supports)

    def _facts(self, question: Question, candidate: Candidate, cosine: float, differences: Differences) -> Facts:
        (_, mention, hidden), entry, rarity = question, candidate.entry, self._rarity
        term, name = wording_of(entry.text), wording_of(self._catalogue.names.get(entry.code, entry.text))
        explained, holders, weigh = differences.explained, self._holders_of(entry.code), rarity.total
        only_mention, only_term = mention.bag - term.bag, term.bag - mention.bag
        known = [word for word in only_mention if word in holders and any(map(hidden.leaves, holders[word]))]
        shared, dropped, added = weigh(mention.bag & term.bag), weigh(only_mention), weigh(only_term)
        entries = len(self._catalogue.concepts[entry.code])
        places = [number for number, word in enumerate(mention.words) if word in term.bag] or [0]
        remaining = iter(mention.words)
        return Facts(
            likeness=candidate.likeness,
            cosine=cosine,
            mention_explained=1 - (weigh(only_mention - explained) if explained else dropped) / (shared + dropped),
            term_explained=1 - (weigh(only_term - explained) if explained else added) / (shared + added),
            mention_in_concept=(shared + weigh(known)) / (shared + dropped),
            uses=math.log1p(self._catalogue.count_uses(entry.code, hidden)),
            name_shared=weigh(name.bag & mention.bag) / (weigh(name.bag) or 1),
            ngrams_of_term=candidate.of_term,
            ngrams_of_mention=candidate.of_mention,
            mention_shared=shared / (shared + dropped),
            term_shared=shared / (shared + added),
            rarest_dropped=max(map(rarity.__getitem__, only_mention), default=0),
            rarest_added=max(map(rarity.__getitem__, only_term), default=0),
            support_of_drops=differences.support_of_drops,
            support_of_additions=differences.support_of_additions,
            need_of_additions=max([len(holders[word]) for word in only_term], default=0) / entries,
            nearest_spelling=differences.nearest_spelling,
            mention_words=len(mention.words),
            term_words=len(term.words),
            entries=entries,
            votes=hidden.votes(entry),
            is_in_order=all(word in remaining for word in term.words if word in mention.bag),
            is_unbroken=places[-1] - places[0] < len(places),
            has_first_word=mention.words[0] in term.bag,
            has_last_word=mention.words[-1] in term.bag,
        )

    def _holders_of(self, code: str) -> dict[str, list[Entry]]:
        if (holders := self._holders.get(code)) is None:
            holders = defaultdict(list)
            for entry in self._catalogue.concepts[code]:
                for word in wording_of(entry.text).bag:
                    holders[word].append(entry)
            self._holders[code] = holders
        return holders


def features(cases: Sequence[Case]) -> np.ndarray:
    """[candidates of all cases, features]: the facts of each, and how it stands among its rivals."""
    sizes = np.array([len(case.codes) for case in cases])
    is_real = np.arange(sizes.max()) < sizes[:, None]
    facts, covers = np.zeros((*is_real.shape, len(Facts._fields)), np.float32), np.zeros(is_real.shape, np.int64)
    facts[is_real] = [fact for case in cases for fact in case.facts]
    covers[is_real] = [cover for case in cases for cover in case.covers]
    ours, theirs, others = covers[:, :, None], covers[:, None], ~np.eye(is_real.shape[1], dtype=bool)
    # A candidate for another part of the mention is no rival.
    rivals, betters = others & (ours & theirs != 0), others & (ours & theirs == ours)
    leads = [facts[..., at] - (facts[:, None, :, at] * rivals).max(2) for at in range(COMPARED)]
    fits = facts[:, None, :, Facts._fields.index("term_explained")]
    standing = [(fits * betters).max(2), (fits * (betters & (ours != theirs))).max(2), betters.sum(2)]
    return np.concatenate([facts, np.stack([*leads, *standing], 2, dtype=np.float32)], 2)[is_real]


def _common_start(word: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, word, other)))


def _nearness(word: str, other: str) -> float:
    """The share of the longer word that is their common start and end."""
    if word[0] != other[0] and word[-1] != other[-1]:
        return 0.0
    start, end = _common_start(word, other), _common_start(word[::-1], other[::-1])
    return min(start + end, len(word), len(other)) / max(len(word), len(other))


def _is_mistyped(word: str, other: str) -> bool:
    """A letter too many or too few, or two that changed places. Another letter can be another thing: dysphasia."""
    short, long = sorted((word, other), key=len)
    if len(short) < 5 or len(long) > len(short) + 1 or not (at := _common_start(short, long)):
        return False
    if len(long) > len(short):
        return long.isalpha() and long.isascii() and long[at + 1 :] == short[at:]
    return long.isalpha() and long[at : at + 2] == short[at : at + 2][::-1] and long[at + 2 :] == short[at + 2 :]
