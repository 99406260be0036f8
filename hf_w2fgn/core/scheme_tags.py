"""FGN's scheme: entities as one BMES tag for each word, and back."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .decoding_lattice import BEGIN, END, MIDDLE, OUTSIDE, SINGLE, Lattice
from .decoding_options import Search
from .entities import IGNORE, WordEntity


class TagScheme:
    """An entity of one word is S; a longer one is B, any number of M, and E. Other words are O."""

    axes = 1  # how many axes of the labels run over the words
    is_flat = True  # whether it holds only entities with no gap and no overlap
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

    def unmarked(self, open_types: Sequence[bool]) -> list[bool]:
        """The tags that a word labelled O may have, if entities of some types may be unmarked."""
        return [True, *(is_open for is_open in open_types for _ in "BMES")]

    def decode(
        self, outputs: Mapping[str, np.ndarray], lengths: Sequence[int], searches: Sequence[Search]
    ) -> list[list[WordEntity]]:
        """Read each row's Viterbi path or, with a floor, its likely spans. A score is a marginal probability."""
        lattice = Lattice(outputs["logits"], outputs["transitions"], lengths)
        found: list[list[WordEntity]] = [[] for _ in lengths]
        if floors := [search.floor for search in searches if search.floor]:
            for row, first, last, kind, log_prob in lattice.spans(min(floors)):
                if (score := math.exp(min(log_prob, 0))) >= (searches[row].floor or math.inf):
                    found[row].append(WordEntity(tuple(range(first, last + 1)), self.entity_types[kind], score))
        if len(floors) < len(searches):
            paths = lattice.viterbi()
            with np.errstate(invalid="ignore"):  # at padding
                opening, closing = lattice.stretch_scores(paths)
            for row in (row for row, search in enumerate(searches) if not search.floor):
                for entity in self.decode_classes(paths[row, : lengths[row]]):
                    log_prob = opening[row, entity.words[0]] + closing[row, entity.words[-1]]
                    found[row].append(entity._replace(score=math.exp(min(log_prob, 0))))
        return [
            [entity for entity in entities if entity.extent <= search.max_length]
            for entities, search in zip(found, searches, strict=True)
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
