"""Phone numbers, cards, accounts and national ids among the runs of digits in a text's `plain_form`."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import regex

from ..core.errors import InputError
from .identifiers import IS_MEASURED, Identifier

try:
    import phonenumbers
    from stdnum import iban, luhn
    from stdnum.cn import ric
    from stdnum.es import ccc
    from stdnum.gb import nhs
except ImportError:
    raise InputError(
        "Redacting needs phonenumbers and python-stdnum. In a clone of hf_w2fgn, run: pip install '.[redact]'"
    ) from None

PHONE, CARD, ACCOUNT, ID = "PHONE", "CARD", "ACCOUNT", "ID"
FEWEST_DIGITS, MOST_DIGITS, MOST_GROUPS = 8, 20, 8
TOO_LONG_FOR_A_VALUE = 9  # digits with no mark between them

# How many digits people put in each group of a national number.
_GROUPS = {
    "US": regex.compile(r"(1 )?(3 3 4|3 7|10)|11"),
    "CN": regex.compile(r"(2 )?(1[0-2]|[34] (7|8|[34] 4)|3 3 5|3 5 3)|13"),
    "ES": regex.compile(r"(2 )?(9|3 3 3|3 2 2 2|2 3 2 2|3 6|2 7)|11"),
}
_CARD_GROUPS = regex.compile(r"1[3-9]|4 4 4 [1-4]( [1-3])?|4 6 [45]|6 13")
# Nothing else is written like these, so one with a wrong digit goes too.
_BY_SHAPE = {
    PHONE: regex.compile(r"(\+?1[ .-]?)?(\(\d{3}\) ?\d{3}[ .-]?|\d{3}[ /.-]\d{3}[.-])\d{4}|\(0\d{2,3}\)[ -]?\d{7,8}"),
    ID: regex.compile(r"\d{3}-\d\d-\d{4}|\d{6}[ -]\d{8}[ -]\d{3}[\dX]|\d\d[ /-]\d{7,8}[ /-]\d\d"),
    CARD: regex.compile(r"\d{4}(-\d{4}){3}"),
}

_GROUP = regex.compile(r"(?:\(?\+\s?)?\(?\d++\)?")
_RUN = regex.compile(
    rf"(?=[(+\d])(?<group>{_GROUP.pattern})(?:(?:\s?[./-]\s?|\s)?(?=[(\d])(?<group>{_GROUP.pattern}))*+"
)
_DIGITS = regex.compile(r"[\dXx]+")
_CHECK_LETTER = regex.compile(r"\n?[Xx]")  # a Chinese resident id may end in it
_EXTENSION = regex.compile(r"(?i),? ?(?:ext\.?|extension|x|转|分机) ?\d{1,5}(?!\d)")
_MARKED_BREAK = regex.compile(r"(?<=[./)-])\n|\n(?=[./-])")
_IBAN = regex.compile(r"(?<![A-Z\d])[A-Z]{2}\d\d(?<part>\s?[A-Z\d]){11,30}")


def find_numbers(text: str) -> Iterator[Identifier]:
    for run in _RUN.finditer(text):
        if run.end() - run.start() >= FEWEST_DIGITS:
            yield from _numbers_among(text, run.spans("group"))
    for match in _IBAN.finditer(text, overlapped=True):
        ends = (end for end in reversed(match.ends("part")) if not text[end : end + 1].isdigit())
        if end := next((end for end in ends if iban.is_valid(text[match.start() : end].replace("\n", ""))), None):
            yield Identifier(match.start(), end, ACCOUNT)


def _numbers_among(text: str, groups: list[tuple[int, int]]) -> Iterator[Identifier]:
    """Any stretch of a run's groups may be a number, since another can stand right beside it."""
    sizes = [sum(map(str.isdigit, text[start:end])) for start, end in groups]
    gaps = [text[end:start] for (_, end), (start, _) in pairwise(groups)]

    def is_in_series(first: int, last: int) -> bool:
        """Three numbers of three digits are a phone number, but not in a row of ten."""
        beside = [(gap, other) for gap, other in ((first - 1, first - 1), (last, last + 1)) if 0 <= gap < len(gaps)]
        is_plain = max(sizes[first : last + 1]) < 4 and "+" not in text[slice(*groups[first])]
        return is_plain and any(gaps[gap] == gaps[first] and sizes[other] < 4 for gap, other in beside)

    for first, (start, _) in enumerate(groups):
        is_fraction = first > 0 and text[groups[first - 1][0] : start] == "0."
        for last in () if is_fraction else range(first, min(first + MOST_GROUPS, len(groups))):
            digits, end = sum(sizes[first : last + 1]), groups[last][1]
            if digits > MOST_DIGITS and last > first:
                break
            if digits < FEWEST_DIGITS or IS_MEASURED.match(text, end):
                continue
            end = letter.end() if digits == 17 and (letter := _CHECK_LETTER.match(text, end)) else end
            left, right = _without_stray_bracket(text, start, end)
            if kind := _kind(text[left:right], is_in_series=is_in_series(first, last)):
                extension = _EXTENSION.match(text, right) if kind == PHONE else None
                yield Identifier(left, extension.end() if extension else right, kind)


def _without_stray_bracket(text: str, start: int, end: int) -> tuple[int, int]:
    end -= text[end - 1] == ")"
    return start + (text.count("(", start, end) > text.count(")", start, end) and text[start] == "("), end


def _kind(number: str, *, is_in_series: bool) -> str | None:
    """A line may have been wrapped between two groups, or inside one."""
    number = _MARKED_BREAK.sub("", number).strip().upper()
    if number.count("\n") > 1:
        return None
    for reading in dict.fromkeys([number.replace("\n", " "), number.replace("\n", "")]):
        if kind := next((kind for kind, shape in _BY_SHAPE.items() if shape.fullmatch(reading)), None):
            return kind
        if not is_in_series and (kind := _checked_kind(reading)):
            return kind
    longest = TOO_LONG_FOR_A_VALUE if "\n" not in number else 15
    return ID if _DIGITS.fullmatch(whole := number.replace("\n", "")) and len(whole) >= longest else None


def _checked_kind(number: str) -> str | None:
    groups = _DIGITS.findall(number)
    digits, shape = "".join(groups), " ".join(str(len(group)) for group in groups)
    if (
        len(digits) == 18
        and digits[:-1].isdigit()
        and len(groups[0]) > 2
        and ric.calc_check_digit(digits) == digits[-1]
    ):
        return ID
    if not digits.isdigit():
        return None
    if "+" in number or digits.startswith(("00", "011")):
        international = "+" + number.lstrip("(+ ").removeprefix("00").removeprefix("011")
        if _is_phone(international, None, _has_full_length):
            return PHONE
    regions = (region for region, shapes in _GROUPS.items() if shapes.fullmatch(shape))
    if any(_is_phone(number, region, phonenumbers.is_valid_number) for region in regions):
        return PHONE
    if _CARD_GROUPS.fullmatch(shape) and digits[0] in "23456" and luhn.is_valid(digits):
        return CARD
    if shape in ("4 4 2 10", "4 4 4 4 4") and ccc.is_valid(digits):
        return ACCOUNT
    return ID if (shape == "3 3 4" and nhs.is_valid(digits)) or shape == "3 2 4" else None


def _has_full_length(number: Any) -> bool:
    return phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE


def _is_phone(number: str, region: str | None, check: Callable[[Any], bool]) -> bool:
    try:
        return check(phonenumbers.parse(number, region))
    except phonenumbers.NumberParseException:
        return False
