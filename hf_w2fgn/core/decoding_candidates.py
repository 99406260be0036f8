"""A text as a model meets it, in words and windows, and the way back from each window's candidates to its entities."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from .decoding_options import USUAL_THRESHOLD, Calibration, Decoding
from .decoding_windows import merge_windows
from .entities import VISIBLE, Entity, WordEntity, make_entity, unique_entities
from .scheme_relations import PairScorer, hold_entities, with_relations
from .text_batches import Row
from .text_words import Span


class SplitText(NamedTuple):
    text: str
    words: list[Span]
    row: Row
    windows: list[range]
    sentences: Sequence[int] = ()  # the first word of each sentence but the first

    def window_row(self, index: int) -> Row:
        return self.row[self.windows[index].start : self.windows[index].stop]

    def window_shares(self) -> list[int]:
        """How many of the text's characters each window adds to those before it."""
        ends = [self.words[window.stop - 1][1] for window in self.windows[:-1]] + [len(self.text)]
        return [end - start for start, end in pairwise([0, *ends])] if self.windows else []


class Found(NamedTuple):
    """What a search found in one window, scored by the network's own probabilities."""

    entities: Sequence[WordEntity] = ()
    scorer: PairScorer | None = None  # of the relations between any of its entities


class Candidates(NamedTuple):
    """What was found in each window of a text."""

    split: SplitText
    found: list[Found]

    def calibrated(self, calibration: Calibration) -> "Candidates":
        if calibration == Calibration():
            return self
        scaled = [
            Found(
                [WordEntity(words, label, calibration.score(score), more) for words, label, score, more in entities],
                scorer,
            )
            for entities, scorer in self.found
        ]
        return Candidates(self.split, scaled)

    def result(self, decoding: Decoding) -> list[Entity]:
        """The entities, with the relations between them."""
        entities, scorers = self.entities(decoding), [window.scorer for window in self.found]
        if not any(scorers):
            return entities
        least = USUAL_THRESHOLD if decoding.relation_threshold is None else decoding.relation_threshold
        return with_relations(entities, hold_entities(entities, self.split.words, self.split.windows), scorers, least)

    def entities(self, decoding: Decoding) -> list[Entity]:
        """Of two that may not stand together, the one with the higher score stays."""
        (text, words, _, windows, sentences), results = self.calibrated(decoding.calibration)
        found = [window.entities for window in results]
        if decoding.finds_unlikely:  # these must not be joined to likely ones across windows
            found = [list(filter(decoding.passes, candidates)) for candidates in found]
        merged = filter(decoding.passes, merge_windows(windows, found, sentences))
        taken: dict[int, tuple[WordEntity, ...]] = {}  # by word
        entities = []
        for entity in sorted(merged, key=lambda entity: (-entity.score, entity.words)):
            # An added full stop is blank, as a caller's own words may be, and blank words alone are no entity.
            spans = [span for span in _fragments(entity.words, words) if VISIBLE.search(text, *span)]
            shared = {word: taken[word] for word in taken.keys() & entity.words}
            if spans and (not shared or decoding.allows(entity, chain.from_iterable(shared.values()))):
                taken |= dict.fromkeys(entity.words, (entity,)) | {word: (*by, entity) for word, by in shared.items()}
                attributes = dict(entity.attributes)
                entities.append(make_entity(text, entity.label, spans, entity.score, attributes=attributes))
        # Blank words can make two alike, and the last counts.
        return unique_entities(entity for entity in reversed(entities) if not (decoding.drop_gaps and entity.spans[1:]))


def _fragments(indices: Sequence[int], words: Sequence[Span]) -> list[Span]:
    if indices[-1] - indices[0] < len(indices):
        return [(words[indices[0]][0], words[indices[-1]][1])]
    members = set(indices)
    starts = [words[index][0] for index in indices if index - 1 not in members]
    ends = [words[index][1] for index in indices if index + 1 not in members]
    return list(zip(starts, ends, strict=True))
