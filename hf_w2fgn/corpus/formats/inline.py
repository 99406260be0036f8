"""The inline format of Dai et al. 2020: a line of tokens, a line like `0,1 ADR|3,3,6,7 ADR`, and a blank line.

The numbers are the first and the last token of each fragment. `Document: name` may come before the tokens.
"""

import re
from collections.abc import Sequence

from ...core.entities import Record
from ...core.errors import InputError
from ..source import Source
from ..tokens import Sentence, join_sentences

_MENTION = r"[0-9]+,[0-9]+(?:,[0-9]+,[0-9]+)*\s+[^\s|]+"
MENTIONS = re.compile(rf"{_MENTION}(?:\s*\|\s*{_MENTION})*")
_DOCUMENT = re.compile(r"Document:\s+(\S+)")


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
    for mention in line.split("|") if MENTIONS.fullmatch(line) else ():
        numbers, label = mention.split()
        bounds = list(map(int, numbers.split(",")))
        fragments = list(zip(bounds[::2], bounds[1::2], strict=True))
        if not all(first <= last < length for first, last in fragments):
            return []
        entities.append((label, [index for first, last in fragments for index in range(first, last + 1)]))
    return entities
