"""The inline format of Dai et al. 2020: a line of tokens, a line like `0,1 ADR|3,3,6,7 ADR`, and a blank line.

The numbers are the first and the last token of each fragment. `Document: name` may come before the tokens.
"""

import re
from itertools import groupby

from ...core.documents import Document
from ...core.errors import InputError
from ..counting import Mark
from ..opening.source import Source
from ..tokens import Sentence, join_sentences
from .columns import looks_like_columns
from .tags import is_tag

_MENTION = r"[0-9]{1,9},[0-9]{1,9}(?:,[0-9]{1,9},[0-9]{1,9})*\s+[^\s|]+"
_MENTIONS = re.compile(rf"{_MENTION}(?:\s*\|\s*{_MENTION})*")
_DOCUMENT = re.compile(r"Document:\s+(\S+)")


def looks_like_inline(source: Source) -> bool:
    """For a file that is known to be a corpus: some sentence has a line of mentions."""
    rows = [line.split() for line in source.head().lines()[:500] if line.strip()]
    if 2 * sum(is_tag(row[-1]) for row in rows) > len(rows) or looks_like_columns(source):
        return False
    lines = [line.strip() for line in source.lines()]
    return any(
        before and not after and _MENTIONS.fullmatch(line) and not is_tag(line.split()[-1])
        for before, line, after in zip(lines, lines[1:], [*lines[2:], ""], strict=False)
    )


def is_surely_inline(source: Source) -> bool:
    """For a file that may be prose, in which "0,2 milligrams" is a line like any other."""
    lines = [line.strip() for line in source.lines()]
    mentions = []
    for block in (list(group) for filled, group in groupby(lines, key=bool) if filled):
        tokens, *rest = block[1:] if block[1:] and _DOCUMENT.fullmatch(block[0]) else block
        found = _read_mentions(rest[0], len(tokens.split())) if len(rest) == 1 else []
        if rest and not found:
            return False
        mentions += [(line, found) for line in rest]
    if any("|" in line or line.count(",") > 2 for line, _ in mentions):
        return True
    has_types = all(mark.label[0].isupper() for _, found in mentions for mark in found)
    return bool(mentions) and has_types and (len(mentions) > 2 or not lines[-1])


def read_inline(source: Source) -> list[Document]:
    lines = [(number, line.strip()) for number, line in enumerate(source.lines(), 1) if line.strip()]
    lines.reverse()
    found = []
    while lines:
        number, line = lines.pop()
        fields = {}
        if lines and (header := _DOCUMENT.fullmatch(line)):
            fields, (number, line) = {"document": header[1]}, lines.pop()
        tokens, mentions = line.split(), ""
        # A sentence such as "1,000 mg" looks like mentions, so after a blank line they must also fit.
        if lines and (lines[-1][0] == number + 1 or _read_mentions(lines[-1][1], len(tokens))):
            number, mentions = lines.pop()
        found.append((number, (tokens, mentions, fields)))
    return join_sentences(source, list(source.each(found, lambda parts: _read_sentence(*parts))))


def _read_sentence(tokens: list[str], mentions: str, fields: dict[str, str]) -> Sentence:
    if not (marks := _read_mentions(mentions, len(tokens))) and mentions:
        raise InputError(
            f"{mentions!r:.80} must be mentions like '0,1 ADR|3,3,6,7 ADR', with each fragment's first and last "
            f"token, from 0 to {len(tokens) - 1}; or blank, if the sentence has none."
        )
    return Sentence(tokens, marks, fields)


def _read_mentions(line: str, length: int) -> list[Mark]:
    """Empty unless the line is mentions that lie in a sentence of `length` tokens."""
    marks = []
    for mention in line.split("|") if _MENTIONS.fullmatch(line) else ():
        numbers, label = mention.split()
        bounds = list(map(int, numbers.split(",")))
        fragments = list(zip(bounds[::2], bounds[1::2], strict=True))
        if not all(first <= last < length for first, last in fragments):
            return []
        marks.append(Mark(label, [(first, last + 1) for first, last in fragments]))
    return marks
