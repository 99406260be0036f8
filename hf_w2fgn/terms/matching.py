"""Finding a list's terms in a text: whole words, and of two that overlap the longer."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import regex

from ..core.entities import Entity
from ..core.errors import InputError
from ..core.text_line_breaks import BREAK, ITEM, Lines
from ..core.text_words import split_words
from .folding import HIDDEN, WRAP, fold, needs_space
from .reading import TermList

logger = logging.getLogger(__name__)

WORD_RULE = "doses"
SHORT = 4  # letters. A term in capitals that has no more keeps its case

_CUT_WORD = regex.compile(rf"(?<=\p{{L}})[\-‐]{WRAP}(?=\p{{L}})")
_HIDDEN_OR_CUT = regex.compile(f"{HIDDEN.pattern}|{_CUT_WORD.pattern}")
_BREAK = regex.compile(rf"\r*+\n|[{BREAK}]")


class Match(NamedTuple):
    start: int
    end: int
    row: int  # of the list
    length: int  # of the folded term


class Matcher:
    """At each word of the folded text, a trie gives the folded terms that start there."""

    def __init__(self, terms: TermList) -> None:
        self.terms = terms
        self._any_case: dict[str, int] = {}  # the row of each folded term
        self._own_case: dict[str, int] = {}
        self._unclear: set[int] = set()  # the rows whose term has another code elsewhere
        short = SHORT - _is_in_capitals(terms.terms)
        for row, term in enumerate(terms.terms):
            self._add(row, keep_case=_keeps_case(term, short))
        if self._unclear:
            logger.warning(
                "%s: %r has several codes. The matches of such terms, of which there are %d, get none from the list.",
                *(terms.where(first := min(self._unclear)), terms.terms[first], len(self._unclear)),
            )
        self._cased = set(map(fold, self._own_case))
        keys = [*self._any_case, *self._cased]
        self._prefixes, self._longest = self._index(keys), max(map(len, keys), default=0)
        self.types = sorted(map(str, set(terms.types)))

    @staticmethod
    def _index(keys: list[str]) -> Callable[[str], Iterable[str]]:
        """A function from a text to the keys that it begins with."""
        from marisa_trie import Trie

        return partial(Trie.prefixes, Trie(keys, num_tries=1))

    def _add(self, row: int, *, keep_case: bool) -> None:
        terms, rows = self.terms, self._own_case if keep_case else self._any_case
        if not (key := fold(terms.terms[row], keep_case=keep_case)):
            raise InputError(f"{terms.where(row)}: the term is empty. Fill it in, or remove the row.")
        if terms.types[row] is None:
            raise InputError(
                f'{terms.where(row)}: {terms.terms[row]!r:.80} has no type. Give it one in a column named "type", or '
                "give all such terms one with --term_type (type= in Python)."
            )
        if (first := rows.setdefault(key, row)) == row:
            return
        if terms.types[first] != terms.types[row]:
            raise InputError(
                f"{terms.where(row)}: {terms.terms[row]!r:.80} has the type {terms.types[row]}, but on "
                f"{terms.place(first)} {terms.terms[first]!r:.80} has the type {terms.types[first]}. Keep one of them."
            )
        if terms.codes[first] is None and terms.codes[row]:
            rows[key] = row
        elif terms.codes[row] not in (None, terms.codes[first]):
            self._unclear.add(first)

    def find(self, text: str) -> list[Entity]:
        return [self.entity(text, match) for match in self.matches(text)]

    def entity(self, text: str, match: Match) -> Entity:
        (start, end, row, _), terms = match, self.terms
        code, name = (None, None) if row in self._unclear else (terms.codes[row], terms.names[row])
        label, code_score = str(terms.types[row]), None if code is None else 1.0
        return Entity(label, ((start, end),), text[start:end], 1.0, code=code, code_name=name, code_score=code_score)

    def matches(self, text: str) -> list[Match]:
        """In order. Of two that overlap and are as long, the first stays."""
        found = list(self._candidates(text, HIDDEN))
        if _CUT_WORD.search(text):  # a hyphen at a line's end may be the term's, or only cut a word
            found += self._candidates(text, _HIDDEN_OR_CUT)
        taken, kept = bytearray(len(text)), []
        for match in sorted(found, key=lambda match: (-match.length, match.start)):
            if taken.find(1, match.start, match.end) < 0:
                taken[match.start : match.end] = b"\1" * (match.end - match.start)
                kept.append(match)
        return sorted(kept)

    def _candidates(self, text: str, hidden: regex.Pattern[str]) -> Iterator[Match]:
        origins: Sequence[int] = range(len(text))
        if dropped := {offset for match in hidden.finditer(text) for offset in range(*match.span())}:
            origins, text = [offset for offset in origins if offset not in dropped], hidden.sub("", text)
        folded, starts, ends = _fold_words(text)
        for position, start in starts.items():
            for key in self._prefixes(folded[position : position + self._longest]):
                if end := ends.get(position + len(key), 0):
                    row = self._any_case.get(key)
                    if key in self._cased:
                        row = self._own_case.get(fold(text[start:end], keep_case=True), row)
                    if row is not None:
                        yield Match(origins[start], origins[end - 1] + 1, row, len(key))


def _fold_words(text: str) -> tuple[str, dict[int, int], dict[int, int]]:
    """The folded text, and where the words that start and that end at its offsets do so in `text`."""
    parts, starts, ends = list[str](), {}, {}
    size, last, blocks = 0, 0, set(_block_starts(text))
    for start, end in split_words(text, WORD_RULE):
        if part := fold(text[start:end]):
            is_spaced = parts and start > last and needs_space(parts[-1], part)
            gap = "\n" if start in blocks else " " if is_spaced else ""  # no folded term has a line break
            parts.append(gap + part)
            starts[size + len(gap)] = start
            size, last = size + len(parts[-1]), end
            ends[size] = end
    return "".join(parts), starts, ends


def _block_starts(text: str) -> Iterator[int]:
    """A match may run over a line break, but not into a heading, an item or a new paragraph."""
    if _BREAK.search(text):
        lines = Lines(text)
        for index, start, end in lines.breaks():
            if ITEM.match(lines.lines[index + 1]) or (
                _BREAK.findall(text, start, end)[1:] and not lines.is_wrap(index)
            ):
                yield end


def _keeps_case(term: str, short: int) -> bool:
    """`ALL` is not "all", and `Mg` is not "mg"."""
    letters = "" if len(term) > 3 * short else "".join(filter(str.isalpha, term))
    capitals = sum(map(str.isupper, letters))
    return 0 < capitals == len(letters) <= short or (
        len(letters) == 2 and letters[0].isupper() and letters[1].islower()
    )


def _is_in_capitals(terms: Sequence[str]) -> bool:
    """In such a list, a term of four letters is more likely a word, as `PAIN` is, than an abbreviation."""
    longer = [term.isupper() for term in terms if len(term) > SHORT + 2]
    return sum(longer) > max(len(longer) / 2, 2)
