"""Text into words. A word is a pair of offsets into the text, which is never changed."""

from collections.abc import Iterable, Sequence

import regex

from .errors import InputError, are_strings, check_text

Span = tuple[int, int]

NON_SPACE = regex.compile(r"\S+")
# Soft hyphens, zero-width spaces, byte order marks and direction marks. Joiners and selectors belong to a grapheme.
INVISIBLE = r"\xad\u061c\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff"

# Line_Break=SA is Unicode's class for the scripts written without spaces: Thai, Lao, Khmer, Myanmar and others.
_NO_RUNS = r"\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Bopomofo}\p{Yi}\p{Line_Break=SA}"
# A few Arabic signs join whatever follows them, but a word never holds white space.
_CLUSTER = r"(?:\p{GCB=Prepend}++(?!\S)|\X)"
_IN_RUN = rf"(?=[[\p{{L}}\p{{N}}]--[{_NO_RUNS}]]){_CLUSTER}"
# At each flag, \X alone would count all the flags before it.
_GRAPHEME = rf"\p{{RI}}{{1,2}}+[\p{{GCB=Extend}}\p{{GCB=ZWJ}}\p{{GCB=SpacingMark}}]*+|(?=\S){_CLUSTER}"
# Nothing joins a character to one of these, so most words need no search for graphemes.
_PLAIN_MARK, _PLAIN_HAN = r"!-/:-@\[-`\{-~", r"\u4e00-\u9fff、。，"
_UNIT = r"(?:g|(?i:[mkuµμ]g|mcg|ml|iu|meq|mmol|units?))(?!\p{L})"
_DOSE = rf"(?<=\p{{L}}\p{{Ll}}{{4}}|\p{{Lu}}{{6}})\d\d|(?<=\p{{L}})\d++(?:[.,]\d++)?{_UNIT}|(?<=\d){_UNIT}"


def _runs(cut: str) -> regex.Pattern[str]:
    """Runs of letters and digits, each of which ends before a `cut`, and single graphemes of anything else."""
    plain = rf"[A-Za-z]++(?=[ {_PLAIN_MARK}])|[{_PLAIN_MARK}{_PLAIN_HAN}](?=[ -~{_PLAIN_HAN}])"
    return regex.compile(rf"(?V1)(?=[^ ])(?:{plain}|{_IN_RUN}(?:(?!{cut}){_IN_RUN})*+|{_GRAPHEME})")


# From the coarsest rule to the finest.
WORD_RULES = {
    "spaces": NON_SPACE,
    "mixed": _runs(r"\s"),
    "doses": _runs(_DOSE),
    "digits": _runs(r"(?<!\d)\d|(?<=\d)\D"),
    "characters": regex.compile(rf"[!-~{_PLAIN_HAN}](?=[ -~{_PLAIN_HAN}])|{_GRAPHEME}"),
}

_HAN = regex.compile(r"\p{Han}")
_LETTER = regex.compile(r"\p{L}")


def split_words(text: str, rule: str, within: Iterable[Span] | None = None) -> list[Span]:
    """Split `text`, or only the stretches `within` it. White space is never part of a word."""
    stretches = [(0, len(text))] if within is None else within
    return [word.span() for start, end in stretches for word in WORD_RULES[rule].finditer(text, start, end)]


def join_words(words: Sequence[str], delimiter: str) -> tuple[str, list[Span]]:
    """Return the text that the words make, and where each lies in it."""
    words = words.tolist() if hasattr(words, "tolist") else words  # a numpy array, as pandas holds lists
    if not isinstance(delimiter, str):
        raise InputError(f"delimiter must be a string, not {delimiter!r:.80}.")
    if not are_strings(words):
        raise InputError("With is_split_into_words=True, each input must be a list of strings.")
    spans, start = [], 0
    for word in words:
        spans.append((start, start + len(word)))
        start += len(word) + len(delimiter)
    return check_text(delimiter.join(words)), spans


def choose_word_rule(texts: Iterable[str]) -> str:
    """`characters` where most letters are Han, otherwise `mixed`."""
    han = letters = 0
    for text in texts:
        han += len(_HAN.findall(text))
        letters += len(_LETTER.findall(text))
    return "characters" if 2 * han > letters else "mixed"
