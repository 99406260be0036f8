"""Tokenised sentences into text with offsets."""

from collections.abc import Sequence
from typing import NamedTuple

from ..core.entities import make_entity
from ..core.words import NON_SPACE, join_words
from .source import Record, Source


class Sentence(NamedTuple):
    place: int | str
    tokens: list[str]
    entities: list[tuple[str, Sequence[int]]]  # a type and its token indices
    fields: Record


def join_sentences(source: Source, sentences: Sequence[Sentence]) -> list[Record]:
    """Join tokens with nothing where 99% of the file's are single characters, otherwise with one space."""
    single = [len(token) == 1 for sentence in sentences for token in sentence.tokens]
    delimiter = "" if 100 * sum(single) >= 99 * len(single) else " "
    records = []
    for sentence in sentences:
        with source.at(sentence.place):
            text, spans = join_words(sentence.tokens, delimiter)
            entities = [make_entity(text, label, [spans[i] for i in indices]) for label, indices in sentence.entities]
        words = [list(span) for span in spans if NON_SPACE.search(text, *span)]
        records.append({**sentence.fields, "text": text, "entities": entities, "words": words})
    return records
