"""Tokenised sentences into text with offsets, and back."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex

from ..core.documents import Document
from ..core.entities import WordEntity, locate_entity
from ..core.text_words import NON_SPACE, Span, choose_word_rule, join_words, split_words
from .counting import Mark, check_mark
from .opening.records import Record
from .opening.source import Input, Place

# The scripts that are written without spaces, with their punctuation and their wide forms.
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Line_Break=SA}ー\u3001-\u303f\uff01-\uff9f]")
_LETTER = regex.compile(r"[\p{L}\p{N}]")


class Sentence(NamedTuple):
    tokens: list[str]
    marks: Sequence[Mark]  # their offsets count tokens
    fields: Record


class _Token(NamedTuple):
    unspaced: int  # characters
    letters: int  # and digits, of any other script
    opens_unspaced: bool
    ends_unspaced: bool


@lru_cache(maxsize=1 << 16)
def _describe(token: str) -> _Token:
    others, unspaced = UNSPACED.subn("", token)
    edges = (bool(UNSPACED.match(edge)) for edge in (token[:1], token[-1:]))
    return _Token(unspaced, len(_LETTER.findall(others)), *edges)


class Spacing(NamedTuple):
    """Chinese characters are never spaced out, and words such as `New` and `York` are never run together."""

    is_dense: bool  # the corpus is Chinese, or has a token for each character

    def place(self, tokens: Sequence[str]) -> tuple[str, list[Span]]:
        """The text that the tokens make, and where each lies in it."""
        if not self.is_dense and not UNSPACED.search("".join(tokens)):
            return join_words(tokens, " ")
        described = list(map(_describe, tokens))
        unspaced, words = sum(token.unspaced for token in described), sum(token.letters > 1 for token in described)
        is_tight = (unspaced > 0 or 2 * words < len(tokens)) if self.is_dense else unspaced > words
        pieces = list(tokens[:1])
        for token, (left, right) in zip(tokens[1:], pairwise(described), strict=True):
            pieces += [" " * _is_spaced(left, right, is_tight), token]
        text, spans = join_words(pieces, "")
        return text, spans[::2]


def _is_spaced(left: _Token, right: _Token, is_tight: bool) -> bool:
    if not is_tight:
        return not (left.ends_unspaced and right.opens_unspaced)
    return not (left.ends_unspaced or right.opens_unspaced) and left.letters * right.letters > 1


def choose_spacing(sentences: Sequence[Sequence[str]]) -> Spacing:
    tokens = [token for sentence in sentences for token in sentence]
    single = sum(len(token) == 1 for token in tokens)
    unspaced = sum(not token.isascii() and _describe(token).unspaced > 0 for token in tokens)
    return Spacing(100 * single >= 99 * len(tokens) or 2 * unspaced > len(tokens))


def joined_texts(sentences: Sequence[Sequence[str]]) -> list[str]:
    """The texts that a file of these tokens is read as."""
    spacing = choose_spacing(sentences)
    return [spacing.place(tokens)[0] for tokens in sentences]


def join_sentences(source: Input, sentences: Sequence[tuple[Place, Sentence]]) -> list[Document]:
    spacing = choose_spacing([sentence.tokens for _, sentence in sentences])

    def join(sentence: Sentence) -> Document:
        text, words = spacing.place(sentence.tokens)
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


def tokenize_documents(documents: Sequence[Document]) -> Iterator[tuple[list[str], list[WordEntity]]]:
    """Each document's tokens, and its entities over them."""
    for document, words in zip(documents, document_words(documents), strict=True):
        tokens = [document.text[start:end] for start, end in words]
        yield tokens, [locate_entity(entity, words)[0] for entity in document.entities]


def _cut(word: Span, cuts: Sequence[int]) -> list[Span]:
    return list(pairwise([word[0], *cuts[bisect_right(cuts, word[0]) : bisect_left(cuts, word[1])], word[1]]))
