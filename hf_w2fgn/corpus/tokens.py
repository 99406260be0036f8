"""Tokenised sentences into text with offsets, and back."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..core.entities import Record, WordEntity, locate_entity, make_entity
from ..core.errors import InputError
from ..core.words import NON_SPACE, Span, choose_word_rule, join_words, split_words
from .source import Source

TAG = re.compile(r"O|([BIMELSU])-(.*\S)", re.IGNORECASE)


class Sentence(NamedTuple):
    place: int | str
    tokens: list[str]
    entities: list[tuple[str, Sequence[int]]]  # a type and its token indices
    fields: Record


class TagError(InputError):
    index: int  # of the tag at fault


def read_tags(tags: Sequence[str]) -> list[tuple[str, Sequence[int]]]:
    """As in conlleval, a tag that cannot continue an entity opens one."""
    entities: list[tuple[str, Sequence[int]]] = []
    open_label, start = "", 0
    for index, tag in enumerate(tags):
        prefix, label = tag[0].upper(), tag[2:]
        if prefix in "IMEL" and label.casefold() == open_label.casefold():
            if label != open_label:
                error = TagError(f"the type {label!r} follows {open_label!r}. Spell both in the same letter case.")
                error.index = index
                raise error
            entities[-1] = (label, range(start, index + 1))
        elif label:
            start = index
            entities.append((label, [index]))
        open_label = label if prefix in "BIM" else ""
    return entities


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
            words = [list(span) for span in spans if NON_SPACE.search(text, *span)]
            records.append({**sentence.fields, "text": text, "entities": entities, "words": words})
    return records


def split_records(records: Sequence[Record]) -> list[tuple[list[str], list[WordEntity]]]:
    """Each record's tokens and entities: its own words or else the default rule's, cut where an entity ends."""
    rule = choose_word_rule(record["text"] for record in records)
    sentences = []
    for record in records:
        text, own = record["text"], record.get("words")
        offsets = [offset for entity in record["entities"] for span in entity["spans"] for offset in span]
        cuts = sorted({*offsets, *(offset for span in own or () for offset in span)})
        words = [part for word in split_words(text, "spaces" if own else rule) for part in _cut(word, cuts)]
        entities = [locate_entity(entity, words)[0] for entity in record["entities"]]
        sentences.append(([text[start:end] for start, end in words], entities))
    return sentences


def _cut(word: Span, cuts: Sequence[int]) -> list[Span]:
    return list(pairwise([word[0], *cuts[bisect_right(cuts, word[0]) : bisect_left(cuts, word[1])], word[1]]))
