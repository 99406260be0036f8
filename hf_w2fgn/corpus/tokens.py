"""Tokenised sentences into text with offsets, and back."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ..core.documents import Document
from ..core.entities import WordEntity, locate_entity
from ..core.words import NON_SPACE, Span, choose_word_rule, join_words, split_words
from .counting import Mark, check_mark
from .opening.records import Record
from .opening.source import Input, Place


class Sentence(NamedTuple):
    tokens: list[str]
    marks: Sequence[Mark]  # their offsets count tokens
    fields: Record


def choose_delimiter(sentences: Sequence[Sequence[str]]) -> str:
    """Nothing where 99% of the tokens are single characters, otherwise one space."""
    single = [len(token) == 1 for tokens in sentences for token in tokens]
    return "" if 100 * sum(single) >= 99 * len(single) else " "


def join_sentences(source: Input, sentences: Sequence[tuple[Place, Sentence]]) -> list[Document]:
    delimiter = choose_delimiter([sentence.tokens for _, sentence in sentences])

    def join(sentence: Sentence) -> Document:
        text, words = join_words(sentence.tokens, delimiter)
        entities = []
        for mark in sentence.marks:
            spans = [(words[start][0], words[end - 1][1]) for start, end in mark.spans]
            filled = [span for span in spans if span[0] < span[1]]  # a token may be empty
            entities.append(check_mark(text, mark._replace(spans=filled), source.reading))
        return source.document(text, entities, sentence.fields, visible_words(text, words))

    return list(source.documents(sentences, join))


def visible_words(text: str, spans: Iterable[Span]) -> list[Span]:
    return [span for span in spans if NON_SPACE.search(text, *span)]


def document_words(documents: Sequence[Document]) -> Iterator[list[Span]]:
    """Each document's own words, or else the default rule's, cut where an entity starts or ends."""
    rule = choose_word_rule(document.text for document in documents)
    for document in documents:
        spans = [*(span for entity in document.entities for span in entity.spans), *(document.words or ())]
        cuts = sorted({offset for span in spans for offset in span})
        words = split_words(document.text, "spaces" if document.words else rule)
        yield [part for word in words for part in _cut(word, cuts)]


def split_documents(documents: Sequence[Document]) -> Iterator[tuple[list[str], list[WordEntity]]]:
    """Each document's tokens, and its entities over them."""
    for own, words in zip(documents, document_words(documents), strict=True):
        yield [own.text[start:end] for start, end in words], [locate_entity(e, words)[0] for e in own.entities]


def _cut(word: Span, cuts: Sequence[int]) -> list[Span]:
    return list(pairwise([word[0], *cuts[bisect_right(cuts, word[0]) : bisect_left(cuts, word[1])], word[1]]))
