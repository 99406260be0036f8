"""A list's terms and people's coded examples, indexed to give the entries that may fit a mention."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import regex

from ...core.errors import InputError
from ...core.text_layout import clean_text
from ..folding import fold, spellings
from ..reading import TermList
from .composites import items
from .ngrams import TERM_WEIGHT, NgramIndex
from .wording import Wording

MOST_OF_TERM = 0.6
ROWS_A_CODE = 4  # so many times more entries than codes are looked at

_ASIDE = regex.compile(r"\[([^\]]+)\]")

wording_of = lru_cache(100_000)(Wording)  # of an entry


class Mention(NamedTuple):
    type: str | None  # as `Catalogue.type_of` gives it
    text: str


class Entry(NamedTuple):
    text: str
    type: str | None
    code: str
    documents: tuple[int, ...] = ()  # of the examples, the one for each mention with this text and code


class Hidden(NamedTuple):
    """What a mention must do without, if the scorer is to learn from it."""

    document: int | None = None
    key: str | None = None
    codes: tuple[str, ...] = ()  # the right ones. They can be candidates, but teach nothing about other codes

    def votes(self, entry: Entry) -> int:
        return len(entry.documents) - entry.documents.count(self.document)

    def leaves(self, entry: Entry) -> bool:
        is_left = not entry.documents or self.votes(entry) > 0
        return is_left and (self.key is None or wording_of(entry.text).key != self.key)


NOTHING = Hidden()


class Question(NamedTuple):
    type: str | None
    wording: Wording
    hidden: Hidden = NOTHING


class Candidate(NamedTuple):
    entry: Entry
    likeness: float
    of_term: float
    of_mention: float


class Catalogue:
    """Entries with the same `Wording.key` lie in one group."""

    def __init__(self, terms: TermList, examples: Iterable[tuple[int, str, str, str]] = ()) -> None:
        """Each example is a document's number, a type, a mention and a code."""
        named = zip(reversed(terms.codes), reversed(terms.names), strict=True)
        self.names = {code: name for code, name in named if code and name}
        self._groups: dict[str, list[Entry]] = {}
        self.types: set[str | None] = set()
        self.entries: list[Entry] = []  # those with one code, and no two alike
        self.concepts: dict[str, list[Entry]] = defaultdict(list)
        for term, label, code in zip(terms.terms, terms.types, terms.codes, strict=True):
            if code:
                self.names.setdefault(code, term)
                for text in _with_and_without_asides(term):
                    self._add(Entry(text, _folded(label), code))
        if not self._groups:
            raise InputError(f'{terms.source} has no codes to link to. Give its terms a column named "code".')
        is_typed, mentions = self.types != {None}, defaultdict(list)
        self.uses: dict[str, set[int]] = {}  # the documents that have each code
        for document, label, text, code in examples:
            mentions[text, _folded(label) if is_typed else None, code].append(document)
            for part in self.parts(code):
                self.uses.setdefault(part, set()).add(document)
        self._examples = [Entry(*example, tuple(documents)) for example, documents in mentions.items()]
        for entry in self._examples:
            self._add(entry)
        self._index = NgramIndex([wording_of(entry.text).words for entry in self.entries])
        self._type_numbers = {label: number for number, label in enumerate([None, *self.types - {None}])}
        self._entry_types = np.array([self._type_numbers[entry.type] for entry in self.entries], np.int32)

    def _add(self, entry: Entry) -> None:
        if key := wording_of(entry.text).key:
            group = self._groups.setdefault(key, [])
            if not (self.parts(entry.code)[1:] or any(old[1:3] == entry[1:3] and not old.documents for old in group)):
                self.entries.append(entry)
                self.concepts[entry.code].append(entry)
            group.append(entry)
            self.types.add(entry.type)

    def type_of(self, label: str) -> str | None:
        """None where only the terms that have no type apply."""
        return folded if (folded := _folded(label)) in self.types else None

    def covers(self, label: str) -> bool:
        return self.type_of(label) in self.types

    def parts(self, code: str) -> list[str]:
        return [code] if code in self.names else [part.strip() for part in code.split("|")]

    def name_of(self, code: str) -> str | None:
        names = list(map(self.names.get, self.parts(code)))
        return "|".join(name or "" for name in names) if any(names) else None

    def count_uses(self, code: str, hidden: Hidden) -> int:
        return len(documents := self.uses.get(code, ())) - (hidden.document in documents)

    def sample(self, count: int) -> list[str]:
        return [entry.text for entry in self.entries[:: max(len(self.entries) // count, 1)]]

    def read(self, label: str, text: str) -> Mention:
        """The list's own terms and words decide whether a hyphen at a line end has cut a word."""
        first, *others = (Mention(self.type_of(label), spelling) for spelling in spellings(clean_text(text).text))
        return min([first, *others], key=self._strangeness) if others else first

    def _strangeness(self, mention: Mention) -> tuple[bool, bool, int]:
        terms = {fold(entry.text) for entry in self.same_words(mention)}
        return fold(mention.text) not in terms, not terms, len(Wording(mention.text).bag - self.vocabulary.keys())

    @cached_property
    def vocabulary(self) -> Counter[str]:
        """How many codes have each word."""
        bags = (
            {word for entry in entries for word in wording_of(entry.text).words} for entries in self.concepts.values()
        )
        return Counter(word for bag in bags for word in bag)

    def same_words(self, mention: Mention, hidden: Hidden = NOTHING) -> list[Entry]:
        group = self._groups.get(Wording(mention.text).key, ())
        entries = [entry for entry in group if entry.type in (None, mention.type) and hidden.leaves(entry)]
        if not entries and mention.text.endswith("s") and mention.text[:-1].isupper():  # as in UTIs
            return self.same_words(mention._replace(text=mention.text[:-1]), hidden)
        return entries

    def items_of(self, mention: Mention, hidden: Hidden = NOTHING) -> list[Mention]:
        """The items of a mention that is a list, unless it is known as a whole."""
        if (texts := items(mention.text)) == [mention.text] or self.same_words(mention, hidden):
            return [mention]
        return [Mention(mention.type, text) for text in texts]

    def rehearsals(self) -> Iterator[tuple[Mention, Hidden]]:
        """Each item of each example, as if its document were new."""
        for entry in self._examples:
            for document in dict.fromkeys(entry.documents):
                hidden = Hidden(document, codes=tuple(self.parts(entry.code)))
                yield from ((item, hidden) for item in self.items_of(Mention(entry.type, entry.text), hidden))

    def similar(self, questions: Sequence[Question], count: int, least: float) -> Iterator[list[Candidate]]:
        """So many codes for each, the best first. Each has the entry that is spelled most alike, of those that agree.

        One with under the `least` share of the best likeness is left out, unless the mention has most of its term.
        """
        found = self._index.search([question.wording.words for question in questions])
        for question, (rows, of_term, of_mention) in zip(questions, found, strict=True):
            types, likeness = self._entry_types[rows], of_term**TERM_WEIGHT * of_mention ** (1 - TERM_WEIGHT)
            kept = np.flatnonzero((types == 0) | (types == self._type_numbers[question.type]))
            if len(kept) > (most := ROWS_A_CODE * count):
                kept = np.sort(kept[np.argpartition(-likeness[kept], most)[:most]])
            kept = kept[np.argsort(-likeness[kept], kind="stable")]
            columns = (array[kept].tolist() for array in (rows, likeness, of_term, of_mention))
            best: dict[str, Candidate] = {}
            floor = 0.0
            for row, *shares in zip(*columns, strict=True):
                if (entry := self.entries[row]).code in best or (shares[0] < floor and shares[1] < MOST_OF_TERM):
                    continue
                if question.hidden.leaves(entry) and self._agrees(question.wording, entry):
                    best[entry.code] = Candidate(entry, *shares)
                    floor = floor or least * shares[0]
                    if len(best) == count:
                        break
            yield list(best.values())

    def _agrees(self, wording: Wording, entry: Entry) -> bool:
        """An example may state a side or a number that its code does not, and then any other will do."""
        name = wording_of(self.names.get(entry.code, entry.text))
        families = wording.contradictions(wording_of(entry.text))
        if entry.documents:
            families -= {"side", "height", "number", "label", "degree"} - name.stated.keys()
        return not (families or wording.other_values(name))


def _with_and_without_asides(term: str) -> list[str]:
    """ICD puts synonyms in square brackets. In Chinese, one at the end stands for the whole term."""
    if (
        "[" not in term
        or not (asides := list(_ASIDE.finditer(term)))
        or (asides[0][1].islower() and len(asides[0][1]) < 4)
    ):
        return [term]
    is_whole = asides[-1].end() == len(term) and len(asides[-1][1]) > 2 and not asides[-1][1].isascii()
    return [term, _ASIDE.sub(" ", term), *[asides[-1][1]] * is_whole]


@lru_cache(1024)
def _folded(label: str | None) -> str | None:
    return label and fold(label)
