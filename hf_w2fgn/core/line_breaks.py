"""Which line breaks a writer meant, and which only wrap a line or a word that reached the margin."""

from collections.abc import Iterator
from functools import cached_property

import regex

from .subwords import Measure

BREAK = r"\n\r\v\f\x85\u2028\u2029"
WIDE = r"\p{East_Asian_Width=W}\p{East_Asian_Width=F}"
ENDS_IN_A_STOP = regex.compile(r"(?r)[\p{Sentence_Terminal}…][\p{Pe}\p{Pf}\"']*+\Z")

MIN_WIDTH = 30  # columns. Shorter lines are items of a list, however alike they are
MAX_WIDTH = 125  # a wider line is taken as wrapped only if its neighbour is too
NEARBY = 10  # the widest of so many lines before and after shows where the margin is
FULL = 0.85  # of the margin. In a proportional font, full lines differ in their number of characters
LEVEL = 0.92

_LINE = regex.compile(rf"[^{BREAK}]*\S")
_ONE_BREAK = regex.compile(rf"[^{BREAK}]*+(?:\r*\n|[{BREAK}])")
_WIDE = regex.compile(f"[{WIDE}]")
_FIRST_WORD = regex.compile(rf"[{WIDE}]\p{{P}}*|[^\s{WIDE}]+")
ITEM = regex.compile(r"[-*•·▪–]\s|[•▪]|\d{1,2}[.)]\s|\d{1,2}、|\p{Lu}[\p{L} /]{1,24}:\s|\p{Han}{2,5}[：:]")
_LAST_LETTERS = regex.compile(r"(?r)([\-‐])?\b(\p{L}{2,40})[\-‐]\Z")
_FIRST_LETTERS = regex.compile(r"\p{L}{2,40}(?!\w)")
_WORD_AND_NEXT = regex.compile(r"(\p{L}++)(?=(-\p{L}++)?)")


class Lines:
    """The lines of a text that are not blank. Break `i` lies between lines `i` and `i + 1`."""

    def __init__(self, text: str) -> None:
        self.text = text
        found = [
            line for stretch in regex.finditer(f"[^{BREAK}]+", text) if (line := _LINE.match(text, *stretch.span()))
        ]
        self.lines = [line[0].lstrip() for line in found]
        self.ends = [line.end() for line in found]
        self._widths = [_width(line[0]) for line in found]

    def breaks(self) -> Iterator[tuple[int, int, int]]:
        """The number of each break, and the offsets of its white space."""
        for index, line in enumerate(self.lines[1:]):
            yield index, self.ends[index], self.ends[index + 1] - len(line)

    def is_wrap(self, index: int) -> bool:
        """A wrapped line is full: the next word would have passed the margin. But some line is always the widest, so
        that counts only if something else agrees."""
        following = self.lines[index + 1]
        if ITEM.match(following) or self._are_capitalised(self.lines[max(index - 1, 0) : index + 3]):
            return False
        if self._skips_a_line(index):  # a page break, or double spacing
            return self._is_full(index) and following[0].islower()
        goes_on = not following[0].isupper()
        if not self._is_full(index):  # a wider block may stand beside these lines
            return goes_on and any(self._are_level(range(first, first + 3)) for first in range(index - 2, index + 1))
        if self._is_full(index - 1) or self._is_full(index + 1):
            return True
        return self._widths[index] <= MAX_WIDTH and (goes_on or bool(ENDS_IN_A_STOP.search(following)))

    def cuts_a_word(self, index: int, measure: Measure) -> bool:
        """Whether the hyphen that ends the line is a typesetter's, as in "shoul-der" and not in "drug-induced"."""
        left, right = _LAST_LETTERS.search(self.lines[index]), _FIRST_LETTERS.match(self.lines[index + 1])
        if not left or not right or not (right[0].isupper() if left[2].isupper() else right[0].islower()):
            return False
        first, second = left[2].lower(), right[0].lower()
        if (joined := first + second in self._words) != (f"{first}-{second}" in self._words):
            return joined
        head, tail, whole = measure([f" {first}", f" {second}", f" {first}{second}"])
        if left[1] or (tail.pieces == 1 and len(second) > 3):  # it is in a compound, or may be a word of its own
            return whole.rarity <= head.rarity + tail.rarity
        return whole.pieces <= head.pieces + tail.pieces + 1

    @cached_property
    def _words(self) -> set[str]:
        """Those that the text spells within a line, and the pairs that it joins with a hyphen."""
        return {own for word, next_ in _WORD_AND_NEXT.findall(self.text.lower()) for own in (word, word + next_)}

    @staticmethod
    def _are_capitalised(lines: list[str]) -> bool:
        """As the items of a list are, and hardly ever so many lines of prose."""
        starts = all(line[0].isupper() and not line.isupper() for line in lines)
        return starts and len(lines) > 2 and not any(map(ENDS_IN_A_STOP.search, lines))

    def _skips_a_line(self, index: int) -> bool:
        first = _ONE_BREAK.match(self.text, self.ends[index])
        return bool(first and _ONE_BREAK.match(self.text, first.end(), self.ends[index + 1]))

    def _reach(self, index: int) -> int:
        """The width that a line would have with the next word on it. The last line has no next word, and gives 0."""
        word = _FIRST_WORD.match(self.lines[index + 1]) if 0 <= index < len(self.lines) - 1 else None
        return self._widths[index] + 1 + _width(word[0]) if word else 0

    def _is_full(self, index: int) -> bool:
        margin = max(self._widths[max(index - NEARBY, 0) : index + NEARBY + 1])
        return self._reach(index) > max(FULL * margin, MIN_WIDTH)

    def _are_level(self, lines: range) -> bool:
        least = min(map(self._reach, lines))
        return least > MIN_WIDTH and least > LEVEL * max(self._widths[lines.start : lines.stop])


def _width(text: str) -> int:
    return len(text) + (0 if text.isascii() else len(_WIDE.findall(text)))
