"""Mentions of several things, such as "breast and ovarian cancer" or "恶心、呕吐"."""

import regex

MOST_PARTS = 8
MOST_SHARED = 6  # words, or characters of Chinese

_AND = regex.compile(r"(?i)[,/;、，；和或与與]|以?及|\b(?:and|or)\b")
_WORD = regex.compile(r"\p{Han}|[^\s\p{Han}]+")


def readings(mention: str) -> list[list[str]]:
    """Ways to give each part in full. The parts share the end of the last, the start of the first, or nothing."""
    parts = list(filter(None, map(str.strip, _AND.split(mention))))
    if not 1 < len(parts) <= MOST_PARTS:
        return []
    first, last = parts[0], parts[-1]
    ends = [last[word.start() :] for word in _WORD.finditer(last)][1:][-MOST_SHARED:]
    starts = [first[: word.end()] for word in _WORD.finditer(first)][:-1][:MOST_SHARED]
    return [
        *([*(f"{part} {end}" for part in parts[:-1]), last] for end in ends),
        *([first, *(f"{start} {part}" for part in parts[1:])] for start in reversed(starts)),
        parts,
    ]
