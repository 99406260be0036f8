"""A list's terms and people's coded examples, indexed to give the candidate codes of a mention."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.text_layout import clean_text
from .folding import fold, spellings
from .ngrams import NgramIndex
from .reading import TermList
from .synonyms import Synonyms
from .wording import Qualifiers, normalise

IN_USE = 1.15  # the factor for a code that the examples have

_qualifiers = lru_cache(100_000)(Qualifiers)  # of a list's terms


class Mention(NamedTuple):
    type: str | None  # as `Catalogue.type_of` gives it
    text: str


class Entry(NamedTuple):
    text: str
    type: str | None
    code: str
    votes: int = 0  # how many examples have this text and code


class Candidate(NamedTuple):
    entry: Entry
    likeness: float
    factor: float = 1.0


class Catalogue:
    """Entries with the same words, in any order, lie in one group."""

    def __init__(self, terms: TermList, examples: Iterable[tuple[str, str, str]] = ()) -> None:
        """Each example is a type, a mention and a code."""
        named = zip(reversed(terms.codes), reversed(terms.names), strict=True)
        self.names = {code: name for code, name in named if code and name}
        self._groups: dict[str, list[Entry]] = {}
        self.types: set[str | None] = set()
        for term, label, code in zip(terms.terms, terms.types, terms.codes, strict=True):
            if code:
                self.names.setdefault(code, term)
                self._add(Entry(term, _folded(label), code))
        if not self._groups:
            raise InputError(f'{terms.source} has no codes to link to. Give its terms a column named "code".')
        is_typed = self.types != {None}
        self.uses = Counter[str]()
        for (label, text, code), votes in Counter(examples).items():
            self._add(Entry(text, _folded(label) if is_typed else None, code, votes))
            self.uses[code] += votes
        self._build_index()

    def _add(self, entry: Entry) -> None:
        if words := _bag(normalise(entry.text)):
            self._groups.setdefault(words, []).append(entry)
            self.types.add(entry.type)

    def _build_index(self) -> None:
        self._bags: list[str] = []
        self._rows: list[Entry] = []
        for words, group in self._groups.items():
            for entry in {(entry.type, entry.code): entry for entry in reversed(group)}.values():
                self._bags.append(words)
                self._rows.append(entry)
        codes: dict[str, int] = {}
        concepts = np.array([codes.setdefault(entry.code, len(codes)) for entry in self._rows], np.int32)
        self._index = NgramIndex(self._bags, concepts)
        self._synonyms = Synonyms(zip(self._bags, (entry.code for entry in self._rows), strict=True))
        self._type_numbers = {label: number for number, label in enumerate([None, *self.types - {None}])}
        self._row_types = np.array([self._type_numbers[entry.type] for entry in self._rows], np.int32)
        self._factors = np.array(
            [IN_USE if entry.code in self.uses and "|" not in entry.code else 1 for entry in self._rows], np.float32
        )

    def type_of(self, label: str) -> str | None:
        """None where only the terms that have no type apply."""
        return folded if (folded := _folded(label)) in self.types else None

    def covers(self, label: str) -> bool:
        return self.type_of(label) in self.types

    def name_of(self, code: str) -> str | None:
        names = [self.names.get(part) for part in ([code] if code in self.names else code.split("|"))]
        return "|".join(name or "" for name in names) if any(names) else None

    def sample(self, count: int) -> list[str]:
        return [entry.text for entry in self._rows[:: max(len(self._rows) // count, 1)]]

    def read(self, label: str, text: str) -> Mention:
        """The list's own terms and words decide whether a hyphen at a line end has cut a word."""
        first, *others = (Mention(self.type_of(label), spelling) for spelling in spellings(clean_text(text).text))
        return min([first, *others], key=self._strangeness) if others else first

    def _strangeness(self, mention: Mention) -> tuple[bool, bool, int]:
        terms = {fold(entry.text) for entry in self.same_words(mention)}
        return fold(mention.text) not in terms, not terms, len({*normalise(mention.text).split()} - self._vocabulary)

    @cached_property
    def _vocabulary(self) -> set[str]:
        return {word for words in self._groups for word in words.split()}

    def same_words(self, mention: Mention) -> list[Entry]:
        group = self._groups.get(_bag(normalise(mention.text)), ())
        entries = [entry for entry in group if entry.type in (None, mention.type)]
        if not entries and mention.text.endswith("s") and mention.text[:-1].isupper():  # as in UTIs
            return self.same_words(mention._replace(text=mention.text[:-1]))
        return entries

    def other_words(self, mention: Mention) -> Counter[str]:
        """The codes of the terms that have a synonym for one of its words, each with the evidence for that."""
        evidence = Counter[str]()
        for words, count in self._synonyms.variants(_bag(normalise(mention.text))):
            entries = [entry for entry in self._groups.get(words, ()) if entry.type in (None, mention.type)]
            evidence.update({entry.code: count for entry in entries})
        return evidence

    def similar(self, mentions: Sequence[Mention], count: int) -> Iterator[list[Candidate]]:
        """For each mention, so many entries that are spelled most like it, in the order of the list."""
        normals = [normalise(mention.text) for mention in mentions]
        for mention, words, (rows, scores) in zip(mentions, normals, self._index.search(normals), strict=True):
            types, stated = self._row_types[rows], Qualifiers(words)
            kept = np.flatnonzero((types == 0) | (types == self._type_numbers[mention.type]))
            if len(kept) > count:
                kept = np.sort(kept[np.argpartition(-scores[kept] * self._factors[rows[kept]], count)[:count]])
            yield [
                Candidate(self._rows[row], score, factor * stated.fit(_qualifiers(self._bags[row])))
                for row, score, factor in zip(
                    rows[kept].tolist(), scores[kept].tolist(), self._factors[rows[kept]].tolist(), strict=True
                )
            ]


def _bag(words: str) -> str:
    return " ".join(sorted(words.split()))


@lru_cache(1024)
def _folded(label: str | None) -> str | None:
    return label and fold(label)
