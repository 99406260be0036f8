"""Finding values that are known to identify: a row's own, those of a list, and those found elsewhere in the text."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path

import regex

from ..core.text_layout import Draft
from ..core.text_words import split_words
from ..terms.folding import fold, loosen
from ..terms.matching import Matcher
from ..terms.reading import TermList
from .identifiers import IS_MEASURED, Identifier

LONGEST = 300  # characters. A longer value is looked for only by its parts
FEWEST_DIGITS = 4  # of a number that identifies by itself

_ORDINARY = frozenset(Path(__file__).with_name("ordinary_words.txt").read_text(encoding="utf-8").split())
_PARTICLES = {"of", "the", "and", "on", "de", "del", "la", "las", "el", "los", "da", "van", "von", "der", "al", "st"}
_TITLED = regex.compile(
    r"(?i)\b(?:dra?|doctora?|mrs?|ms|miss|sra?|prof|nurse)(?:\.\s*|\s+)\K\p{L}+(?:[-'’]\p{L}\p{L}+)*"
)
_HAN_NAME = regex.compile(r"\p{Han}{2,4}")
_FORMS_OF_ADDRESS = ("{}先生", "{}女士", "{}小姐", "{}某", "{}氏", "{}阿姨", "{}大爷", "{}大妈", "老{}", "小{}")
_DIGIT = regex.compile(r"\d")


class Values(Matcher):
    """Finds each of some values, in any letter case, also where it overlaps another."""

    word_rule, wall = "digits", ""

    def __init__(self, kinds: Mapping[str, str]) -> None:
        self._kinds = [(value, kind) for value, kind in kinds.items() if len(value) <= LONGEST and _is_filled(value)]
        terms = [value.lower() for value, _ in self._kinds]
        super().__init__(TermList(terms, [""] * len(terms), [None] * len(terms), [None] * len(terms)))

    def occurrences(self, text: str) -> Iterator[tuple[Identifier, str]]:
        """Each with its value. A number before a unit is a dose, and stays."""
        for _, start, end, rows in self.candidates(text) if self._kinds else ():
            value, kind = self._kinds[rows[0]]
            if not (value[-1].isdigit() and value[0].isdigit() and IS_MEASURED.match(text, end)):
                yield Identifier(start, end, kind), value


def _is_filled(value: str) -> bool:
    return any(map(str.isalnum, fold(value)))


def _can_identify(value: str) -> bool:
    """An initial, one Chinese character or a small number does not."""
    characters = "".join(filter(str.isalnum, value))
    return len(characters) >= (FEWEST_DIGITS if characters.isdigit() else 2)


class Listed:
    """Staff or places. In lower case, an ordinary word such as "bill" stays, unless a title stands before it."""

    def __init__(self, terms: TermList) -> None:
        kinds = {term: kind or "NAME" for term, kind in zip(terms.terms, terms.types, strict=True)}
        self.kinds, self._values = sorted({*kinds.values()}), Values(kinds)
        self._words = {word: kind for term, kind in kinds.items() for word in loosen(term).replace(",", " ").split()}

    def find(self, text: str) -> Iterator[Identifier]:
        for found, _ in self._values.occurrences(text):
            if text[found.start : found.end] not in _ORDINARY:
                yield found
        for name in _TITLED.finditer(text):
            if kind := next(filter(None, map(self._words.get, loosen(name[0]).split())), None):
                yield Identifier(*name.span(), kind)


def find_known(text: str, plain: Draft, known: Iterable[tuple[str, str]]) -> Iterator[Identifier]:
    """`known` has pairs of a kind and a value. `plain` is the text's `plain_form`."""
    kinds: dict[str, str] = {}
    for kind, value in known:
        kinds = dict.fromkeys(_parts(value), kind) | kinds
        if len(digits := "".join(str(int(digit)) for digit in _DIGIT.findall(value))) >= FEWEST_DIGITS:
            yield from (Identifier(*plain.original(span), kind) for span in _find_digits(plain.text, digits))
    yield from (found for found, _ in Values(kinds).occurrences(text))


def _parts(value: str) -> Iterator[str]:
    """The whole, each word that can identify by itself, and each two words that stand together, as in "Apt 4"."""
    spans = [span for span in split_words(value, "mixed") if _is_filled(value[slice(*span)])]
    words = [value[start:end] for start, end in spans]
    yield from filter(_can_identify, [value, *(word for word in words if word.lower() not in _PARTICLES)])
    for (start, _), (_, end) in pairwise(spans):
        if not {*value[start:end].lower().split()} <= _PARTICLES and _can_identify(value[start:end]):
            yield value[start:end]
    if words[1:] and all(map(str.isalpha, words)):
        yield "".join(words)  # as in a user name
    if _HAN_NAME.fullmatch(name := "".join(words)):
        yield from (form.format(name[0]) for form in _FORMS_OF_ADDRESS)


def _find_digits(text: str, digits: str) -> Iterator[tuple[int, int]]:
    """However they are grouped or wrapped, and with any zeros before them, which a spreadsheet drops."""
    digits = short if len(short := digits.lstrip("0")) >= FEWEST_DIGITS else digits
    places = [digit.start() for digit in _DIGIT.finditer(text)]
    every = "".join(text[place] for place in places)
    first = every.find(digits)
    while first >= 0:
        matched = places[first : first + len(digits)]
        start, end = matched[0], matched[-1] + 1
        while start and text[start - 1] == "0":
            start -= 1
        gaps = (text[before + 1 : after] for before, after in pairwise(matched))
        is_whole = not (text[start - 1 : start].isdigit() or text[end : end + 1].isdigit())
        is_one_number = all(len(gap) < 3 and not gap.strip(" \n()./-") for gap in gaps)
        if is_whole and is_one_number and not IS_MEASURED.match(text, end):
            yield start, end
        first = every.find(digits, first + 1)


def find_repeats(text: str, found: Iterable[Identifier]) -> Iterator[Identifier]:
    """What was found with a capital is not looked for in lower case, so the name May leaves the word "may"."""
    kinds = {text[start:end]: kind for start, end, kind in found if _can_identify(text[start:end])}
    in_lower_case = {loosen(value) for value in kinds if value.islower()}
    for repeat, value in Values(kinds).occurrences(text):
        if not text[repeat.start : repeat.end].islower() or loosen(value) in in_lower_case:
            yield repeat
