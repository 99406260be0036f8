"""The identifiers that their form gives away, in any text and with no model."""

import ipaddress
from collections.abc import Iterator

import regex

from ..core.text_layout import Draft
from .dates import DATES
from .identifiers import UNIT, Identifier
from .numbers import ACCOUNT, CARD, ID, PHONE, find_numbers

KINDS = DATE, EMAIL, URL, IP, *_ = "DATE", "EMAIL", "URL", "IP", PHONE, CARD, ACCOUNT, ID

_WRAP = r"(?:\n(?=[\p{Ll}\d]))?"
_LOCAL, _LABEL = r"[\p{Latin}\d_%+'.-]", r"[\p{Latin}\d][\p{Latin}\d-]{0,62}+"
_DOMAIN = rf"(?:{_LABEL}(?:{_WRAP}{_LABEL})?\n?\.)"
_CUT_LOCAL = rf"{_LOCAL}{{1,64}}+(?<=\w[._-]\w{{0,64}})\n(?=[\p{{Ll}}\d])"  # "john." may end a line, but "to" is a word
_EMAIL = rf"(?<!{_LOCAL})(?:{_CUT_LOCAL})?{_LOCAL}++\s?@\s?{_DOMAIN}{_WRAP}{_LABEL}(?:\.{_LABEL}){{0,8}}"
_PATH = r"(?:[[!-~\p{Latin}]--[<>\"]]|(?<=[/=?&_-])\n(?=[\p{Ll}\d]))*"
_URL = (
    rf"(?V1)(?:(?i:(?:https?|ftp)://\n?|www\.\n?)|(?<![\p{{Latin}}\d@.-])(?:{_LABEL}\.){{1,4}}"
    rf"(?:com|org|net|edu|gov|info|io|cn|es)(?![\p{{Latin}}\d])){_PATH}(?<![.,;:!?')\]\n])"
)
_IP = regex.compile(
    rf"(?<![\d.])\d{{1,3}}(?:\n?\.\n?\d{{1,3}}){{3}}(?!\.?\d|{UNIT})"
    r"|(?<![\p{Latin}\d])(?=[\w:]{0,9}\d)(?:[\da-fA-F]{0,4}:){2,7}[\da-fA-F]{1,4}(?![\p{Latin}\d])"
)
# The Spanish DNI and NIE end in a letter.
_LETTERED_ID = r"(?<![\p{Latin}\d.])(?:[XYZ]-?\d{7}|\d{8}|\d\d\.\d{3}\.\d{3})-?(?!U\b)[A-Z](?!\p{Latin})"

_LABELS = {
    PHONE: (
        r"tel|(?:tele)?phone|mobile|cell|fax|pager|call|teléfonos?|telf?s?|tfnos?|tlfn?o?|móvil"
        r"|电话|手机|传真|联系方式"
    ),
    ACCOUNT: r"account|acct|card|cuenta|tarjeta|[账帐卡]号|账户",
    ID: (
        r"id|mrn|ssn|record|chart|policy|member|medicare|medicaid|licen[cs]e|passport|nhs|nhc|nass|cipa?|dni|ni[ef]"
        r"|n[º°o] ?col|episodio|pasaporte|身份证|护照|(?:住院|门诊|病案|病历|医保|社保|证件|就诊|登记|检查|病理)号"
    ),
}
_AFTER_LABEL = r"(?:[\s.:#=-]{0,3}(?i:number|num|no|n[º°]|id|is|at|号码?|为|是)){0,2}[\s.:#=-]{0,4}"
_LABELLED = rf"\d++(?:\)?[ /-]?\(?\d\d++|-\d(?!\d)){{0,5}}(?!\.?\d|{UNIT})(?:[A-Z](?!\p{{Latin}}))?"


def _labelled(kind: str, digits: int) -> tuple[str, regex.Pattern[str]]:
    """A number of at least so many digits, after a word that says what it is."""
    start = rf"(?:[A-Z]{{1,4}}-?)?[(+]{{0,2}}(?=(?:\d[ ()/-]{{0,2}}){{{digits}}})"
    return kind, regex.compile(rf"(?<!\p{{Latin}})(?i:{_LABELS[kind]}){_AFTER_LABEL}\K{start}{_LABELLED}")


_PATTERNS = [
    *((DATE, pattern) for pattern in DATES),
    (EMAIL, regex.compile(_EMAIL)),
    (URL, regex.compile(_URL)),
    (ID, regex.compile(_LETTERED_ID)),
    _labelled(PHONE, 7),
    _labelled(ACCOUNT, 5),
    _labelled(ID, 5),
]


def find_patterns(plain: Draft) -> Iterator[Identifier]:
    """Of a text's `plain_form`. They may overlap."""
    return (Identifier(*plain.original((start, end)), kind) for start, end, kind in _matches(plain.text))


def _matches(text: str) -> Iterator[Identifier]:
    for kind, pattern in _PATTERNS:
        yield from (Identifier(*match.span(), kind) for match in pattern.finditer(text))
    yield from find_numbers(text)
    yield from (Identifier(*match.span(), IP) for match in _IP.finditer(text) if _is_ip(match[0]))


def _is_ip(address: str) -> bool:
    try:
        ipaddress.ip_address(address.replace("\n", ""))
    except ValueError:
        return False
    return True
