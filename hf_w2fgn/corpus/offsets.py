"""Offsets as other tools count them: finding out how a file does, and checking entities against their quoted text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import regex

from ..core.errors import InputError
from ..core.words import WORD_RULES, Span
from .reading import Reading
from .records import Entity, read_entities
from .source import Source

WITNESSES = 2000  # entities that two countings are compared on

_WIDE = {"utf16": "[\U00010000-\U0010ffff]", "bytes": "[^\0-\x7f]"}
_NEWLINES = {1: "\r\n", 2: "(?<!\r)\n"}
_BAD_EDGE = regex.compile(r"[\s,;:!?，。、；：！？]")
_INSIDE_A_WORD = regex.compile(r"(?<=[\p{Ll}\p{Lu}])[\p{Ll}\p{Lu}\p{M}]")
_FLAGS = {
    "unit": "--offset_unit code_points (as Python counts) or --offset_unit utf16 (as doccano and JavaScript do)",
    "inclusive": "--offset_ends exclusive or --offset_ends inclusive",
    "newline": "--newline_length 1 or --newline_length 2",
}
_UNITS = {"code_points": "code points", "utf16": "UTF-16 units", "bytes": "UTF-8 bytes", "tokens": "tokens"}


class Mark(NamedTuple):
    """An entity as a file gives it."""

    label: Any
    spans: Sequence[Sequence[int]]
    quote: str | None = None
    fields: Mapping[str, Any] = {}


class Draft(NamedTuple):
    """A text with its marks, and with its tokens if the offsets may count those."""

    text: str
    marks: Sequence[Mark]
    words: Sequence[Span] | None = None


class Counting(NamedTuple):
    unit: str = "code_points"
    inclusive: bool = False
    newline: int = 0  # the length of any line break, or 0 for each one's own

    def is_rare(self) -> bool:
        """Such a counting needs more evidence, and is no reason to doubt another."""
        return self.unit == "bytes" or self.newline == 2

    def describe(self, beside: "Counting | None" = None) -> str:
        parts = [
            f"as {_UNITS[self.unit]}",
            f"with {'inclusive' if self.inclusive else 'exclusive'} ends",
            f"with a line break counted as {self.newline}" if self.newline else "",
        ]
        return " ".join(part for n, part in enumerate(parts) if part and (beside is None or self[n] != beside[n]))


class Ruler:
    """Converts between code points and another count, in which some characters are wider or narrower."""

    def __init__(self, text: str, unit: str = "utf16", newline: int = 0) -> None:
        self.points: list[Span] = []
        self.units: list[Span] = []
        pattern = "|".join(filter(None, [_WIDE.get(unit), _NEWLINES.get(newline)]))
        extra = 0
        for match in re.finditer(pattern, text) if pattern else ():
            width = newline if match[0][-1] == "\n" else 2 if unit == "utf16" else len(match[0].encode())
            self.points.append(match.span())
            self.units.append((match.start() + extra, match.start() + extra + width))
            extra += width - len(match[0])

    def to_units(self, offset: int) -> int:
        before = bisect_left(self.points, (offset,))
        return offset + (self.units[before - 1][1] - self.points[before - 1][1] if before else 0)

    def to_points(self, offset: int) -> int:
        if not (before := bisect_left(self.units, (offset,))):
            return offset
        if offset < self.units[before - 1][1]:
            raise InputError(f"the offset {offset} lies in the middle of a character. Correct it.")
        return offset + self.points[before - 1][1] - self.units[before - 1][1]


def span_entity(text: str, mark: Mark, reading: Reading | None = None) -> Entity:
    """Check an entity and, where the file quotes its text, that the offsets hold it, white space aside."""
    (entity,) = read_entities(text, [{**mark.fields, "entity_group": mark.label, "spans": mark.spans}])
    if mark.quote is not None and not _holds(text, mark.spans, str(mark.quote)):
        if reading is None or not reading.trust_offsets:
            raise InputError(
                f"the entity's text is {mark.quote!r:.80} but its offsets hold {entity['word']!r:.80}. Correct the "
                "offsets or, if only the quoted text was edited, pass --trust_offsets."
            )
        reading.notes["entities quote another text than their offsets hold, and the offsets are used"] += 1
    return entity


def _holds(text: str, spans: Sequence[Sequence[int]], quote: str) -> bool:
    wanted = "".join(quote.split())
    return any("".join("".join(text[a:b] for a, b in order).split()) == wanted for order in (spans, _merged(spans)))


def _merged(spans: Sequence[Sequence[int]]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(map(tuple, spans)):
        merged.append((max(start, merged[-1][1]), max(end, merged[-1][1])) if merged else (start, end))
    return merged


class Offsets:
    """How a file's offsets count: as the flags say, or its quoted texts, or its word boundaries, or as is `usual`.

    `doubts` names the fields of `Counting` that the format leaves open. If the file does too, it is refused.
    """

    def __init__(self, source: Source, drafts: Sequence[Draft], usual: Counting, doubts: Collection[str] = ()) -> None:
        self.reading = source.reading
        self.drafts = [draft for draft in drafts if draft.marks]
        self.options = self._options(usual)
        self.usual = self.chosen = self.options[0]
        for other in self.options[1:]:
            if self._is_better(other, doubts):
                self.chosen = other
        for other in self.options:
            differences = self._differences(other)
            if len(differences) == 1 and differences[0] in doubts and self._is_as_good(other):
                raise InputError(
                    f"{source.name}: its offsets fit both {self.chosen.describe(other) or 'as they stand'} and "
                    f"{other.describe(self.chosen) or 'as they stand'}, and the entities differ. Say which is right "
                    f"with {_FLAGS[differences[0]]}."
                )

    def entities(self, draft: Draft) -> list[Entity]:
        try:
            counting, entities = self.chosen, self._read(draft, self.chosen, None)
        except InputError:
            counting, entities = self._read_otherwise(draft)
        if counting != self.usual and entities:
            self.reading.notes[
                f"documents have offsets that fit only {counting.describe(self.usual)}, and are read so"
            ] += 1
        if counting.unit != "tokens" and all(mark.quote is None for mark in draft.marks):
            cut = sum(any(_INSIDE_A_WORD.match(draft.text, e[edge]) for edge in ("start", "end")) for e in entities)
            self.reading.notes["entities start or end inside a word. If that is many, their offsets are wrong"] += cut
        return entities

    def _read_otherwise(self, draft: Draft) -> tuple[Counting, list[Entity]]:
        """One file can mix the output of several tools, which only quoted texts can tell apart."""
        for other in self.options if all(mark.quote is not None for mark in draft.marks) else ():
            with suppress(InputError):
                return other, self._read(draft, other, None)
        return self.chosen, self._read(draft, self.chosen, self.reading)

    def _read(self, draft: Draft, counting: Counting, reading: Reading | None) -> list[Entity]:
        convert = _converter(draft, counting)
        return [span_entity(draft.text, mark._replace(spans=convert(mark)), reading) for mark in draft.marks]

    def _options(self, usual: Counting) -> list[Counting]:
        """The countings that the flags allow and that could matter, the usual one first."""

        def occurs(pattern: str) -> bool:
            return any(re.search(pattern, draft.text) for draft in self.drafts)

        reading = self.reading
        units = ["code_points", *(unit for unit, pattern in _WIDE.items() if occurs(pattern))]
        units += ["tokens"] if any(draft.words for draft in self.drafts) else []
        if usual.unit == "tokens":
            units = []
        ends = [usual.inclusive, not usual.inclusive]
        newlines = [0, *(length for length, pattern in _NEWLINES.items() if occurs(pattern))]
        options = product(
            [reading.offset_unit] if reading.offset_unit else dict.fromkeys([usual.unit, *units]),
            [reading.offset_ends == "inclusive"] if reading.offset_ends else ends,
            [int(reading.newline_length)] if reading.newline_length else newlines,
        )
        countings = [Counting(*own) for own in options]
        return sorted(countings, key=lambda own: (own.is_rare(), len({*enumerate(own)} - {*enumerate(usual)})))

    def _differences(self, other: Counting) -> list[str]:
        return [name for name in Counting._fields if getattr(other, name) != getattr(self.chosen, name)]

    def _is_better(self, other: Counting, doubts: Collection[str]) -> bool:
        quoted, ours, theirs = self._compare(other)
        wrong, others_wrong = len(ours) - ours.count(True), len(theirs) - theirs.count(True)
        if quoted:
            return others_wrong < wrong
        if wrong <= 3 * others_wrong:
            return False
        if other.is_rare():
            least = 3
        elif all(name in doubts for name in self._differences(other)):
            return other.inclusive == self.chosen.inclusive or other.unit == "tokens" or 4 * wrong >= len(ours)
        else:
            least = 1 if other.inclusive == self.chosen.inclusive else 3
        # An entity may end inside a word on purpose, so a few that do are no reason to leave a format's own rule.
        return (wrong >= least and 2 * wrong > len(ours)) or (wrong >= 10 and 10 * wrong >= len(ours))

    def _is_as_good(self, other: Counting) -> bool:
        if other.is_rare():
            return False
        quoted, ours, theirs = self._compare(other)
        if quoted or not ours or None in theirs:
            return False
        if other.inclusive != self.chosen.inclusive:
            # Many entities of which none has a single token would be strange. Characters are taken as exclusive.
            return other.unit == "tokens" and len(ours) < 20
        return theirs.count(False) <= 3 * (len(ours) - ours.count(True))

    def _compare(self, other: Counting) -> tuple[bool, list[bool | None], list[bool | None]]:
        """Judge the chosen counting and the other where they differ: by quotes, if those entities have any."""
        verdicts: dict[bool, list[tuple[bool | None, bool | None]]] = {True: [], False: []}
        for draft in self.drafts:
            converters = [_converter(draft, counting) for counting in (self.chosen, other)]
            edges: list[int] = []
            for mark in draft.marks:
                ours, theirs = (_attempt(convert, mark, len(draft.text)) for convert in converters)
                if ours != theirs:
                    if mark.quote is None and not edges:
                        edges = [edge for word in WORD_RULES["mixed"].finditer(draft.text) for edge in word.span()]
                    tokens = self.chosen.unit == other.unit == "tokens"
                    fits = [
                        _fits(draft.text, own, mark.quote, edges, tokens) if own else None for own in (ours, theirs)
                    ]
                    verdicts[mark.quote is not None].append((fits[0], fits[1]))
            if len(verdicts[True]) + len(verdicts[False]) >= WITNESSES:
                break
        pairs = verdicts[True] or verdicts[False]
        return bool(verdicts[True]), [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _converter(draft: Draft, counting: Counting) -> Callable[[Mark], list[Span]]:
    words, convert = draft.words or (), Ruler(draft.text, counting.unit, counting.newline).to_points

    def by_tokens(mark: Mark) -> list[Span]:
        for start, end in mark.spans:
            if not 0 <= start < end + counting.inclusive <= len(words):
                raise InputError(
                    f"the {mark.label!r} entity at {f'[{start}, {end}]':.60} does not lie in its {len(words)} tokens. "
                    f"Correct it, or pass {_FLAGS['inclusive']}."
                )
        return [(words[start][0], words[end + counting.inclusive - 1][1]) for start, end in mark.spans]

    def by_characters(mark: Mark) -> list[Span]:
        if not counting.inclusive and any(start == end for start, end in mark.spans):
            raise InputError(
                f"the {mark.label!r} entity at {list(mark.spans[0])} is empty. Correct it or, if an end is an entity's "
                "last character, pass --offset_ends inclusive."
            )
        return [(convert(start), convert(end + counting.inclusive)) for start, end in mark.spans]

    return by_tokens if counting.unit == "tokens" else by_characters


def _attempt(convert: Callable[[Mark], list[Span]], mark: Mark, length: int) -> list[Span] | None:
    with suppress(InputError):
        if (spans := convert(mark)) and all(0 <= start < end <= length for start, end in spans):
            return spans
    return None


def _fits(text: str, spans: Sequence[Span], quote: str | None, edges: Sequence[int], tokens: bool) -> bool:
    """Whether the spans hold the quote or, with none, start and end as words do. Whole tokens always do."""
    if quote is not None:
        return _holds(text, spans, quote)
    return tokens or all(
        bisect_left(edges, edge) < bisect_right(edges, edge) and not _BAD_EDGE.match(text[inside])
        for start, end in spans
        for edge, inside in ((start, start), (end, end - 1))
    )
