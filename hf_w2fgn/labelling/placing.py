"""From a model's quotes to offsets. A quote is placed only where the text has its characters."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import cycle

from ..core.entities import Key
from ..core.text_layout import MAYBE_HYPHEN
from ..core.text_words import Span
from ..terms.folding import Folded, fold
from .prompt import Quote

MAX_EXTENT = 80  # words, of a mention with gaps

Place = tuple[Span, ...]  # a mention's fragments, in the folded text

_GAP = re.compile(r"\.{3,}|…+")


def place_quotes(text: str, quotes: Sequence[Quote]) -> list[list[Key]]:
    """The mentions that each quote stands for, which are none if the text does not have it."""
    passage, alike = Passage(text), defaultdict(list)
    for index, (_, quote, context) in enumerate(quotes):
        alike[quote.strip(), "" if _squeeze(context) == _squeeze(quote) else context].append(index)
    places: list[list[Place]] = [[] for _ in quotes]
    taken: set[Place] = set()
    # A longer quote comes first, so that a shorter one with no context can keep out of it.
    for quote, context in sorted(alike, key=lambda key: (not key[1], -len(key[0]))):
        indices = alike[quote, context]
        ranked = passage.rank(quote, context, taken) or passage.rank(_GAP.split(quote), context, taken)
        if not context and len({quotes[index].type.casefold() for index in indices}) == 1:
            chosen = [passage.repeats(quote, ranked, taken)]
        else:
            chosen = [[place] for place in sorted(ranked[: len(indices)])]
        for index, repeats in zip(indices, cycle(chosen), strict=False):
            places[index] = repeats
            taken.update(repeats)
    return [
        [(passage.original(place), quote.type) for place in repeats]
        for quote, repeats in zip(quotes, places, strict=True)
    ]


class Passage:
    """A folded text in which quotes are looked for. It has no spacing, since a model may not copy that."""

    def __init__(self, text: str) -> None:
        characters, words = Folded(text, "characters", _squeeze), Folded(text, "digits", _squeeze)
        self.text, self.form, self.starts, self.ends = text, characters.form, characters.starts, characters.ends
        self.word_starts, self.word_ends = {*words.starts.values()}, {*words.ends.values()}
        self.words = [place for place, start in self.starts.items() if start in self.word_starts]

    def original(self, place: Place) -> tuple[Span, ...]:
        return tuple((self.starts[start], self.ends[end]) for start, end in place)

    def spelling(self, place: Place) -> str:
        return " ".join(self.text[start:end] for start, end in self.original(place))

    def rank(self, quote: str | list[str], context: str, taken: set[Place]) -> list[Place]:
        """The places of a quote, or of its fragments, with the likeliest first.

        If its context holds any, only those count. Only a context that is exact can put a mention inside a word.
        """
        given = [fragment.strip() for fragment in ([quote] if isinstance(quote, str) else quote) if _squeeze(fragment)]
        found = [list(filter(self._has_offsets, self.find(_squeeze(fragment)))) for fragment in given]
        if not found or not all(found):
            return []
        whole = [list(filter(self._is_whole, spans)) for spans in found]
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
        letters = (f"[-{MAYBE_HYPHEN}]" if letter == "-" else re.escape(letter) for letter in form)
        pattern = f"{MAYBE_HYPHEN}?".join(letters) if MAYBE_HYPHEN in self.form else re.escape(form)
        return [match.span(1) for match in re.finditer(f"(?=({pattern}))", self.form)]

    def _has_offsets(self, span: Span) -> bool:
        return span[0] in self.starts and span[1] in self.ends

    def _is_whole(self, span: Span) -> bool:
        return self.starts[span[0]] in self.word_starts and self.ends[span[1]] in self.word_ends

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


def _squeeze(text: str) -> str:
    return "".join(fold(text).split())
