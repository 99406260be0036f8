"""Which gold entities a model cannot learn or find, and why. They all stay in the gold for scoring."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.decoding_candidates import SplitText
from ..core.documents import Document
from ..core.entities import Entity, WordEntity, locate_entity
from ..core.scheme_band import Band
from ..core.scheme_choice import Scheme
from ..core.scheme_grid import GridScheme
from ..core.scheme_relations import hold_entities
from ..core.text_glyphs import is_chinese, word_characters
from ..core.text_windows import windows_holding
from ..core.text_words import WORD_RULES, Span, split_words
from .relations import links

logger = logging.getLogger(__name__)

WHOLE_GRID = Band()


class Holding(NamedTuple):
    """What becomes of each gold entity of one text."""

    held: list[WordEntity]
    inside_a_word: list[Entity]
    beyond_windows: list[Entity]
    beyond_band: list[Entity]
    beyond_scheme: list[Entity]


def hold_gold(
    gold: Iterable[Entity],
    words: Sequence[Span],
    scheme: Scheme,
    windows: Sequence[range] | None = None,
    band: Band = WHOLE_GRID,
) -> Holding:
    inside, too_long, too_wide, reachable = [], [], [], {}
    for entity in gold:
        located, exact = locate_entity(entity, words)
        if not exact:
            inside.append(entity)
        elif windows is not None and not windows_holding(windows, located):
            too_long.append(entity)
        elif not band.holds_entity(located):
            too_wide.append(entity)
        else:
            reachable[located] = entity
    held, lost = scheme.partition(reachable)
    return Holding(held, inside, too_long, too_wide, [reachable[located] for located in lost])


def count_invented(held: Sequence[WordEntity]) -> int:
    """How many entities decoding these gold labels would produce, although nobody annotated them."""
    return sum(map(_count_invented, overlapping(held)))


def overlapping(entities: Sequence[WordEntity]) -> Iterator[list[WordEntity]]:
    """Groups whose extents overlap, in order. What becomes of one group does not depend on another."""
    cluster: list[WordEntity] = []
    reach = -1
    for entity in sorted(entities, key=lambda entity: entity.words[0]):
        if entity.words[0] > reach and cluster:
            yield cluster
            cluster = []
        cluster.append(entity)
        reach = max(reach, entity.words[-1])
    if cluster:
        yield cluster


def _count_invented(cluster: Sequence[WordEntity]) -> int:
    if all(entity.extent == len(entity.words) for entity in cluster):
        return 0  # only a gap lets a path branch
    places = {word: place for place, word in enumerate(sorted({word for entity in cluster for word in entity.words}))}
    entities = [entity._replace(words=tuple(map(places.__getitem__, entity.words))) for entity in cluster]
    scheme = GridScheme(sorted({entity.label for entity in cluster}))
    with warnings.catch_warnings(action="ignore"):  # the decoder's warning blames a model, and there is none here
        spelled = scheme.decode_classes(scheme.encode(len(places), entities))
    return len({entity.words for entity in spelled} - {entity.words for entity in entities})


@dataclass
class Coverage:
    entities: int = 0
    lost: dict[str, list[Entity]] = field(default_factory=dict)  # by reason
    invented: int = 0  # paths that the gold grids hold and nobody labelled

    def describe(self, split: str) -> list[str]:
        lines = [
            f"{len(lost)} of {self.entities} {split} entities {reason}. They count as missed. "
            f"Types: {dict(Counter(entity.label for entity in lost))}; the first is {lost[0].word!r:.80}."
            for reason, lost in self.lost.items()
        ]
        if self.invented:
            lines.append(
                f"The {split} grids also spell {self.invented} entities that nobody labelled, "
                "because entities that share a word can be joined in more than one way."
            )
        return lines


def measure_coverage(
    texts: Sequence[SplitText], gold: Sequence[Document], processor: Any, band: Band = WHOLE_GRID
) -> Coverage:
    coverage = Coverage(entities=sum(len(document.entities) for document in gold))
    scheme, types = processor.scheme, set(processor.entity_types)
    for text, document in zip(texts, gold, strict=True):
        known = [entity for entity in document.entities if entity.label in types]
        holding = hold_gold(known, text.words, scheme, text.windows, band)
        reasons = {
            "have a type that the model lacks": [entity for entity in document.entities if entity.label not in types],
            **_by_word_rule(holding.inside_a_word, document.text),
            "fit in no window (raise window_size and window_overlap, within the encoder's limit)": (
                holding.beyond_windows
            ),
            "are longer, or have a wider gap, than the model allows (train with a larger max_entity_length or "
            "max_entity_gap)": holding.beyond_band,
            scheme.limit: holding.beyond_scheme,
        }
        for reason, lost in reasons.items():
            if lost:
                coverage.lost.setdefault(reason, []).extend(lost)
        coverage.invented += count_invented(holding.held)
    return coverage


def _by_word_rule(inside_a_word: Sequence[Entity], text: str) -> dict[str, list[Entity]]:
    other_words = {rule: split_words(text, rule) for rule in WORD_RULES if inside_a_word}
    reasons: dict[str, list[Entity]] = {}
    for entity in inside_a_word:
        rule = next((rule for rule, words in other_words.items() if locate_entity(entity, words)[1]), None)
        reason = f"start or end inside a word ({f'word_rule={rule}' if rule else 'no word_rule'} reaches them)"
        reasons.setdefault(reason, []).append(entity)
    return reasons


def report_coverage(texts: Sequence[SplitText], gold: Sequence[Document], processor: Any, split: str) -> None:
    band = WHOLE_GRID if split == "training" else processor.band  # training widens the band to hold its data
    coverage = measure_coverage(texts, gold, processor, band)
    counts = len(texts), sum(len(text.windows) for text in texts), coverage.entities
    logger.info("The %s data has %d documents, %d windows and %d entities.", split, *counts)
    for line in coverage.describe(split):
        logger.warning(line)
    if processor.relations and (apart := sum(map(count_apart, texts, gold))):
        logger.warning(
            "%d %s relations join entities that share no window, so they cannot be found. Raise window_size and "
            "window_overlap, or train on texts of several sentences.",
            *(apart, split),
        )
    if processor.use_glyphs:
        report_glyphs(texts, processor, split)


def count_apart(text: SplitText, gold: Document) -> int:
    held = ([entity for entity, _ in pairs] for pairs in hold_entities(gold.entities, text.words, text.windows))
    return len(links(gold.entities).keys() - {link for entities in held for link in links(entities)})


def report_glyphs(texts: Sequence[SplitText], processor: Any, split: str) -> None:
    words = {word.text for text in texts for word in text.row}
    characters = {character for word in words for character in word_characters(word)}
    chinese = sum(map(is_chinese, characters))
    lacking = sorted(filter(processor.renderer.lacks, characters))
    logger.log(
        logging.WARNING if lacking or not chinese else logging.INFO,
        f"The {split} data has {chinese} distinct Chinese characters, of which the font lacks {len(lacking)}"
        + (f" ({' '.join(lacking[:10])})" if lacking else "")
        + f". Those, and the {len(characters) - chinese} other characters, each get a fixed random image.",
    )
