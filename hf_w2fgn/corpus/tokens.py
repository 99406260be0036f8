"""Tokenised sentences into text with offsets, and back."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ..core.words import NON_SPACE, Span, choose_word_rule, join_words, split_words
from .offsets import Mark, span_entity
from .records import Record, WordEntity, locate_entity, make_entity
from .source import Source


class Sentence(NamedTuple):
    place: int | str
    tokens: list[str]
    entities: list[tuple[str, Sequence[int]]]  # a type and its token indices
    fields: Record
    details: Sequence[Record] = ()  # each entity's other fields, if any has some


def choose_delimiter(sentences: Sequence[Sequence[str]]) -> str:
    """Nothing where 99% of the tokens are single characters, otherwise one space."""
    single = [len(token) == 1 for tokens in sentences for token in tokens]
    return "" if 100 * sum(single) >= 99 * len(single) else " "


def join_sentences(source: Source, sentences: Sequence[Sentence]) -> list[Record]:
    delimiter = choose_delimiter([sentence.tokens for sentence in sentences])
    records = []
    for sentence in sentences:
        with source.document(sentence.place):
            text, spans = join_words(sentence.tokens, delimiter)
            entities = [make_entity(text, label, [spans[i] for i in indices]) for label, indices in sentence.entities]
            for index, fields in enumerate(sentence.details):
                if fields:
                    quote = fields.pop("text") if isinstance(fields.get("text"), str) else None
                    mark = Mark(entities[index]["entity_group"], entities[index]["spans"], quote, fields)
                    entities[index] = span_entity(text, mark, source.reading)
            own = {"text": text, "entities": entities, "words": visible_words(text, spans)}
            records.append(source.located(sentence.place, sentence.fields | own))
    return records


def visible_words(text: str, spans: Sequence[Span]) -> list[list[int]]:
    return [[start, end] for start, end in spans if NON_SPACE.search(text, start, end)]


def record_words(records: Sequence[Record]) -> Iterator[list[Span]]:
    """Each record's own words, or else the default rule's, cut where an entity starts or ends."""
    rule = choose_word_rule(record["text"] for record in records)
    for record in records:
        text, own = record["text"], record.get("words")
        offsets = [offset for entity in record["entities"] or () for span in entity["spans"] for offset in span]
        cuts = sorted({*offsets, *(offset for span in own or () for offset in span)})
        yield [part for word in split_words(text, "spaces" if own else rule) for part in _cut(word, cuts)]


def split_records(records: Sequence[Record]) -> list[tuple[list[str], list[WordEntity]]]:
    """Each record's tokens, and its entities over them."""
    return [
        ([record["text"][start:end] for start, end in words], [locate_entity(e, words)[0] for e in record["entities"]])
        for record, words in zip(records, record_words(records), strict=True)
    ]


def _cut(word: Span, cuts: Sequence[int]) -> list[Span]:
    return list(pairwise([word[0], *cuts[bisect_right(cuts, word[0]) : bisect_left(cuts, word[1])], word[1]]))
