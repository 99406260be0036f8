"""What the characters around entities say of their offsets, where a file quotes no texts."""

from collections.abc import Iterable
from itertools import islice

import regex

from ...core.entities import Entity
from ...core.errors import InputError
from ..tokens import UNSPACED

WITNESSES = 2000  # entities that two countings are compared on
ENDS_FLAGS = "--offset_ends exclusive or --offset_ends inclusive"

_ENOUGH = 20  # entities, to doubt the rule of a format
_INSIDE_A_WORD = regex.compile(r"(?<=[\p{Ll}\p{Lu}])[\p{Ll}\p{Lu}\p{M}]")
_AFTER_AN_ENTITY = regex.compile(r"[\s.,;:!?，。、；：！？\p{Ps}]|\Z|(?<=[A-Za-z]{2})\p{Han}")


def cuts_a_word(text: str, entity: Entity) -> bool:
    return any(_INSIDE_A_WORD.match(text, edge) for span in entity.spans for edge in span)


def check_exclusive(name: str, marks: Iterable[tuple[str, int, int]], *, by_rule: bool) -> None:
    """Refuse ends, each with its text and start, that may be inclusive in a language with no spaces to show it.

    Punctuation often follows an entity. If that is one character further on, the ends are probably inclusive.
    """
    ends = list(islice(marks, WITNESSES))
    example = next((mark for mark in ends if UNSPACED.match(mark[0], mark[2])), None)
    if example is None or any(end >= len(text) for text, _, end in ends):
        return
    here, further = (sum(bool(_AFTER_AN_ENTITY.match(text, end + step)) for text, _, end in ends) for step in (0, 1))
    if (len(ends) >= _ENOUGH and 10 * here < further >= len(ends) / 5) if by_rule else 3 * here <= further:
        text, start, end = example
        raise InputError(
            f"{name}: its offsets fit both exclusive and inclusive ends, which give {text[start:end]!r:.60} and "
            f"{text[start : end + 1]!r:.60}. Say which is right with {ENDS_FLAGS}."
        )
