"""Dates in figures, and in English, Spanish and Chinese words. The pattern reads a text's `plain_form`."""

import regex

from .identifiers import UNIT

_DAY, _MONTH, _YEAR = r"(?:3[01]|[12]\d|0?[1-9])", r"(?:1[0-2]|0?[1-9])", r"(?:19|20)\d\d"
_ANY_YEAR = rf"(?:{_YEAR}|\d\d)"
_MARK = r"(?:\s?/+\s?|\n?[.-]\n?)"

_IN_FIGURES = (
    rf"(?:{_DAY}{_MARK}{_MONTH}|{_MONTH}{_MARK}{_DAY}){_MARK}{_YEAR}",
    *(rf"(?:{_DAY}{mark}\n?{_MONTH}|{_MONTH}{mark}\n?{_DAY}){mark}\n?\d\d(?!{mark}\d\b)" for mark in ("/", r"\.", "-")),
    rf"{_YEAR}{_MARK}{_MONTH}{_MARK}{_DAY}",
    rf"\d\d?/\d{{1,3}}/{_YEAR}",  # mistyped
    rf"{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])",
    rf"(?!1/2000|1/2048){_MONTH}[/-]{_YEAR}|{_YEAR}[/-]{_MONTH}|{_YEAR}\.(?:0[1-9]|1[0-2])",  # those are titres
    r"0[1-9]/(?:[0-2]\d|3[01])|(?:[12]\d|3[01])/0[1-9]",
    # Without such a word before it, 7/10 is a score and 2000 a quantity.
    rf"(?<=\b(?i:on|since|dated?|dob|el|día):?\s)(?:{_MONTH}/{_DAY}|{_DAY}/{_MONTH})(?!/)",
    rf"(?<=\b(?i:in|since|until|year|en|desde|hasta)\s){_YEAR}(?:-{_ANY_YEAR})?",
)

_SURE_NAME = (
    "january|february|april|june|july|september|october|november|december"
    "|enero|febrero|marzo|abril|mayo|junio|julio|agosto|sep?tiembre|octubre|noviembre|diciembre"
)
_SHORT_NAME = "march|august|jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec|ene|abr|ago|dic"
_NAME = rf"(?<!\p{{Latin}})(?i:{_SURE_NAME}|{_SHORT_NAME})(?!\p{{Latin}})"
_CLEAR_NAME = rf"(?=\p{{Lu}}|(?i:{_SURE_NAME})){_NAME}"  # with no year, "may" and "ago" are ordinary words
_ORDINAL = (
    r"(?i:(?:(?:twenty|thirty)[-\s])?(?:first|second|third|fourth|fifth|sixth|seventh|eighth|ninth)|tenth|eleventh"
    r"|twelfth|(?:thir|four|fif|six|seven|eigh|nine)teenth|twentieth|thirtieth|primero|treinta(?:\sy\suno)?"
    r"|(?:dieci|veinti)?(?:uno|d[oó]s|tr[eé]s|cuatro|cinco|s[eé]is|siete|ocho|nueve)|diez|once|doce|trece|catorce"
    r"|quince|veinte)"
)
_NUMBERED = rf"(?<![\d.,/]){_DAY}(?i:st|nd|rd|th|º)?"
_DAY_FIRST = rf"(?:(?:{_NUMBERED}\s?(?:-|y|and|al|to)\s?)?{_NUMBERED}|\b{_ORDINAL})(?:\s(?i:of|de)\s|[\s./-]{{0,2}})"
_DAY_LAST = rf"\.?[\s/-]?(?:the\s)?(?:{_DAY}(?i:st|nd|rd|th)?(?:-{_DAY})?|{_ORDINAL})(?![\p{{Latin}}\d])"
_THEN_YEAR = rf"(?:[\s,./-]{{0,3}}(?i:(?:of|del?)\s(?:año\s)?)?{_YEAR}|(?:[/-]|,?\s?['’])\d\d)"

_IN_WORDS = (
    rf"(?:{_DAY_FIRST}{_NAME}|{_NAME}(?:{_DAY_LAST})?){_THEN_YEAR}",
    rf"{_YEAR}[\s/-]{_NAME}(?:{_DAY_LAST})?",
    rf"{_DAY_FIRST}{_CLEAR_NAME}(?:\s?\d\d(?!:))?|{_CLEAR_NAME}(?:{_DAY_LAST}(?:,\s\d\d(?![\s-]?\w))?|\s\d\d)",
    rf"{_DAY}(?i:st|nd|rd|th)\s(?:of\s)?{_NAME}|{_NAME}\s{_DAY}(?i:st|nd|rd|th)",
    rf"\b(?:(?i:{_SURE_NAME})|March|August|(?<=\p{{Ll}}[ -])May)\b|\b(?i:año)\s{_YEAR}",
)

_HAN_YEAR = rf"(?:{_YEAR}|[一二][九〇○零0O][〇○零0O一二三四五六七八九]{{2}})\s?年"
_HAN_MONTH = rf"(?:{_MONTH}|十[一二]?|[一二三四五六七八九正腊])\s?月"
_HAN_DAY = rf"(?:{_DAY}|[二三]?十?[一二三四五六七八九十])\s?[日号號]"
# "3月" and "10年" alone are lengths of time.
_IN_CHINESE = (
    rf"{_HAN_YEAR}(?:\s?{_HAN_MONTH}份?(?:\s?{_HAN_DAY})?)?",
    rf"(?:\d\d\s?年\s?)?{_HAN_MONTH}(?:\s?{_HAN_DAY}|份|[上中下]旬)",
)

# Each opens with a quick test of where a date can start, for speed alone.
_WORD_START = rf"(?=\d|(?<!\p{{Latin}})(?i:{_SURE_NAME}|{_SHORT_NAME}|año|{_ORDINAL}))"
DATES = [
    regex.compile(rf"(?=\d)(?<!\d|\d\d\d/|(?<!\n\d|^\d)(?<=\d)\.)(?:{'|'.join(_IN_FIGURES)})(?!\d|\.\d|{UNIT})"),
    regex.compile(rf"{_WORD_START}(?:{'|'.join(_IN_WORDS)})(?!\d|(?<=\d)(?:\.\d|{UNIT}))"),
    regex.compile(rf"(?=[\d一-鿿])(?<!\d)(?:{'|'.join(_IN_CHINESE)})"),
]
