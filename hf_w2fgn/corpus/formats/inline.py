"""The inline format of Dai et al. 2020: a line of tokens, a line like `0,1 ADR|3,3,6,7 ADR`, and a blank line.

The numbers are the first and the last token of each fragment. `Document: name` may come before the tokens.
"""

import re
from collections.abc import Sequence
from itertools import groupby

from ...core.errors import InputError
from ..records import Record
from ..source import Source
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
    has_types = all(label[0].isupper() for _, found in mentions for label, _ in found)
    return bool(mentions) and has_types and (len(mentions) > 2 or not lines[-1])


def read_inline(source: Source) -> list[Record]:
    lines = [(number, line.strip()) for number, line in enumerate(source.lines(), 1) if line.strip()]
    lines.reverse()
    sentences = []
    while lines:
        number, line = lines.pop()
        fields = {}
        if lines and (header := _DOCUMENT.fullmatch(line)):
            fields, (number, line) = {"document": header[1]}, lines.pop()
        tokens = line.split()
        # A sentence such as "1,000 mg" looks like mentions, so after a blank line they must also fit.
        if lines and (lines[-1][0] == number + 1 or _read_mentions(lines[-1][1], len(tokens))):
            number, line = lines.pop()
            with source.document(number):
                if not (entities := _read_mentions(line, len(tokens))):
                    raise InputError(
                        f"{line!r:.80} must be mentions like '0,1 ADR|3,3,6,7 ADR', with each fragment's first and "
                        f"last token, from 0 to {len(tokens) - 1}; or blank, if the sentence has none."
                    )
                sentences.append(Sentence(number, tokens, entities, fields))
        else:
            sentences.append(Sentence(number, tokens, [], fields))
    return join_sentences(source, sentences)


def _read_mentions(line: str, length: int) -> list[tuple[str, Sequence[int]]]:
    """Empty unless the line is mentions that lie in a sentence of `length` tokens."""
    entities: list[tuple[str, Sequence[int]]] = []
    for mention in line.split("|") if _MENTIONS.fullmatch(line) else ():
        numbers, label = mention.split()
        bounds = list(map(int, numbers.split(",")))
        fragments = list(zip(bounds[::2], bounds[1::2], strict=True))
        if not all(first <= last < length for first, last in fragments):
            return []
        entities.append((label, [index for first, last in fragments for index in range(first, last + 1)]))
    return entities
