"""Choosing the texts that are most worth annotating.

One pass over the pool keeps a shortlist. Then texts are taken from it in turn, each for the most that it adds for each
word read. What a text has to add is the mentions that a model is unsure of or, with no model, its common words.
"""

import heapq
import logging
import math
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import pairwise, tee
from typing import Any, NamedTuple

from ..core.documents import Document
from ..core.entities import Entity
from ..core.errors import InputError, check_count
from ..core.processing_call import Call
from ..core.tagger import Progress, Tagger
from ..core.text_words import split_words
from ..terms.folding import fold
from .near_duplicates import Wording, Wordings
from .task import read_given_texts

logger = logging.getLogger(__name__)

SHORTLIST, LEAST_SHORTLIST = 10, 2000  # texts, for each that is wanted and at least
UNLIKELY = 0.02  # a mention with a lower score adds too few errors to look for
OPENING = 10  # words. Opening a text costs an annotator as much as reading so many
REPEAT = 0.25  # what a mention or a word is still worth, each time that it comes again

Worth = Mapping[str, float]


class Candidate(NamedTuple):
    priority: float
    number: int  # minus its place in the pool, so that the first of two wins a tie
    document: Document
    wording: Wording
    worth: Worth
    cost: int


def select_texts(
    texts: Iterable[Any], count: int = 50, *, model: Any = None, exclude: Iterable[Any] = (), seed: int = 42
) -> list[dict[str, Any]]:
    """The `count` texts most worth annotating, the best first, as records with the model's suggestions.

    `texts` and `exclude` hold strings or records. `model` is a pipeline, or what `load_pipeline` takes.
    """
    for name, given in {"texts": texts, "exclude": exclude}.items():
        if isinstance(given, str | os.PathLike | Mapping):
            raise InputError(
                f"{name} must be an iterable of texts or records, such as a list or what load_corpus gives."
            )
    if isinstance(model, str | os.PathLike):
        from ..runtime.loading import load_pipeline

        model = load_pipeline(model)
    done = (document.text for document in read_given_texts(exclude))
    return [document.to_dict() for document in select(read_given_texts(texts), count, done, model, seed=seed)]


def select(
    pool: Iterable[Document],
    count: int,
    done: Iterable[str],
    tagger: Tagger | None = None,
    call: Call | None = None,
    *,
    seed: int,
    progress: Progress = lambda characters: None,
) -> list[Document]:
    """Without a `tagger`, a document keeps any entities that it has."""
    check_count("count", count)
    held, covered, tally = Wordings(), Counter[str](), Counter[str]()
    for words in map(_words, done):
        held.add(Wording(words))
        covered.update(_units(words) if tagger is None else ())

    def fresh() -> Iterator[tuple[Document, list[str], Wording]]:
        for document in pool:
            words = _words(document.text)
            tally["read"] += 1
            progress(len(document.text))
            if words and (wording := Wording(words)) not in held:
                yield document, words, wording

    size = max(SHORTLIST * count, LEAST_SHORTLIST)
    if tagger is None:
        chosen = _take(_by_commonness(_shortlist(_at_random(fresh(), seed), size, held)), count, covered)
    else:
        call = call or tagger.read_options()
        with warnings.catch_warnings(action="ignore"):  # of grids that are crowded at so low a threshold
            chosen = _take(_shortlist(_by_errors(fresh(), tagger, call), size, held), count, covered)
        found = tagger.tag([document.text for document in chosen], call)
        judged = tuple(tagger.processor.attributes or ())
        chosen = [
            replace(document, annotated_types=None, judged_attributes=judged).with_entities(new)
            for document, new in zip(chosen, found, strict=True)
        ]
    logger.info("Chose %d of %d texts.", len(chosen), tally["read"])
    if len(chosen) < count:
        logger.warning("That is fewer than %d, because the others are done, blank or nearly the same.", count)
    return chosen


def _words(text: str) -> list[str]:
    """Texts that differ only in their numbers, as filled-in forms do, have the same words."""
    folded = re.sub(r"\d+", "0", fold(text))
    return [folded[start:end] for start, end in split_words(folded, "mixed")]


def _units(words: Sequence[str]) -> set[str]:
    """Words, and each two neighbours that are single characters, as in Chinese."""
    pairs = (first + second for first, second in pairwise(words) if len(first) == len(second) == 1)
    return {unit for unit in (*words, *pairs) if unit.isalnum()}


def _at_random(texts: Iterable[tuple[Document, list[str], Wording]], seed: int) -> Iterator[Candidate]:
    for number, (document, words, wording) in enumerate(texts):
        priority = int.from_bytes(blake2b(" ".join([str(seed), *words]).encode(), digest_size=6).digest())
        yield Candidate(priority, -number, document, wording, dict.fromkeys(_units(words), 1.0), len(words) + OPENING)


def _by_commonness(sample: Sequence[Candidate]) -> list[Candidate]:
    counts = Counter(unit for candidate in sample for unit in candidate.worth)
    return [
        candidate._replace(worth={unit: math.log(counts[unit]) for unit in candidate.worth}) for candidate in sample
    ]


def _by_errors(texts: Iterable[tuple[Document, list[str], Wording]], tagger: Tagger, call: Call) -> Iterator[Candidate]:
    options: dict[str, Any] = {"decoding_rule": "threshold", "threshold": UNLIKELY, "allow_overlaps": True}
    wide, (ahead, behind) = call._replace(decoding=call.decoding._replace(nested_types=None, **options)), tee(texts)
    found = tagger.tag((document.text for document, *_ in ahead), wide)
    for number, (entities, (document, words, wording)) in enumerate(zip(found, behind, strict=True)):
        errors, seen = defaultdict[str, float](float), Counter[str]()
        for chance, mention in sorted(map(_chance_of_error, entities), reverse=True):
            errors[mention] += chance * REPEAT ** seen[mention]
            seen[mention] += 1
        cost = len(words) + OPENING
        yield Candidate(sum(errors.values()) / cost, -number, document, wording, errors, cost)


def _chance_of_error(entity: Entity) -> tuple[float, str]:
    """Whether it is given or left out, a mention with the score p is wrong with a chance of min(p, 1 - p) at best."""
    return min(score := entity.score or 0.0, 1 - score), fold(entity.word)


def _shortlist(candidates: Iterable[Candidate], size: int, held: Wordings) -> list[Candidate]:
    """Those of the highest priority, no two of them alike."""
    heap: list[Candidate] = []
    for candidate in candidates:
        if (len(heap) < size or candidate > heap[0]) and candidate.wording not in held:
            held.add(candidate.wording)
            heapq.heappush(heap, candidate)
            if len(heap) > size:
                held.remove(heapq.heappop(heap).wording)
    return sorted(heap, reverse=True)


def _take(shortlist: Sequence[Candidate], count: int, covered: Counter[str]) -> list[Document]:
    """Greedily. A text's gain only falls as others are taken, so only the leader's is brought up to date."""

    def loss(candidate: Candidate) -> float:
        return -math.fsum(worth * REPEAT ** covered[unit] for unit, worth in candidate.worth.items()) / candidate.cost

    heap, chosen = sorted((loss(candidate), index) for index, candidate in enumerate(shortlist)), list[Document]()
    while heap and len(chosen) < count:
        known, index = heapq.heappop(heap)
        if (now := loss(shortlist[index])) > known:
            heapq.heappush(heap, (now, index))
        else:
            chosen.append(shortlist[index].document)
            covered.update(shortlist[index].worth.keys())
    return chosen
