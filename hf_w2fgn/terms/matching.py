"""Finding a list's terms in a text: whole words, and of two that overlap the longer."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import regex

from ..core.entities import Entity
from ..core.errors import InputError
from ..core.text_layout import MAYBE_HYPHEN, clean_text
from ..core.text_words import Span
from .folding import Folded, fold, loosen, spellings
from .hierarchy import most_specific
from .reading import TermList

logger = logging.getLogger(__name__)

SHORT = 4  # letters. A term in capitals that has no more keeps its case

Rows = tuple[int, ...]  # of the list

_HYPHEN_BEFORE, _HYPHEN_AFTER = regex.compile(r"(?r)[\p{Pd}−][ \t]*"), regex.compile(r"[ \t]*[\p{Pd}−]")
_NON = regex.compile(r"(?ri)(?:\bnon[\p{Pd}\s]|(?<![除南])非)\s*")  # "non-Hodgkin lymphoma" holds its opposite


class Match(NamedTuple):
    start: int
    end: int
    row: int  # of the list
    is_clear: bool  # whether its code is the only one of its term and type


class Matcher:
    """At each word of a text, a trie gives the outlines of terms that start there. Then the spellings are compared."""

    word_rule, wall = "doses", "\n"  # no match crosses a wall, which stands before each block of lines
    _loosen = staticmethod(loosen)

    def __init__(self, terms: TermList) -> None:
        self.terms, self._outline = terms, partial(_outline, self._loosen)
        self._exact: dict[str, Rows] = {}  # by the folded term. That has capitals if it keeps its case
        self._loose: dict[str, Rows] = {}  # only the terms that loosening changes
        self._edged: set[str] = set()  # the outlines of terms that start or end with a hyphen, such as ER-
        short = SHORT - _is_in_capitals(terms.terms)
        outlines = [self._add(row, keep_case=_keeps_case(term, short)) for row, term in enumerate(terms.terms)]
        self._prefixes = self._index(list(filter(None, outlines)))
        self._reach = max(map(len, outlines), default=0)
        self.types = sorted(map(str, set(terms.types)))
        self._report_doubts()

    @staticmethod
    def _index(keys: list[str]) -> Callable[[str], Iterable[str]]:
        """A function from a text to the keys that it begins with."""
        from marisa_trie import Trie

        return partial(Trie.prefixes, Trie(keys, num_tries=1))

    def _add(self, row: int, *, keep_case: bool) -> str:
        """Return the term's outline."""
        terms, term = self.terms, self.terms.terms[row]
        if not (folded := fold(term, keep_case=keep_case)):
            raise InputError(f"{terms.where(row)}: the term is empty. Fill it in, or remove the row.")
        if terms.types[row] is None:
            raise InputError(
                f'{terms.where(row)}: {term!r:.80} has no type. Give it one in a column named "type", or '
                "give all such terms one with --term_type (type= in Python)."
            )
        self._exact[folded] = self._joined(self._exact.get(folded, ()), row)
        if (loose := self._loosen(term.replace(" - ", "-"), keep_case=keep_case)) != folded:
            self._loose[loose] = self._joined(self._loose.get(loose, ()), row)
        outline = self._outline(term) if keep_case else loose.replace(" ", "").replace("-", "")
        if "-" in (folded[0], folded[-1]):
            self._edged.add(outline)
        return outline

    def _joined(self, rows: Rows, row: int) -> Rows:
        types, codes = self.terms.types, self.terms.codes
        return rows if any(types[old] == types[row] and codes[old] == codes[row] for old in rows) else (*rows, row)

    def _senses(self, rows: Rows) -> list[tuple[int, bool]]:
        """For each type among the rows of one term, its row and whether its code is clear."""
        if len(rows) == 1:
            return [(rows[0], True)]
        senses, types, codes = [], self.terms.types, self.terms.codes
        for label in dict.fromkeys(types[row] for row in rows):
            typed = [row for row in rows if types[row] == label]
            coded = {code: row for row in reversed(typed) if (code := codes[row])}
            kept = most_specific(coded)
            senses.append((coded[kept[0]] if len(kept) == 1 else typed[0], len(kept) < 2))
        return senses

    def _report_doubts(self) -> None:
        repeated = [self._senses(rows) for rows in self._exact.values() if rows[1:]]
        doubts = {
            "codes": ("get no code", [row for senses in repeated for row, is_clear in senses if not is_clear]),
            "types": ("give an entity of each type", [senses[0][0] for senses in repeated if senses[1:]]),
        }
        for what, (result, rows) in doubts.items():
            if rows:
                logger.warning(
                    "%s: %r has several %s. The matches of such terms, of which there are %d, %s.",
                    *(self.terms.where(first := min(rows)), self.terms.terms[first], what, len(rows), result),
                )

    def find(self, text: str) -> list[Entity]:
        return [self.entity(text, match) for match in self.matches(text)]

    def entity(self, text: str, match: Match) -> Entity:
        (start, end, row, is_clear), terms = match, self.terms
        code, name = (terms.codes[row], terms.names[row]) if is_clear else (None, None)
        label, code_score = str(terms.types[row]), None if code is None else 1.0
        return Entity(label, ((start, end),), text[start:end], 1.0, code=code, code_name=name, code_score=code_score)

    def matches(self, text: str) -> list[Match]:
        """In order. Of two that overlap and are as long, the first stays. A term with two types gives two."""
        taken, kept = bytearray(len(text)), []
        for _, start, end, rows in sorted(self.candidates(text)):
            if taken.find(1, start, end) < 0 and not _NON.match(text, 0, start):
                taken[start:end] = b"\1" * (end - start)
                kept += [Match(start, end, *sense) for sense in self._senses(rows)]
        return sorted(kept, key=lambda match: match.start)

    def candidates(self, text: str) -> Iterator[tuple[int, int, int, Rows]]:
        """Every match, overlapping or not: the length of its outline negated, its start, its end and its rows."""
        folded = Folded(text, self.word_rule, self._outline, self.wall)
        for place, start in folded.starts.items():
            for outline in self._prefixes(folded.form[place : place + self._reach]):
                if end := folded.ends.get(place + len(outline)):
                    for span in _with_hyphens(text, start, end) if outline in self._edged else [(start, end)]:
                        if rows := self._rows(text[span[0] : span[1]]):
                            yield -len(outline), *span, rows
                            break

    def _rows(self, mention: str) -> Rows:
        """A hyphen at a line's end may be the term's, or only cut a word. The list says which."""
        readings = [mention] if mention.isprintable() else spellings(clean_text(mention).text)
        for keep_case, reading in product((True, False), readings):
            if rows := self._exact.get(fold(reading, keep_case=keep_case)):
                return rows
        for keep_case, reading in product((True, False), readings):
            loose = self._loosen(reading, keep_case=keep_case)
            if rows := self._exact.get(loose, ()) + self._loose.get(loose, ()):
                return tuple(sorted(rows))
        return ()


def _outline(spell: Callable[[str], str], text: str) -> str:
    """What all the spellings that match a term have in common."""
    if text.isascii() and text.isalnum():
        return text.lower()
    return spell(text).replace(" ", "").replace("-", "").replace(MAYBE_HYPHEN, "")


def _with_hyphens(text: str, start: int, end: int) -> Iterable[Span]:
    """The span with the hyphens beside it, and without them. The longest is first."""
    before, after = _HYPHEN_BEFORE.match(text, 0, start), _HYPHEN_AFTER.match(text, end)
    return product([before.start(), start] if before else [start], [after.end(), end] if after else [end])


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
