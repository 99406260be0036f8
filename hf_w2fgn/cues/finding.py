"""Finding cues with the matcher of term lists, in only those stretches of a text that are made of the cues' words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..core.text_words import split_words
from ..terms.folding import loosen
from ..terms.matching import Matcher
from ..terms.reading import TermList
from .table import Rule

KEPT_STRETCHES = 20_000

LETTER = r"[a-zß-\u1fff]"  # in lower case, of the scripts that have spaces


class Cue(NamedTuple):
    start: int
    end: int
    rules: tuple[Rule, ...]


class Finder:
    def __init__(self, table: Mapping[str, tuple[Rule, ...]]) -> None:
        blank: list[str | None] = [None] * len(table)
        self._matcher, self._rules = (
            Matcher(TermList(list(table), ["cue"] * len(table), blank, blank)),
            [*table.values()],
        )
        cues = [[cue[start:end] for start, end in split_words(cue, Matcher.word_rule)] for cue in map(loosen, table)]
        first, later = _any_of(words[0] for words in cues), _any_of(word for words in cues for word in words[1:])
        self._stretch = re.compile(rf"{first}(?:[^\S\r\n]*+-?{later}){{0,20}}+")
        self._found: dict[str, list[Cue]] = {}  # by stretch. These hold only the table's own words

    def find(self, plain: str, start: int, end: int) -> Iterator[Cue]:
        """In order, in that part of a text that is `plain`."""
        for stretch in self._stretch.finditer(plain, start, end):
            if (cues := self._found.get(stretch[0])) is None:
                cues = self._match(stretch[0])
            for first, last, rules in cues:
                yield Cue(stretch.start() + first, stretch.start() + last, rules)

    def _match(self, stretch: str) -> list[Cue]:
        cues = [Cue(match.start, match.end, self._rules[match.row]) for match in self._matcher.matches(stretch)]
        if len(self._found) < KEPT_STRETCHES:
            self._found[stretch] = cues
        return cues


def plain_text(text: str) -> str:
    """Each character as the matcher reads it, and in its place."""
    return text.lower() if text.isascii() else text.translate(_PLAIN)


class _Plain(dict[int, str]):
    def __missing__(self, number: int) -> str:
        loose = loosen(character := chr(number))
        self[number] = loose if len(loose) == 1 else character
        return self[number]


_PLAIN = _Plain()


def _any_of(words: Iterable[str]) -> str:
    """Words with the same first letter share a branch, so that few are tried."""
    marks, rests = "", defaultdict(list)
    for word in sorted(set(words)):
        if len(word) == 1 and not re.match(LETTER, word):
            marks += word
        else:
            rests[word[0]].append(re.escape(word[1:]))
    branches = "|".join(f"{re.escape(first)}(?:{'|'.join(ends)})" for first, ends in rests.items())
    choices = [f"(?<!{LETTER})(?:{branches})(?!{LETTER})"] * bool(branches) + [f"[{re.escape(marks)}]"] * bool(marks)
    return f"(?:{'|'.join(choices) or '(?!)'})"
