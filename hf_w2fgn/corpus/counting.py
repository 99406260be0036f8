"""Entities as a file gives them, the ways in which its offsets may count, and the one check of each entity."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..core.documents import read_entity_fields, read_score
from ..core.entities import Entity, make_entity
from ..core.errors import InputError
from ..core.text_words import Span
from .reading import Reading

WIDE = {"utf16": "[\U00010000-\U0010ffff]", "bytes": "[^\0-\x7f]"}
NEWLINES = {1: "\r\n", 2: "(?<!\r)\n"}

_UNITS = {"code_points": "code points", "utf16": "UTF-16 units", "bytes": "UTF-8 bytes", "tokens": "tokens"}


class Mark(NamedTuple):
    """An entity as a file gives it."""

    label: Any
    spans: Sequence[Span]
    quote: str | None = None
    fields: Mapping[str, Any] = {}


class Counting(NamedTuple):
    unit: str = "code_points"
    inclusive: bool = False
    newline: int = 0  # the length of any line break, or 0 for each one's own
    bom: bool = False  # the byte-order mark is the first character

    def is_rare(self) -> bool:
        """Such a counting needs more evidence, and is no reason to doubt another."""
        return self.unit == "bytes" or self.newline == 2

    def describe(self, beside: "Counting | None" = None) -> str:
        parts = [
            f"as {_UNITS[self.unit]}",
            f"with {'inclusive' if self.inclusive else 'exclusive'} ends",
            f"with a line break counted as {self.newline}" if self.newline else "",
            "if the byte-order mark counts" if self.bom else "",
        ]
        return " ".join(part for n, part in enumerate(parts) if part and (beside is None or self[n] != beside[n]))


UTF16 = Counting("utf16")


class Ruler:
    """Converts between code points and another count: of `words`, or with some characters wider or narrower."""

    def __init__(self, text: str, counting: Counting, words: Sequence[Span] | None = None) -> None:
        self.text, self.counting, self.words = text, counting, words or ()
        unit, newline = counting.unit, counting.newline
        self.points: list[Span] = []
        self.units: list[Span] = []
        pattern = "|".join(filter(None, [WIDE.get(unit), NEWLINES.get(newline)]))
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
        offset = max(offset - 1, 0) if self.counting.bom else offset
        if not (before := bisect_left(self.units, (offset,))):
            return offset
        if offset < self.units[before - 1][1]:
            raise InputError(f"the offset {offset} lies in the middle of a character. Correct it.")
        return offset + self.points[before - 1][1] - self.units[before - 1][1]

    def place(self, mark: Mark) -> Mark:
        """The mark in code points."""
        spans = [(start, end + self.counting.inclusive) for start, end in mark.spans]
        if self.counting.unit != "tokens":
            return mark._replace(spans=[(self.to_points(start), self.to_points(end)) for start, end in spans])
        for (start, end), given in zip(spans, mark.spans, strict=True):
            if not 0 <= start < end <= len(self.words):
                raise InputError(
                    f"the {mark.label!r} entity at {list(given)!s:.60} does not lie in its {len(self.words)} tokens. "
                    "Correct it, or pass --offset_ends exclusive or --offset_ends inclusive."
                )
        return mark._replace(spans=[(self.words[start][0], self.words[end - 1][1]) for start, end in spans])

    def attempt(self, mark: Mark) -> Sequence[Span] | None:
        """The mark's spans in code points, if they lie in the text."""
        with suppress(InputError):
            if (spans := self.place(mark).spans) and all(0 <= start < end <= len(self.text) for start, end in spans):
                return spans
        return None

    def fits(self, mark: Mark) -> bool:
        spans = self.attempt(mark)
        return spans is not None and (mark.quote is None or holds_quote(self.text, spans, mark.quote))


def check_mark(text: str, mark: Mark, reading: Reading | None = None) -> Entity:
    """Check a mark that counts code points and, where it has a quote, that the offsets hold it, white space aside."""
    if not (isinstance(mark.label, str) and mark.label.strip()):
        raise InputError(f"an entity's type must be a string, not {mark.label!r:.60}.")
    others = read_entity_fields(mark.fields) if mark.fields else {}
    entity = make_entity(text, mark.label, mark.spans, read_score(mark.fields, mark.label), **others)
    if mark.quote is not None and not holds_quote(text, mark.spans, str(mark.quote)):
        if reading is None or not reading.trust_offsets:
            raise InputError(
                f"the entity's text is {mark.quote!r:.80} but its offsets hold {entity.word!r:.80}. Correct the "
                "offsets or, if only the quoted text was edited, pass --trust_offsets."
            )
        reading.notes["entities quote another text than their offsets hold, and the offsets are used"] += 1
    return entity


def holds_quote(text: str, spans: Sequence[Span], quote: str) -> bool:
    wanted = "".join(quote.split())
    return any("".join("".join(text[a:b] for a, b in order).split()) == wanted for order in (spans, _merged(spans)))


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        merged.append((max(start, merged[-1][1]), max(end, merged[-1][1])) if merged else (start, end))
    return merged
