"""What every source of identifiers gives, and the plain form of a text that patterns read."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import regex

from ..core.text_layout import Draft, clean_text
from ..core.text_line_breaks import BREAK, has_break

# What follows a dose or a measurement, and no identifier.
UNIT = (
    r" ?(?:%|(?i:[mkuμ]g|mcg|[mdμ]l|cc|iu|ui|meq|mmol|mmhg|[cm]m|kcal|cfu|units?|unidades|copies|copias|cells|tabs?"
    r"|tablets?|comprimidos?)(?![\p{Latin}:@])|[gU](?![\p{Latin}:.@])|/(?i:[mdμu]?l|mm3|min)(?!\p{Latin})|毫[克升]|单位|拷贝)"
)
IS_MEASURED = regex.compile(UNIT)

_SPACE = r"[\t\p{Zs}]"
_LINE_END = regex.compile(rf"{_SPACE}*+(?:\r\n|[{BREAK}]){_SPACE}*+|{_SPACE}{{2,}}+")
_OTHER = regex.compile(r"[^\n -~\p{Unified_Ideograph}]")


class Identifier(NamedTuple):
    start: int
    end: int
    kind: str


def merge(found: Iterable[Identifier]) -> list[Identifier]:
    """In order. Those that overlap become one, of the kind of the longest, or else of the first that was found."""
    merged: list[Identifier] = []
    longest = 0
    for start, end, kind in sorted(found, key=lambda identifier: identifier.start):
        if merged and start < merged[-1].end:
            last = merged[-1]
            merged[-1] = Identifier(last.start, max(end, last.end), kind if end - start > longest else last.kind)
            longest = max(longest, end - start)
        else:
            merged.append(Identifier(start, end, kind))
            longest = end - start
    return merged


def plain_form(text: str) -> Draft:
    """With the keyboard's digits and marks, no invisible characters, single spaces, and `\\n` for each line's end."""
    draft = clean_text(text, ["invisible_characters"])
    draft = draft.edited((*gap.span(), "\n" if has_break(gap[0]) else " ") for gap in _LINE_END.finditer(draft.text))
    return draft._replace(text=_OTHER.sub(lambda other: _plain_character(other[0]), draft.text))


@cache
def _plain_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if character == "−" or unicodedata.category(character) == "Pd":
        return "-"
    plain = " " if character.isspace() else unicodedata.normalize("NFKC", character)
    return plain if len(plain) == 1 and character not in "ºª" else character
