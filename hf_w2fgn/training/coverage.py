"""Which gold entities a model cannot learn or find, and why. They all stay in the gold for scoring."""

import logging
import warnings
from collections import Counter
from dataclasses import dataclass, field

from ..core.entities import Entity, locate_entity
from ..core.glyphs import is_chinese, word_characters
from ..core.processing_w2fgn import W2FGNProcessor
from ..core.windows import windows_holding
from ..core.words import WORD_RULES, split_words
from .data import WindowDataset

logger = logging.getLogger(__name__)


@dataclass
class Coverage:
    entities: int = 0
    lost: dict[str, list[Entity]] = field(default_factory=dict)  # by reason
    invented: int = 0  # paths that the gold grids hold and nobody labelled

    def describe(self, split: str) -> list[str]:
        lines = [
            f"{len(lost)} of {self.entities} {split} entities {reason}. They count as missed. "
            f"Types: {dict(Counter(entity['entity_group'] for entity in lost))}; the first is {lost[0]['word']!r:.80}."
            for reason, lost in self.lost.items()
        ]
        if self.invented:
            lines.append(
                f"The {split} grids also spell {self.invented} entities that nobody labelled, "
                "because entities that share a word can be joined in more than one way."
            )
        return lines


def measure_coverage(dataset: WindowDataset, processor: W2FGNProcessor) -> Coverage:
    coverage = Coverage(entities=sum(map(len, dataset.gold)))
    scheme = processor.scheme
    for document, gold in zip(dataset.documents, dataset.gold, strict=True):
        reachable = {}
        other_words: dict[str, list[tuple[int, int]]] = {}
        for entity in gold:
            located, exact = locate_entity(entity, document.words)
            if located.label not in processor.entity_types:
                reason = "have a type that the model lacks"
            elif not exact:
                other_words = other_words or {rule: split_words(document.text, rule) for rule in WORD_RULES}
                rule = next((rule for rule, words in other_words.items() if locate_entity(entity, words)[1]), None)
                reason = f"start or end inside a word ({f'word_rule={rule}' if rule else 'no word_rule'} reaches them)"
            elif not windows_holding(document.windows, located):
                reason = "fit in no window (raise window_size and window_overlap, within the encoder's limit)"
            else:
                reachable[located] = entity
                continue
            coverage.lost.setdefault(reason, []).append(entity)
        for located in scheme.partition(reachable)[1]:
            coverage.lost.setdefault(scheme.limit, []).append(reachable[located])

    invented = set()
    with warnings.catch_warnings(action="ignore"):  # the decoder's warning blames a model, and there is none here
        for window in dataset.windows:
            start = dataset.documents[window.document].windows[window.number].start
            spelled = scheme.decode_classes(scheme.encode(len(window.row), window.entities))
            labelled = {entity.words for entity in window.entities}
            invented |= {(window.document, entity.shifted(start)) for entity in spelled if entity.words not in labelled}
    coverage.invented = len(invented)
    return coverage


def report_coverage(dataset: WindowDataset, processor: W2FGNProcessor, split: str) -> None:
    coverage = measure_coverage(dataset, processor)
    counts = len(dataset.documents), len(dataset), coverage.entities
    logger.info("The %s data has %d documents, %d windows and %d entities.", split, *counts)
    for line in coverage.describe(split):
        logger.warning(line)
    if processor.use_glyphs:
        report_glyphs(dataset, processor, split)


def report_glyphs(dataset: WindowDataset, processor: W2FGNProcessor, split: str) -> None:
    words = {word.text for document in dataset.documents for word in document.row}
    characters = {character for word in words for character in word_characters(word)}
    chinese = sum(map(is_chinese, characters))
    lacking = sorted(filter(processor.renderer.lacks, characters))
    logger.log(
        logging.WARNING if lacking or not chinese else logging.INFO,
        f"The {split} data has {chinese} distinct Chinese characters, of which the font lacks {len(lacking)}"
        + (f" ({' '.join(lacking[:10])})" if lacking else "")
        + f". Those, and the {len(characters) - chinese} other characters, each get a fixed random image.",
    )
