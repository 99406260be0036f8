"""The form of a term or a mention in which letter case, width, spacing and line wraps do not matter."""

from functools import cache
from unicodedata import normalize

import regex

from ..core.text_line_breaks import BREAK
from ..core.text_words import INVISIBLE, split_words

WRAP = rf"[ \t]*+(?:\r*\n|[{BREAK}])[ \t]*+"
HIDDEN = regex.compile(rf"\xad{WRAP}|[{INVISIBLE}\u200c\u200d\p{{Variation_Selector}}]")
_PLAIN_MARKS = str.maketrans(dict.fromkeys("‐‑‒–—―−", "-") | dict.fromkeys("‘’ʼ′´", "'") | dict.fromkeys("“”", '"'))


def fold(text: str, *, keep_case: bool = False) -> str:
    """`Alpha - Methyl  histamine` gives `alpha-methyl histamine`. Dashes and quotes become the keyboard's."""
    if not text.isascii():
        text = normalize("NFKC", HIDDEN.sub("", text).translate(_PLAIN_MARKS))
    parts: list[str] = []
    for part in (text if keep_case else text.casefold()).split():
        parts.append(f" {part}" if parts and needs_space(parts[-1], part) else part)
    return "".join(parts)


def needs_space(before: str, after: str) -> bool:
    """Only between two letters of a script with spaces, or two digits, does it matter: `a trophy` is no `atrophy`."""
    return (kind := _kind(before[-1])) is not None and kind == _kind(after[0])


@cache
def _kind(character: str) -> str | None:
    if character.isdecimal():
        return "digit"
    return "letter" if len(split_words(f"a{character}", "mixed")) == 1 else None
