"""From a model's quotes to offsets. A quote is placed only where the text has its characters."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, cycle

from ..core.entities import Key
from ..core.text_line_breaks import BREAK
from ..core.text_words import Span, split_words
from ..terms.folding import fold
from .prompt import Quote

MAX_EXTENT = 80  # words, of a mention with gaps

Place = tuple[Span, ...]  # a mention's fragments, in the folded text

_GAP = re.compile(r"\.{3,}|…+")
_LINE_END_HYPHEN = re.compile(rf"[-‐](?=[ \t]*[{BREAK}])")
_MAYBE_HYPHEN = "\xad"  # stands for such a hyphen, which a quote may keep or drop


def place_quotes(text: str, quotes: Sequence[Quote]) -> list[list[Key]]:
    """The mentions that each quote stands for, which are none if the text does not have it."""
    folded, alike = Folded(text), defaultdict(list)
    for index, (_, quote, context) in enumerate(quotes):
        alike[quote.strip(), "" if _squeeze(context) == _squeeze(quote) else context].append(index)
    places: list[list[Place]] = [[] for _ in quotes]
    taken: set[Place] = set()
    # A longer quote comes first, so that a shorter one with no context can keep out of it.
    for quote, context in sorted(alike, key=lambda key: (not key[1], -len(key[0]))):
        indices = alike[quote, context]
        ranked = folded.rank(quote, context, taken) or folded.rank(_GAP.split(quote), context, taken)
        if not context and len({quotes[index].type.casefold() for index in indices}) == 1:
            chosen = [folded.repeats(quote, ranked, taken)]
        else:
            chosen = [[place] for place in sorted(ranked[: len(indices)])]
        for index, repeats in zip(indices, cycle(chosen), strict=False):
            places[index] = repeats
            taken.update(repeats)
    return [
        [(folded.original(place), quote.type) for place in repeats]
        for quote, repeats in zip(quotes, places, strict=True)
    ]


class Folded:
    """A text without its spacing, letter case and width, and the way back to its offsets."""

    def __init__(self, text: str) -> None:
        self.text = text
        forms = ((span, _form(text, *span)) for span in split_words(text, "characters"))
        units = [(span, form) for span, form in forms if form]
        self.form = "".join(form for _, form in units)
        edges = [0, *accumulate(len(form) for _, form in units)]
        self.starts = {edge: span[0] for edge, (span, _) in zip(edges, units, strict=False)}
        self.ends = {edge: span[1] for edge, (span, _) in zip(edges[1:], units, strict=True)}
        word_starts = {start for start, _ in split_words(text, "digits")}
        self.words = [edge for edge, start in self.starts.items() if start in word_starts] + edges[-1:]
        self.word_edges = {*self.words}

    def original(self, place: Place) -> tuple[Span, ...]:
        return tuple((self.starts[start], self.ends[end]) for start, end in place)

    def spelling(self, place: Place) -> str:
        return " ".join(self.text[start:end] for start, end in self.original(place))

    def rank(self, quote: str | list[str], context: str, taken: set[Place]) -> list[Place]:
        """The places of a quote, or of its fragments, with the likeliest first.

        If its context holds any, only those count. Only a context that is exact can put a mention inside a word.
        """
        given = [fragment.strip() for fragment in ([quote] if isinstance(quote, str) else quote) if _squeeze(fragment)]
        found = [self.find(_squeeze(fragment)) for fragment in given]
        if not found or not all(found):
            return []
        whole = [[span for span in spans if self.word_edges.issuperset(span)] for spans in found]
        context = _squeeze(context)
        regions = self.find(context) if context else []
        near = (
            self._within(whole, regions)
            or self._within(found, regions)
            or self._within(whole, self._most_alike(context, len(_squeeze("".join(given)))))
            or self._within(whole, [(0, len(self.form))])
        )

        def order(candidate: tuple[Place, int]) -> tuple[object, ...]:
            place, off_centre = candidate
            return place in taken, off_centre, self.spelling(place) != " ".join(given), _extent(place), place

        return list(dict.fromkeys(place for place, _ in sorted(near, key=order)))

    def repeats(self, quote: str, ranked: list[Place], taken: set[Place]) -> list[Place]:
        """What a quote with no context stands for: each of its repeats, unless that is part of a longer mention."""
        if ranked and ranked[0][1:]:
            return ranked[:1]
        ranked = [place for place in ranked if self.spelling(place).isupper() == quote.isupper()] or ranked
        covered = {span for place in taken for span in place}
        free = [
            place for place in ranked if not any(start <= place[0][0] and place[0][1] <= end for start, end in covered)
        ]
        return sorted(free or ranked)

    def find(self, form: str) -> list[Span]:
        if _MAYBE_HYPHEN in self.form:
            pattern = f"{_MAYBE_HYPHEN}?".join(
                f"[-{_MAYBE_HYPHEN}]" if char == "-" else re.escape(char) for char in form
            )
        else:
            pattern = re.escape(form)
        spans = (match.span(1) for match in re.finditer(f"(?=({pattern}))", self.form))
        return [(start, end) for start, end in spans if start in self.starts and end in self.ends]

    def _within(self, found: list[list[Span]], regions: list[Span]) -> list[tuple[Place, int]]:
        return [(place, self._off_centre(place, region)) for region in regions for place in self._join(found, region)]

    def _words_in(self, start: int, end: int) -> int:
        return bisect_left(self.words, end) - bisect_left(self.words, start)

    def _most_alike(self, context: str, length: int) -> list[Span]:
        """The longest stretch that a misquoted context has right, with room for a quote of that `length` beside it."""
        at, _, size = SequenceMatcher(None, self.form, context, autojunk=False).find_longest_match()
        return [(at - length, at + size + length)] if size > length else []

    def _join(self, found: list[list[Span]], region: Span) -> Iterator[Place]:
        """Each first fragment with each last one. Those between come as early as they can."""
        firsts, *others = ([span for span in spans if region[0] <= span[0] and span[1] <= region[1]] for spans in found)
        for first in firsts:
            place = [first]
            for spans in others[:-1]:
                place += [span for span in spans if span[0] >= place[-1][1]][:1]
            if not others:
                yield (first,)
            elif len(place) == len(others):
                lasts = (span for span in others[-1] if span[0] >= place[-1][1])
                yield from ((*place, last) for last in lasts if self._words_in(first[0], last[1]) <= MAX_EXTENT)

    def _off_centre(self, place: Place, region: Span) -> int:
        """By how many words the context is longer on one side. A side may be short where the text ends."""
        before, after = self._words_in(region[0], place[0][0]), self._words_in(place[-1][1], region[1])
        return max((before - after) * (region[1] < len(self.form)), (after - before) * (region[0] > 0), 0)


def _extent(place: Place) -> int:
    return place[-1][1] - place[0][0]


def _form(text: str, start: int, end: int) -> str:
    return _MAYBE_HYPHEN if _LINE_END_HYPHEN.match(text, start) else _squeeze_character(text[start:end])


@lru_cache(maxsize=10_000)
def _squeeze_character(grapheme: str) -> str:
    return _squeeze(grapheme)


def _squeeze(text: str) -> str:
    return "".join(fold(text).split())
