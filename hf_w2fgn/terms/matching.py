"""Finding a list's terms in a text: whole words, and of two that overlap the longer."""

import logging
from collections.abc import Iterator, Sequence

import regex
from marisa_trie import Trie

from ..core.entities import Entity
from ..core.errors import InputError
from ..core.line_breaks import BREAK
from ..core.words import split_words
from .folding import HIDDEN, fold, needs_space
from .reading import TermList

logger = logging.getLogger(__name__)

WORD_RULE = "doses"
SHORT = 4  # letters. A term in capitals with no more of them keeps its case

_WRAP = rf"[ \t]*+(?:\r\n|[{BREAK}])[ \t]*+"
_CUT_WORD = regex.compile(rf"(?<=\p{{L}})[\-‐]{_WRAP}(?=\p{{L}})")
_HIDDEN_OR_CUT = regex.compile(f"{HIDDEN.pattern}|{_CUT_WORD.pattern}")
_BREAKS = regex.compile(rf"\r*\n|[{BREAK}]")


class Matcher:
    """A trie of the folded terms is asked, at each word, which of them start there."""

    def __init__(self, terms: TermList) -> None:
        self.terms = terms
        self._any_case: dict[str, int] = {}  # a row for each folded term
        self._own_case: dict[str, int] = {}
        for row, term in enumerate(terms.terms):
            if terms.types[row] is None:
                raise InputError(f"{terms.where(row)}: the term has no type. Name one with --term_type.")
            cased = len(term) < 12 and term.isupper() and sum(map(str.isalpha, term)) <= SHORT
            (self._own_case if cased else self._any_case).setdefault(fold(term, keep_case=cased), row)
        self._trie = Trie([*self._any_case, *map(str.casefold, self._own_case)])
        self._longest = max(map(len, [*self._any_case, *self._own_case]))

    def find(self, text: str) -> list[Entity]:
        found = list(self._candidates(text, HIDDEN))
        if _CUT_WORD.search(text):
            found += self._candidates(text, _HIDDEN_OR_CUT)
        taken, entities, terms = bytearray(len(text)), [], self.terms
        for _, start, end, row in sorted(found, key=lambda own: (-own[0], own[1])):
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                code = terms.codes[row]
                entities.append(
                    Entity(
                        str(terms.types[row]),
                        ((start, end),),
                        text[start:end],
                        1.0,
                        code=code,
                        code_name=terms.names[row] if code else None,
                        code_score=1.0 if code else None,
                    )
                )
        return sorted(entities, key=lambda entity: entity.start)

    def _candidates(self, text: str, hidden: regex.Pattern[str]) -> Iterator[tuple[int, int, int, int]]:
        origins: Sequence[int] = range(len(text))
        if dropped := {offset for match in hidden.finditer(text) for offset in range(*match.span())}:
            origins, text = [offset for offset in origins if offset not in dropped], hidden.sub("", text)
        parts, starts, ends, size, last = [], {}, {}, 0, 0
        for start, end in split_words(text, WORD_RULE):
            if part := fold(text[start:end]):
                if parts and start > last and needs_space(parts[-1], part):
                    parts.append(" ")
                    size += 1
                starts[size] = start
                size, last = size + len(part), end
                ends[size] = end
                parts.append(part)
        folded = "".join(parts)
        for position, start in starts.items():
            for key in self._trie.prefixes(folded[position : position + self._longest]):
                if end := ends.get(position + len(key), 0):
                    row = self._own_case.get(fold(text[start:end], keep_case=True), self._any_case.get(key))
                    if row is not None:
                        yield len(key), origins[start], origins[end - 1] + 1, row
