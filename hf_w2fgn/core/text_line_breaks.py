"""Which line breaks a writer meant, and which only wrap a line or a word that reached the margin."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, takewhile

import regex

from .text_subwords import Measure

BREAK = r"\n\r\v\f\x85\u2028\u2029"
WIDE = r"\p{East_Asian_Width=W}\p{East_Asian_Width=F}"
WIDE_CHARACTER = regex.compile(f"[{WIDE}]")
ENDS_IN_A_STOP = regex.compile(r"(?r)[\p{Sentence_Terminal}…][\p{Pe}\p{Pf}\"']*+\Z")

MIN_WIDTH = 30  # columns. That shorter lines are alike says nothing: so are the items of a list
MAX_WIDTH = 125  # a wider line is taken as wrapped only if its neighbour is too
NEARBY = 10  # the widest of so many lines before and after shows where the margin is
FULL = 0.85  # of the margin. In a proportional font, full lines differ in their number of characters
LEVEL = 0.92

_BREAK = regex.compile(f"[{BREAK}]")
_LINE = regex.compile(rf"[^{BREAK}]*\S")
_ONE_BREAK = regex.compile(rf"[^{BREAK}]*+(?:\r*\n|[{BREAK}])")
_FIRST_WORD = regex.compile(rf"[{WIDE}]\p{{P}}*|[^\s{WIDE}]+")
ITEM = regex.compile(r"[-*•·▪–]\s|[•▪]|\d{1,2}[.)]\s|\d{1,2}、|\p{Lu}[\p{L} /]{1,24}:\s|\p{Han}{2,5}[：:]")
_LAST_LETTERS = regex.compile(r"(?r)([\-‐])?\b(\p{L}{2,40})[\-‐]\Z")
_FIRST_LETTERS = regex.compile(r"\p{L}{2,40}(?!\w)")
_WORD_AND_NEXT = regex.compile(r"(\p{L}++)(?=(-\p{L}++)?)")


def has_break(text: str) -> bool:
    return bool(_BREAK.search(text))


class Lines:
    """The lines of a text that are not blank. Break `i` lies between lines `i` and `i + 1`."""

    def __init__(self, text: str) -> None:
        self.text = text
        # Python takes more for white space than `\s` does, such as the separator that ends an HL7 message.
        stretches = (stretch for stretch in regex.finditer(f"[^{BREAK}]+", text) if not stretch[0].isspace())
        found = [line for stretch in stretches if (line := _LINE.match(text, *stretch.span()))]
        self.lines = [line[0].lstrip() for line in found]
        self.ends = [line.end() for line in found]
        self._widths = [_width(line[0]) for line in found]

    def breaks(self) -> Iterator[tuple[int, int, int]]:
        """The number of each break, and the offsets of its white space."""
        for index, line in enumerate(self.lines[1:]):
            yield index, self.ends[index], self.ends[index + 1] - len(line)

    def block_starts(self) -> set[int]:
        """The offsets at which a paragraph, a heading or an item of a list starts."""
        return {
            end for index, _, end in self.breaks() if ITEM.match(self.lines[index + 1]) or self._skips_a_line(index)
        }

    def is_wrap(self, index: int) -> bool:
        """A wrapped line is full: the next word would have passed the margin. But some line is always the widest, so
        that counts only if something else agrees."""
        following = self.lines[index + 1]
        if ITEM.match(following) or self._are_capitalised(self.lines[max(index - 1, 0) : index + 3]):
            return False
        if self._skips_a_line(index):  # a page break, or double spacing
            return index in self._full and following[0].islower()
        if (runs_on := self._runs_to_a_stop(index)) or self._reach(index) <= MIN_WIDTH:
            return runs_on
        if self._is_in_a_list(index):
            return False
        goes_on = not following[0].isupper()
        if index not in self._full:  # a wider block may stand beside these lines
            return goes_on and any(self._are_level(range(first, first + 3)) for first in range(index - 2, index + 1))
        if index - 1 in self._full or index + 1 in self._full:
            return True
        return self._widths[index] <= MAX_WIDTH and (goes_on or bool(ENDS_IN_A_STOP.search(following)))

    def cut_words(self, measure: Measure) -> set[int]:
        """The breaks after a typesetter's hyphen, as in "shoul-der" and not in "drug-induced"."""
        parts = {}
        for index, (line, following) in enumerate(pairwise(self.lines)):
            left, right = line[-1] in "-‐" and _LAST_LETTERS.search(line), _FIRST_LETTERS.match(following)
            if left and right and (right[0].isupper() if left[2].isupper() else right[0].islower()):
                parts[index] = bool(left[1]), left[2].lower(), right[0].lower()
        if not parts:
            return set()
        words = list({word for _, first, second in parts.values() for word in (first, second, first + second)})
        costs = dict(zip(words, measure([f" {word}" for word in words]), strict=True))
        # What the text spells within a line: its words, and the pairs that it joins with a hyphen.
        seen = {form for word, after in _WORD_AND_NEXT.findall(self.text.lower()) for form in (word, word + after)}

        def is_one_word(in_compound: bool, first: str, second: str) -> bool:
            if (first + second in seen) != (f"{first}-{second}" in seen):
                return first + second in seen
            head, tail, whole = costs[first], costs[second], costs[first + second]
            if in_compound or (tail.pieces == 1 and len(second) > 3):  # the second may well be a word of its own
                return whole.rarity <= head.rarity + tail.rarity
            return whole.pieces <= head.pieces + tail.pieces + 1

        return {index for index, cut in parts.items() if is_one_word(*cut)}

    @staticmethod
    def _are_capitalised(lines: list[str]) -> bool:
        """As the items of a list are, and hardly ever so many lines of prose."""
        starts = all(line[0].isupper() and not line.isupper() for line in lines)
        return starts and len(lines) > 2 and not any(map(ENDS_IN_A_STOP.search, lines))

    def _runs_to_a_stop(self, index: int) -> bool:
        """Whether a phrase goes on in lower case until a full stop, however short its lines are."""
        run = takewhile(lambda line: line[0].islower() and ":" not in line, self.lines[index + 1 : index + NEARBY])
        return " " in self.lines[index] and any(line.endswith(".") or ". " in line for line in run)

    def _is_in_a_list(self, index: int) -> bool:
        """Few of the lines nearby are full, none has a full stop, and a small letter is not the exception there."""
        nearby = range(max(index - NEARBY, 0), min(index + NEARBY + 1, len(self.lines)))
        if len(nearby) < 4 or 2 * len(self._full.intersection(nearby)) >= len(nearby) - 1:
            return False
        lines = self.lines[nearby.start : nearby.stop]
        stands_out = self.lines[index + 1][0].islower() and 4 * sum(line[0].islower() for line in lines) < len(lines)
        return not stands_out and not any(line.endswith(".") or ". " in line or "。" in line for line in lines)

    def _skips_a_line(self, index: int) -> bool:
        first = _ONE_BREAK.match(self.text, self.ends[index])
        return bool(first and _ONE_BREAK.match(self.text, first.end(), self.ends[index + 1]))

    def _reach(self, index: int) -> int:
        """The width that a line would have with the next word on it. The last line has no next word, and gives 0."""
        word = _FIRST_WORD.match(self.lines[index + 1]) if 0 <= index < len(self.lines) - 1 else None
        return self._widths[index] + 1 + _width(word[0]) if word else 0

    @cached_property
    def _full(self) -> set[int]:
        """The lines that reach the margin."""
        margins = (max(self._widths[max(i - NEARBY, 0) : i + NEARBY + 1]) for i in range(len(self.lines)))
        return {index for index, margin in enumerate(margins) if self._reach(index) > max(FULL * margin, MIN_WIDTH)}

    def _are_level(self, lines: range) -> bool:
        least = min(map(self._reach, lines))
        return least > MIN_WIDTH and least > LEVEL * max(self._widths[lines.start : lines.stop])


def _width(text: str) -> int:
    return len(text) + (0 if text.isascii() else len(WIDE_CHARACTER.findall(text)))
