"""Finding a list's terms in a text: whole words, and of two that overlap the longer."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..core.entities import Entity
from ..core.errors import InputError
from ..core.text_layout import MAYBE_HYPHEN, clean_text
from .folding import Folded, fold, spellings
from .reading import TermList

logger = logging.getLogger(__name__)

WORD_RULE = "doses"
SHORT = 4  # letters. A term in capitals that has no more keeps its case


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
        self._prefixes = self._index(keys)
        self._reach = 2 * max(map(len, keys), default=0)  # a line may end after any letter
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
        taken, kept = bytearray(len(text)), []
        for match in sorted(self._candidates(text), key=lambda match: (-match.length, match.start)):
            if taken.find(1, match.start, match.end) < 0:
                taken[match.start : match.end] = b"\1" * (match.end - match.start)
                kept.append(match)
        return sorted(kept)

    def _candidates(self, text: str) -> Iterator[Match]:
        folded = Folded(text, WORD_RULE)
        prefixes = self._cut_prefixes if MAYBE_HYPHEN in folded.form else self._prefixes
        for place, start in folded.starts.items():
            ahead = folded.form[place : place + self._reach]
            for key in prefixes(ahead):
                end = folded.ends.get(place + _covered(ahead, key))
                if end and (row := self._row(key, text[start:end])) is not None:
                    yield Match(start, end, row, len(key))

    def _cut_prefixes(self, ahead: str) -> Iterable[str]:
        """A hyphen at a line's end may be the term's, or only cut a word. The list says which."""
        if MAYBE_HYPHEN not in ahead:
            return self._prefixes(ahead)
        return dict.fromkeys(key for spelling in spellings(ahead) for key in self._prefixes(spelling))

    def _row(self, key: str, mention: str) -> int | None:
        for spelling in spellings(clean_text(mention).text) if key in self._cased else ():
            if (row := self._own_case.get(fold(spelling, keep_case=True))) is not None and fold(spelling) == key:
                return row
        return self._any_case.get(key)


def _covered(ahead: str, key: str) -> int:
    """How many characters a key takes up, with the hyphens that it drops."""
    if MAYBE_HYPHEN not in ahead:
        return len(key)
    count = 0
    for character in key:
        count += 1 + (ahead[count] == MAYBE_HYPHEN and character != "-")
    return count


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
