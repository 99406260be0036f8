"""What a network reads of a text: its words, as they would be in clean sentences. The text itself never changes."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import regex

from .errors import InputError
from .text_capitals import recase
from .text_line_breaks import BREAK, ENDS_IN_A_STOP, ITEM, WIDE_CHARACTER, Lines, has_break
from .text_subwords import Measure
from .text_words import INVISIBLE, Span, split_words

# These suit a model however it was trained.
READING_FIXES = ("invisible_characters", "hyphens", "line_breaks", "all_caps")
LAYOUT_FIXES = (*READING_FIXES, "capital_words", "final_stop", "single_sentences")
MAYBE_HYPHEN = "\ufdd0"  # one of the characters that Unicode keeps for a program's own use

# A soft hyphen at a line end is left for `Lines`. After other scripts and emoji, joiners and selectors have a meaning.
_HIDDEN = regex.compile(
    rf"(?!(?<=\p{{L}})\xad[ \t]*+[{BREAK}]\s*+\p{{L}})[{INVISIBLE}]"
    rf"|(?<=[\p{{Latin}}\p{{Han}}])[\u200c\u200d\p{{Variation_Selector}}]++"
)
_HYPHENATED = regex.compile(r"(?r)[\p{L}\p{N}][\-‐\xad]\Z")
_HAN_OR_KANA = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_GOES_ON = tuple(",:，：、")
# A full stop ends a sentence only before white space, and not after an initial or a title such as "Mrs". In a text that
# has capitals, it does not before a small letter or a digit either.
_SENTENCE_END, _ANY_CASE_END = (
    regex.compile(
        rf"(?:[!?]|\.(?<!\b\p{{Lu}}\p{{Ll}}{{0,3}}\.|\b\p{{Ll}}\.){unless})[\p{{Pe}}\p{{Pf}}\"']*+(?=\s)"
        rf"|[。！？!?][\p{{Pe}}\p{{Pf}}]*+|[{BREAK}]"
    )
    for unless in (r"(?! [\p{Ll}\d])", "")
)
_TWO_CAPITALS = regex.compile(r"\p{Lu}{2}")


class Words(NamedTuple):
    """A text's words. A full stop that is added is a word with no characters."""

    text: str
    spans: list[Span]
    forms: list[str]  # what the tokenizer gets, with the space before it
    sentences: list[int]  # the first word of each sentence but the first


class Draft(NamedTuple):
    """A text as it is read, with the way back to its offsets."""

    text: str
    origins: Sequence[int]  # where each character is in the user's text

    def original(self, span: Span) -> Span:
        start, end = span[0], self.origins[span[1] - 1] + 1
        return (end if start == span[1] else self.origins[start]), end

    def edited(self, edits: Iterable[tuple[int, int, str]]) -> "Draft":
        """Each edit replaces a stretch by one that is no longer."""
        parts, origins, done = list[str](), list[int](), 0
        for start, end, new in edits:
            parts += self.text[done:start], new
            origins += self.origins[done : start + len(new)]
            done = end
        return Draft("".join(parts) + self.text[done:], [*origins, *self.origins[done:]]) if parts else self


def read_fixes(fixes: Any) -> list[str]:
    if not isinstance(fixes, list | tuple) or not all(fix in LAYOUT_FIXES for fix in fixes):
        raise InputError(f"layout_fixes must be a list of some of {', '.join(LAYOUT_FIXES)}, not {fixes!r:.200}.")
    return [fix for fix in LAYOUT_FIXES if fix in fixes]


def given_words(text: str, spans: list[Span]) -> Words:
    """A word keeps the space before it, which BPE and SentencePiece take as part of its first piece. So that a
    sentence is the same alone and inside a document, a text's first word gets one too."""
    forms = [
        f" {text[start:end]}" if not start or text[start - 1].isspace() else text[start:end] for start, end in spans
    ]
    return Words(text, spans, forms, [])


def clean_text(text: str, fixes: Collection[str] = READING_FIXES, measure: Measure | None = None) -> Draft:
    """Without invisible characters, and with only the line breaks that end a sentence.

    A vocabulary's `measure` decides whether a hyphen at a line end has cut a word. With none, it is a MAYBE_HYPHEN.
    """
    draft = Draft(text, range(len(text)))
    if "invisible_characters" in fixes and not text.isascii():
        draft = draft.edited((*match.span(), "") for match in _HIDDEN.finditer(text))
    return draft.edited(_unwrap(Lines(draft.text), fixes, measure)) if has_break(draft.text) else draft


def read_words(
    text: str, rule: str, fixes: Collection[str], measure: Measure, within: Iterable[Span] | None = None
) -> Words:
    """Split `text`, or only the stretches `within` it."""
    clean, origins = draft = clean_text(text, fixes, measure)
    if within is not None:
        within = [(bisect_left(origins, start), bisect_left(origins, end)) for start, end in within]
    _, spans, forms, _ = given_words(clean, split_words(clean, rule, within))
    if "line_breaks" in fixes and has_break(clean) and (stops := dict(_missing_stops(clean))):
        words = sorted([*zip(spans, forms, strict=True), *(((at, at), mark) for at, mark in stops.items())])
        spans, forms = [span for span, _ in words], [form for _, form in words]
    marks = (_ANY_CASE_END if clean.islower() else _SENTENCE_END).finditer(clean)
    sentences = sorted({bisect_right(spans, mark.end(), key=itemgetter(1)) for mark in marks} - {0, len(spans)})
    if _TWO_CAPITALS.search(clean):
        forms = recase(forms, sentences, measure, all_caps="all_caps" in fixes, long_words="capital_words" in fixes)
    if clean is not text:
        spans = list(map(draft.original, spans))
    return Words(text, spans, forms, sentences)


def _unwrap(lines: Lines, fixes: Collection[str], measure: Measure | None) -> Iterator[tuple[int, int, str]]:
    """The edits that leave only the line breaks which end a sentence."""
    cut = lines.cut_words(measure) if measure and "hyphens" in fixes else set()
    for index, start, end in lines.breaks():
        line, following = lines.lines[index : index + 2]
        hyphenated = "hyphens" in fixes and following[0].isalnum() and _HYPHENATED.search(line)
        if hyphenated and (line[-1] == "\xad" or index in cut):
            yield start - 1, end, ""
        elif hyphenated and not measure and (line[-2] + following[0]).isalpha():
            yield start - 1, end, MAYBE_HYPHEN
        elif hyphenated and not ITEM.match(following):
            yield start, end, ""
        elif "line_breaks" in fixes and (line.endswith(_GOES_ON) or lines.is_wrap(index)):
            yield start, end, "" if WIDE_CHARACTER.search(line[-1] + following[0]) else " "


def _missing_stops(text: str) -> Iterator[tuple[int, str]]:
    """Where a line ends a sentence with no punctuation that says so, and the full stop of its script."""
    lines = Lines(text)
    for line, end in zip(lines.lines[:-1], lines.ends, strict=False):
        if not line.endswith((";", "；")) and not ENDS_IN_A_STOP.search(line):
            yield end, "。" if _HAN_OR_KANA.search(line) else "."
