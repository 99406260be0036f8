"""FGN's scheme: entities as one BMES tag for each word, and back."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from .entities import IGNORE, WordEntity

OUTSIDE = 0
BEGIN, MIDDLE, END, SINGLE = range(4)  # tag 1 + 4 * type + position


@cache
def legal_transitions(tags: int) -> np.ndarray:
    """[T + 1, T + 1]: whether tag j may follow tag i. The last index is the sentence's edge, which acts as O does."""
    kind, position = np.divmod(np.arange(tags + 1) - 1, 4)
    position[[OUTSIDE, -1]] = SINGLE
    unfinished, continuing = np.isin(position, [BEGIN, MIDDLE]), np.isin(position, [MIDDLE, END])
    return np.where(unfinished[:, None], continuing & (kind[:, None] == kind), ~continuing)


class TagScheme:
    """An entity of one word is S; a longer one is B, any number of M, and E. Other words are O."""

    limit = (
        "have a gap or overlap another, which a CRF cannot hold: it is taught the entities with no gap, longest "
        "first, then leftmost. W2NER (--architecture w2ner) can learn nested and discontinuous entities"
    )

    def __init__(self, entity_types: Sequence[str]) -> None:
        self.entity_types = list(entity_types)
        self.labels = ["O", *(f"{position}-{name}" for name in entity_types for position in "BMES")]
        self._first_tags = {name: 1 + 4 * index for index, name in enumerate(entity_types)}

    def partition(self, entities: Iterable[WordEntity]) -> tuple[list[WordEntity], list[WordEntity]]:
        """Split entities into those that the tags hold and those that they lose. Last, the type breaks a tie."""
        taken: set[int] = set()
        held: list[WordEntity] = []
        lost: list[WordEntity] = []
        for entity in sorted(entities, key=lambda entity: (-len(entity.words), entity.words, entity.label)):
            if entity.extent == len(entity.words) and taken.isdisjoint(entity.words):
                taken.update(entity.words)
                held.append(entity)
            else:
                lost.append(entity)
        return held, lost

    def encode(self, length: int, entities: Iterable[WordEntity], masked: Iterable[WordEntity] = ()) -> np.ndarray:
        """Return the [L] tags. A `masked` entity's words are ignored, unless another sets them."""
        tags = np.full(length, OUTSIDE, dtype=np.int64)
        for entity in masked:
            tags[list(entity.words)] = IGNORE
        for entity in self.partition(entities)[0]:
            positions = [SINGLE] if entity.extent == 1 else [BEGIN, *[MIDDLE] * (entity.extent - 2), END]
            tags[list(entity.words)] = self._first_tags[entity.label] + np.array(positions)
        return tags

    def decode(
        self, outputs: Mapping[str, Any], lengths: Sequence[int], allow_gaps: bool = True
    ) -> list[list[WordEntity]]:
        """Read each row's Viterbi path. An entity's score is its marginal probability. None ever has a gap."""
        from .layers_crf import Lattice  # the rest of this module needs no torch

        lattice = Lattice(outputs["logits"], outputs["transitions"][0], list(lengths))
        paths = lattice.viterbi()
        opening, closing = (scores.tolist() for scores in lattice.stretch_scores(paths))
        return [
            [
                entity._replace(score=math.exp(min(opening[row][entity.words[0]] + closing[row][entity.words[-1]], 0)))
                for entity in self.decode_classes(paths[row, :length].numpy())
            ]
            for row, length in enumerate(lengths)
        ]

    def decode_classes(self, classes: np.ndarray) -> list[WordEntity]:
        """Return the entities of a legal [L] sequence."""
        entities, start = [], 0
        for word in np.flatnonzero(classes > OUTSIDE).tolist():
            kind, position = divmod(int(classes[word]) - 1, 4)
            if position in (BEGIN, SINGLE):
                start = word
            if position in (END, SINGLE):
                entities.append(WordEntity(tuple(range(start, word + 1)), self.entity_types[kind]))
        return entities
