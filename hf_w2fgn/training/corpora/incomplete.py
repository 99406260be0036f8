"""Training on documents that lack some of their entities, as their `annotated_types` say.

A term list's labels are taught as they are, but only briefly: a model learns what the terms have in common before it
learns them by heart. What the list lacks then gets a low score, and how low depends on how much it lacks. So terms that
training never saw stand in for gold. They choose the threshold and the epoch, and measure no accuracy.
"""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.decoding_candidates import Candidates
from ...core.decoding_options import USUAL_THRESHOLD, Calibration, Decoding, logit
from ...core.documents import Document, types_in
from ...core.entities import Entity
from ...terms.folding import fold

HELD_OUT_TERMS = "held_out_terms"  # among a run's scores
HELD_OUT = 0.2  # of the different terms in the dev documents, training sees at least this share nowhere
MIN_MENTIONS = 10  # on fewer held-out mentions, nothing is chosen
PROBABILITIES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7)  # one of them becomes the threshold


def is_complete(document: Document, label: str) -> bool:
    return document.annotated_types is None or label in document.annotated_types


def is_listed(document: Document) -> bool:
    """Whether it is complete for no type, as after `w2fgn label --terms`."""
    return document.annotated_types == ()


def is_mostly_listed(documents: Sequence[Document]) -> bool:
    return 2 * sum(map(is_listed, documents)) > sum(document.annotated for document in documents)


def open_types(documents: Sequence[Document], types: Sequence[str]) -> list[list[bool]]:
    """For each document and type, whether its unmarked words may be of that type, so that they teach nothing of it.

    That needs enough other documents to teach what is not of the type: one, or as many as have a term list's labels.
    """
    complete = {name: sum(is_complete(document, name) for document in documents) for name in types_in(documents)}
    listed = sum(map(is_listed, documents))
    return [
        [
            not is_complete(document, name) and complete.get(name, math.inf) >= (listed if is_listed(document) else 1)
            for name in types
        ]
        for document in documents
    ]


def count_terms(documents: Sequence[Document]) -> Counter[str]:
    return Counter(fold(entity.word) for document in documents for entity in document.entities)


def hold_out_terms(train: Sequence[Document], dev: Sequence[Document]) -> list[Document]:
    """Unmark the rarest of the dev documents' terms in `train`. With a long list, it has none of them anyway.

    Few dev documents need more of their terms for enough mentions, but `train` then loses at most a like share.
    """
    counts, terms, held = count_terms(train), count_terms(dev), set[str]()
    mentions = lost = 0
    for term in sorted(terms, key=lambda term: (counts[term], term)):
        is_enough = mentions >= MIN_MENTIONS or lost >= int(HELD_OUT * len(counts))
        if is_enough and counts[term] and len(held) >= int(HELD_OUT * len(terms)):
            break
        held.add(term)
        mentions, lost = mentions + terms[term], lost + bool(counts[term])
    if mentions < MIN_MENTIONS:
        return list(train)
    kept = {(entity.label, fold(entity.word)) for document in train for entity in document.entities}
    taught = {label for label, term in kept if term not in held}  # a type keeps its only terms
    return [
        replace(document, entities=[e for e in document.entities if fold(e.word) not in held or e.label not in taught])
        if is_listed(document)
        else document
        for document in train
    ]


def has_held_out_terms(dev: Sequence[Document], known: Collection[str]) -> bool:
    """Whether it has enough mentions that are not `known` from training to choose anything on."""
    return sum(len(_held_out(document.entities, known)) for document in dev) >= MIN_MENTIONS


def _held_out(entities: Iterable[Entity], known: Collection[str]) -> set[Hashable]:
    return {entity.key for entity in entities if fold(entity.word) not in known}


def score_held_out(
    found: Sequence[Candidates], dev: Sequence[Document], known: Collection[str], decoding: Decoding
) -> dict[str, Any]:
    """Of the mentions that are not `known` from training: how many the list has, and the model, and both.

    The `score` is the geometric mean of precision and recall against the list. Right mentions that the list lacks
    lower it by one factor for any model, so it ranks models much as gold would (Lee and Liu 2003).
    """
    predicted = listed = common = 0
    for candidates, document in zip(found, dev, strict=True):
        marked, wanted = _held_out(candidates.entities(decoding), known), _held_out(document.entities, known)
        predicted += len(marked)
        listed += len(wanted)
        common += len(marked & wanted)
    scores = {"recall": common / max(listed, 1), "score": common / math.sqrt(predicted * listed or 1)}
    return scores | {"listed": listed, "unlisted": predicted - common}


def tune_on_held_out(
    found: Sequence[Candidates], dev: Sequence[Document], known: Collection[str], decoding: Decoding
) -> Decoding:
    """Shift the scores so that the best of `PROBABILITIES` becomes the usual threshold. Its neighbours count too."""
    decoding = decoding._replace(decoding_rule="threshold", threshold=USUAL_THRESHOLD)
    if not has_held_out_terms(dev, known):
        return decoding
    choices = [decoding._replace(calibration=Calibration(shift=-logit(least))) for least in PROBABILITIES]
    scores = [score_held_out(found, dev, known, choice)["score"] for choice in choices]
    steadied = np.convolve(np.pad(scores, 1, "edge"), [1, 2, 1], "valid")
    return choices[int(steadied.argmax())] if steadied.any() else decoding._replace(calibration=Calibration())


def measured(scores: Mapping[str, Any]) -> dict[str, Any]:
    """A run's scores against gold."""
    return {split: row for split, row in scores.items() if split != HELD_OUT_TERMS}
