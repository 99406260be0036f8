"""The probability that a candidate is right, learned from the list's own synonyms and from people's examples."""

import logging
import random
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from .catalogue import Catalogue, Hidden, Question, wording_of
from .evidence import DIRECTIONS, Case, Evidence, Facts, features
from .wording import Wording

logger = logging.getLogger(__name__)

MOST_SYNONYMS, MOST_EXAMPLES = 3000, 6000  # that are learned from
LEAST_RIGHT = 200  # right candidates among them. With fewer, a fixed rule judges
SYNONYM_WEIGHT = 0.3  # against an example, which is more like a real mention
CONCEPT_OUT = 0.1  # the weight of each lesson when its concept is taken out of the list
SUREST = 0.98  # what is not the same words is never certain


class Lesson(NamedTuple):
    case: Case
    are_right: list[bool]
    is_example: bool
    weight: float


class Scorer:
    """Boosted trees, or a fixed rule where there is too little to learn from."""

    def __init__(self, catalogue: Catalogue, evidence: Evidence) -> None:
        questions = [*_examples(catalogue), *_synonyms(catalogue)]
        cases = evidence.gather(questions if len(questions) >= LEAST_RIGHT else [])
        lessons = [lesson for pair in zip(questions, cases, strict=False) for lesson in _lessons(*pair)]
        self._trees = _fit(lessons) if sum(any(lesson.are_right) for lesson in lessons) >= LEAST_RIGHT else None
        if self._trees is None and evidence.encoder:
            logger.warning("With so few synonyms and examples, the encoder only orders the codes that score under 0.5.")

    def judge(self, questions: Sequence[Question], cases: Sequence[Case]) -> list[list[float]]:
        """The probability of each candidate."""
        if self._trees is None or not any(case.codes for case in cases):
            return [
                [_by_rule(facts, asked.wording) for facts in case.facts]
                for asked, case in zip(questions, cases, strict=True)
            ]
        inputs = np.pad(features(cases), ((0, 0), (0, 1)), constant_values=1)  # a mention is like an example
        found = iter(self._trees.predict_proba(inputs)[:, 1].clip(max=SUREST).tolist())
        return [[next(found) for _ in case.codes] for case in cases]


def _lessons(question: Question, case: Case) -> list[Lesson]:
    """The candidates as they are, and as they would be if the list lacked the concept."""
    are_right = [code in question.hidden.codes for code in case.codes]
    kept, is_example = [not is_right for is_right in are_right], question.hidden.document is not None
    without = Case(
        list(compress(case.codes, kept)), list(compress(case.facts, kept)), list(compress(case.covers, kept))
    )
    weight = 1 if is_example else SYNONYM_WEIGHT
    return [
        Lesson(case, are_right, is_example, weight),
        Lesson(without, [False] * sum(kept), is_example, CONCEPT_OUT * weight),
    ]


def _fit(lessons: Sequence[Lesson]) -> HistGradientBoostingClassifier:
    rows = [(is_right, lesson.is_example, lesson.weight) for lesson in lessons for is_right in lesson.are_right]
    are_right, are_examples, weights = np.array(rows, np.float32).T
    inputs = np.column_stack([features([lesson.case for lesson in lessons]), are_examples])
    trees = HistGradientBoostingClassifier(
        max_leaf_nodes=16,
        min_samples_leaf=50,
        l2_regularization=5,
        max_bins=63,
        monotonic_cst=[*DIRECTIONS, 0],
        early_stopping=False,
        random_state=0,
    )
    return trees.fit(inputs, are_right, weights)


def _by_rule(facts: Facts, mention: Wording) -> float:
    """Over a half only if the term says nothing that the mention does not, and has over two thirds of its words.

    An encoder only orders the others, since nothing here shows how far it can be trusted.
    """
    fit = 0.9 * facts.mention_explained**1.5
    if facts.term_explained == 1 and fit > 0.5 and (facts.is_in_order or not mention.is_chinese):
        return fit
    return (fit * facts.term_explained + 0.9 * max(facts.cosine, 0)) / (4 if facts.cosine else 2)


def _examples(catalogue: Catalogue) -> Iterator[Question]:
    asked = [
        (mention, hidden) for mention, hidden in catalogue.rehearsals() if not catalogue.same_words(mention, hidden)
    ]
    for mention, hidden in random.Random(0).sample(asked, min(len(asked), MOST_EXAMPLES)):
        yield Question(mention.type, Wording(mention.text), hidden)


def _synonyms(catalogue: Catalogue) -> Iterator[Question]:
    """Terms of codes that have others, each as if the list lacked it. What a term has in brackets is no other term."""
    listed = ([entry for entry in entries if not entry.documents] for entries in catalogue.concepts.values())
    asked = [entry for entries in listed if entries[1:] and "[" not in entries[0].text for entry in entries]
    for entry in random.Random(0).sample(asked, min(len(asked), MOST_SYNONYMS)):
        yield Question(entry.type, wording := wording_of(entry.text), Hidden(key=wording.key, codes=(entry.code,)))
