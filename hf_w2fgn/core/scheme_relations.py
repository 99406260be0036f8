"""Typed, directed relations, scored from the word vectors of a window that holds both entities.

The network gives each word three vectors, and a table of weights. So the pairs can be scored here, with no second pass,
once the entities are known. With s and o the means over the subject's and the object's words, a pair's logits are

    weights[kind] . relu(s + o + s * o + log(1 + sum of relu(b) over the words between) + weights[distance])

Shapes: L words, N entities, P pairs, R kinds of relation, H width.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .entities import IGNORE, Entity, Key, Relation, locate_entity
from .errors import InputError, are_strings
from .text_windows import windows_holding
from .text_words import Span

Relations = dict[str, list[list[str]]]  # for each kind, the types of subject and object that it joins
Held = list[tuple[Entity, tuple[int, ...]]]  # a window's entities, each with its words counted from the window's start

NEAREST = 32  # of the entities that fit a subject, only so many are tried, so the cost grows in step with the entities
GAPS = (0, 1, 2, 3, 5, 9, 17, 33)  # the words between two entities, at which each band of distance begins
DISTANCES = 1 + 2 * len(GAPS)  # the first rows of the weights: overlapping, then the object after, then before


def read_relations(relations: Any) -> Relations | None:
    if not relations:
        return None
    if not isinstance(relations, Mapping) or not all(
        isinstance(kind, str) and isinstance(pairs, list | tuple) and all(are_strings(p) and len(p) == 2 for p in pairs)
        for kind, pairs in relations.items()
    ):
        raise InputError(
            'relations must give the types that each kind joins, as {"dose": [["Drug", "Dose"]]} does, '
            f"not {relations!r:.200}."
        )
    return {kind: sorted(map(list, relations[kind])) for kind in sorted(relations)}


def learn_relations(entities: Iterable[Entity]) -> Relations | None:
    seen: dict[str, set[tuple[str, str]]] = {}
    for entity in entities:
        for relation in entity.relations:
            seen.setdefault(relation.type, set()).add((entity.label, relation.label))
    return read_relations({kind: list(pairs) for kind, pairs in seen.items()})


def hold_entities(entities: Iterable[Entity], words: Sequence[Span], windows: Sequence[range]) -> list[Held]:
    """For each window, the entities that lie whole in it."""
    held: list[Held] = [[] for _ in windows]
    for entity in entities:
        if (located := locate_entity(entity, words)[0]).words:
            for index in windows_holding(windows, located):
                held[index].append((entity, located.shifted(-windows[index].start).words))
    return held


def find_pairs(relations: Relations, length: int, held: Held) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[N, L] marks of each entity's words, [P, 5] pairs, and [P, R] marks of the kinds that fit each pair's types.

    A pair is its subject, its object, the first and the end of the words between them, and its distance.
    """
    words = np.zeros((len(held), length), np.float32)
    for index, (_, indices) in enumerate(held):
        words[index, list(indices)] = 1
    names = sorted({entity.label for entity, _ in held})
    table = [[[[a, b] in pairs for pairs in relations.values()] for b in names] for a in names]
    kinds = np.array(table, bool).reshape(len(names), len(names), len(relations))
    types, starts, ends = (
        np.array([(names.index(entity.label), indices[0], indices[-1] + 1) for entity, indices in held], np.int64)
        .reshape(-1, 3)
        .T
    )
    fit = (kinds.sum(-1) > 0)[types[:, None], types] & ~np.eye(len(held), dtype=bool)
    gaps = np.maximum.outer(starts, starts) - np.minimum.outer(ends, ends)
    ranks = np.where(fit, gaps, length).argsort(1, kind="stable").argsort(1)
    subjects, objects = np.nonzero(fit & (ranks < NEAREST))
    first, gaps = np.minimum(ends[subjects], ends[objects]), gaps[subjects, objects]
    distances = np.searchsorted(GAPS, gaps, "right") + len(GAPS) * ((starts[objects] < starts[subjects]) & (gaps >= 0))
    pairs = np.stack([subjects, objects, first, first + gaps.clip(min=0), distances], 1)
    return words, pairs, kinds[types[subjects], types[objects]]


def relation_features(relations: Relations, length: int, held: Held) -> dict[str, np.ndarray]:
    """What teaches a window's relations. A label is 1 or 0 for each kind that fits a pair."""
    words, pairs, fits = find_pairs(relations, length, held)
    given = [{(relation.type, (relation.spans, relation.label)) for relation in entity.relations} for entity, _ in held]
    labels = [
        [(kind, held[other][0].key) in given[subject] for kind in relations] for subject, other in pairs[:, :2].tolist()
    ]
    labels_of_fitting = np.where(fits, np.array(labels, np.int64).reshape(fits.shape), IGNORE)
    return {"relation_words": words, "relation_pairs": pairs, "relation_targets": labels_of_fitting}


class PairScorer(NamedTuple):
    """What the network gave for one window: [L, 3H] `states` and [DISTANCES + R, H] `weights`."""

    relations: Relations
    states: np.ndarray
    weights: np.ndarray

    def logits(self, words: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        subjects, objects, between = np.split(self.states.astype(np.float32), 3, -1)
        means, sums = words / words.sum(1, keepdims=True), np.zeros((len(between) + 1, between.shape[1]), np.float32)
        between.clip(min=0).cumsum(0, out=sums[1:])
        subject, object_, first, end, distance = pairs.T
        s, o = (means @ subjects)[subject], (means @ objects)[object_]
        hidden = s + o + s * o + np.log1p(sums[end] - sums[first]) + self.weights[distance]
        return hidden.clip(min=0) @ self.weights[DISTANCES:].T

    def find(self, held: Held, threshold: float) -> Iterable[tuple[Entity, Relation]]:
        """Each relation with its subject. It is right only if both entities are, so their scores count in its own."""
        words, pairs, fits = find_pairs(self.relations, len(self.states), held)
        sure = np.array([1.0 if entity.score is None else entity.score for entity, _ in held])
        scores = (1 + np.tanh(self.logits(words, pairs) / 2)) / 2 * sure[pairs[:, :2]].prod(1, keepdims=True)
        kinds = list(self.relations)
        for pair, kind in np.argwhere(fits & (scores >= threshold)).tolist():
            subject, other = (held[index][0] for index in pairs[pair, :2])
            yield subject, Relation(kinds[kind], other.label, other.word, other.spans, float(scores[pair, kind]))


def with_relations(
    entities: Sequence[Entity], held: Sequence[Held], scorers: Sequence[PairScorer | None], threshold: float
) -> list[Entity]:
    """Where several windows hold a pair, its best score counts."""
    found: dict[Key, dict[Any, Relation]] = {}
    scored = (
        pair
        for in_window, scorer in zip(held, scorers, strict=True)
        if scorer and in_window[1:]
        for pair in scorer.find(in_window, threshold)
    )
    for subject, relation in sorted(scored, key=lambda pair: pair[1].score or 0):
        found.setdefault(subject.key, {})[relation.spans, relation.label, relation.type] = relation
    return [
        replace(entity, relations=tuple(relations[key] for key in sorted(relations)))
        if (relations := found.get(entity.key))
        else entity
        for entity in entities
    ]
