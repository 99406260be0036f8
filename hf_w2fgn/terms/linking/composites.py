"""Mentions of several things, such as "breast and ovarian cancer" or "1.高血压 2.冠心病"."""

import regex

MOST_PARTS = 8
MOST_SHARED = 6  # words, or characters of Chinese

_AND = regex.compile(r"(?i)[,/;、，；和或与與]|以?及|\b(?:and|or)\b")
_WORD = regex.compile(r"\p{Han}|[^\s\p{Han}]+")
# In English a comma is often within one name, as in "diabetes, type 2". In Chinese even a space parts two.
_NEXT_ITEM = regex.compile(
    r"[;；。?？]|(?:^|(?<=[\s\p{Han}]))[(（]?\d{1,2}(?:[)）、]|[.．](?!\d(?![型级期])))|(?<=\p{Han}[)）]?)[,，、\s]\s*(?=[\p{Han}])"
)
_DENIAL = regex.compile(r"(?i)\b(?:without|no|not)\b|不伴|否认|未见|无(?!力)")


def items(mention: str) -> list[str]:
    """The items of a list. A denial may reach over those after it, so they stay with it."""
    denial = _DENIAL.search(mention)
    end = denial.start() if denial else len(mention)
    *parts, last = _NEXT_ITEM.split(mention[:end])
    return [part for part in map(str.strip, [*parts, last + mention[end:]]) if part] or [mention]


def readings(mention: str) -> list[list[str]]:
    """Ways to give each part in full. The parts share the end of the last, the start of the first, or nothing."""
    parts = list(filter(None, map(str.strip, _AND.split(mention))))
    if not 1 < len(parts) <= MOST_PARTS or _DENIAL.search(mention):
        return []
    first, last = parts[0], parts[-1]
    ends = [last[word.start() :] for word in _WORD.finditer(last)][1:][-MOST_SHARED:]
    starts = [first[: word.end()] for word in _WORD.finditer(first)][:-1][:MOST_SHARED]
    return [
        *([*(f"{part} {end}" for part in parts[:-1]), last] for end in ends),
        *([first, *(f"{start} {part}" for part in parts[1:])] for start in reversed(starts)),
        parts,
    ]
