"""The one reading of words by which terms, mentions and quotes are compared with a text.

It is the network's clean text, in a form in which letter case, width and most spacing do not matter.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any
from unicodedata import normalize

import regex

from ..core.text_layout import MAYBE_HYPHEN, clean_text
from ..core.text_line_breaks import Lines, has_break
from ..core.text_words import INVISIBLE, split_words
from .radicals import IDEOGRAPHS, RADICALS

MOST_HYPHENS = 4  # that are each tried both ways. Any further ones are taken to have cut a word

_HIDDEN = regex.compile(rf"[{INVISIBLE}\u200c\u200d\p{{Variation_Selector}}]")
_PLAIN_MARKS = str.maketrans(
    dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("‘’ʼ′´", "'")
    | dict.fromkeys("“”", '"')
    | dict.fromkeys("™®©℠", " ")
    | dict(zip(RADICALS, IDEOGRAPHS, strict=True))
)
# 15, 0.5, .5, 0,5 and 1,000 are each one number. BRCA1,2 has two, and so has 2.2型糖尿病, the second item of a list.
_NUMBER = regex.compile(r"(?:(?<![^\s(])\.)?\d++(?:(?:[.．·٫]|(?<!\p{Lu}-?\d+),)\d++(?![型级級期]))*+")
_JOINING_HYPHEN = regex.compile(r"(?<=[\p{L}\p{M}])[-‐‑–－](?=[\p{L}\d])|(?<=\d)[-‐‑–－](?=\p{L})")
_HAN, _LATIN, _MARK = (regex.compile(rf"\p{{{name}}}") for name in ("Han", "Latin", "Mn"))


class Folded:
    """A text's words in one string, `form`, with no spacing. Each is as `spell` gives it.

    `starts` and `ends` give the text's offset for each place in `form` where a word of the `rule` starts or ends.
    None does so inside a number. A `wall` stands before each new block.
    """

    def __init__(self, text: str, rule: str, spell: Callable[[str], str], wall: str = "") -> None:
        clean, origins = clean_text(text)
        blocks = Lines(clean).block_starts() if wall and has_break(clean) else set()
        in_numbers = {offset for match in _NUMBER.finditer(clean) for offset in range(match.start() + 1, match.end())}
        self.starts: dict[int, int] = {}
        self.ends: dict[int, int] = {}
        parts, size = list[str](), 0
        for start, end in split_words(clean, rule):
            if start in blocks:
                parts.append(wall)
                size += len(wall)
            if word := _spell_character(spell, clean[start]) if end == start + 1 else spell(clean[start:end]):
                parts.append(word)
                if start not in in_numbers and word != MAYBE_HYPHEN:
                    self.starts[size] = origins[start]
                size += len(word)
                if end not in in_numbers:
                    self.ends[size] = origins[end - 1] + 1
        self.form = "".join(parts)


@lru_cache(20_000)
def _spell_character(spell: Callable[[str], str], character: str) -> str:
    return spell(character)  # in Chinese, each is a word


def spellings(clean: str) -> list[str]:
    """Of a clean text, with and without each hyphen that stood at a line end. The first has the fewest."""
    first, *rest = clean.split(MAYBE_HYPHEN, MOST_HYPHENS)
    found = [first]
    for part in rest:
        found = [start + hyphen + part.replace(MAYBE_HYPHEN, "") for start in found for hyphen in ("", "-")]
    return found


def fold(text: str, *, keep_case: bool = False) -> str:
    """`Alpha - Methyl  histamine™` gives `alpha-methyl histamine`. Dashes and quotes become the keyboard's."""
    if not text.isascii():
        text = normalize("NFKC", _HIDDEN.sub("", text).translate(_PLAIN_MARKS))
    parts: list[str] = []
    for part in (text if keep_case else text.casefold()).split():
        parts.append(f" {part}" if parts and needs_space(parts[-1], part) else part)
    return "".join(parts)


def loosen(text: str, *, keep_case: bool = False) -> str:
    """As `fold`, with no accents or traditional characters, and with a space for a hyphen that joins two words.

    So two different words can become one, as año and ano do. An exact spelling must be tried first.
    """
    folded = fold(_JOINING_HYPHEN.sub(" ", text), keep_case=keep_case)
    return folded if folded.isascii() else "".join(map(_plain_character, folded))


@cache
def _plain_character(character: str) -> str:
    """One at a time, so that a term and a text agree whatever stands around it."""
    if _HAN.match(character):
        return _simplifier().convert(character)
    return _MARK.sub("", normalize("NFD", character)) if _LATIN.match(character) else character


@cache
def _simplifier() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


def needs_space(before: str, after: str) -> bool:
    """Only between two letters of a script with spaces, or two digits, does it matter: `a trophy` is no `atrophy`."""
    return (kind := _kind(before[-1])) is not None and kind == _kind(after[0])


@cache
def _kind(character: str) -> str | None:
    if character.isdecimal():
        return "digit"
    return "letter" if len(split_words(f"a{character}", "mixed")) == 1 else None
