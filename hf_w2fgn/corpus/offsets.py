"""Finding out how a file's offsets count, and reading its documents in that way."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import regex

from ..core.documents import Document
from ..core.entities import Entity
from ..core.errors import InputError
from ..core.text_words import WORD_RULES, Span
from .counting import NEWLINES, WIDE, Counting, Mark, Ruler, check_mark, holds_quote
from .formats.edges import ENDS_FLAGS, WITNESSES, check_exclusive, cuts_a_word
from .links import Link, link_entities
from .opening.source import Input
from .reading import Reading
from .tokens import visible_words

_BAD_EDGE = regex.compile(r"[\s,;:!?，。、；：！？]")
_FLAGS = {
    "unit": "--offset_unit code_points (as Python counts) or --offset_unit utf16 (as doccano and JavaScript do)",
    "inclusive": ENDS_FLAGS,
    "newline": "--newline_length 1 or --newline_length 2",
}


class Draft(NamedTuple):
    """A document whose marks are yet to be placed, with its tokens if the offsets may count those."""

    text: str
    marks: Sequence[Mark] | None  # None where nobody annotated it
    fields: Mapping[str, Any] = {}
    words: Sequence[Span] | None = None
    links: Sequence[Link] = ()


class Offsets:
    """How a file's offsets count: as the flags say, or its quoted texts, or its word boundaries, or as is `usual`.

    `doubts` names the fields of `Counting` that the format leaves open. If the file does too, it is refused.
    """

    def __init__(self, source: Input, drafts: Iterable[Draft], usual: Counting, doubts: Collection[str] = ()) -> None:
        self.source, self.reading = source, source.reading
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
        by_rule = "inclusive" not in doubts
        is_said = self.reading.offset_ends or (by_rule and self.reading.format)
        is_quoted = any(mark.quote is not None for draft in self.drafts for mark in draft.marks or ())
        if not (is_said or is_quoted or self.chosen.inclusive or self.chosen.unit == "tokens"):
            check_exclusive(source.name, self._extents(), by_rule=by_rule)
        source.chose(f"offsets {self.chosen.describe()}")

    def _extents(self) -> Iterator[tuple[str, int, int]]:
        for draft in self.drafts:
            for spans in filter(None, map(Ruler(draft.text, self.chosen).attempt, draft.marks or ())):
                yield draft.text, *max(spans)

    def document(self, draft: Draft) -> Document:
        entities = None if draft.marks is None else link_entities(self._entities(draft, draft.marks), draft.links)
        words = visible_words(draft.text, draft.words) if draft.words else None
        return self.source.document(draft.text, entities, draft.fields, words)

    def _entities(self, draft: Draft, marks: Sequence[Mark]) -> list[Entity]:
        try:
            counting, entities = self.chosen, self._read(draft, self.chosen, None)
        except InputError:
            counting, entities = self._read_otherwise(draft, marks)
        if counting != self.usual and entities:
            how = counting.describe(self.usual)
            self.reading.notes[f"documents have offsets that fit only {how}, and are read so"] += 1
        if counting.unit != "tokens" and all(mark.quote is None for mark in marks):
            cut = sum(cuts_a_word(draft.text, entity) for entity in entities)
            self.reading.notes["entities start or end inside a word. If that is many, their offsets are wrong"] += cut
        return entities

    def _read_otherwise(self, draft: Draft, marks: Sequence[Mark]) -> tuple[Counting, list[Entity]]:
        """One file can mix the output of several tools, which only quoted texts can tell apart."""
        for other in self.options if all(mark.quote is not None for mark in marks) else ():
            with suppress(InputError):
                return other, self._read(draft, other, None)
        return self.chosen, self._read(draft, self.chosen, self.reading)

    def _read(self, draft: Draft, counting: Counting, reading: Reading | None) -> list[Entity]:
        ruler, entities = Ruler(draft.text, counting, draft.words), []
        for mark in draft.marks or ():
            if counting.unit != "tokens" and not counting.inclusive and any(a == b for a, b in mark.spans):
                raise InputError(
                    f"the {mark.label!r} entity at {list(mark.spans[0])} is empty. Correct it or, if an end is an "
                    "entity's last character, pass --offset_ends inclusive."
                )
            entities.append(check_mark(draft.text, ruler.place(mark), reading))
        return entities

    def _options(self, usual: Counting) -> list[Counting]:
        """The countings that the flags allow and that could matter, the usual one first."""

        def occurs(pattern: str) -> bool:
            return any(re.search(pattern, draft.text) for draft in self.drafts)

        reading = self.reading
        units = ["code_points", *(unit for unit, pattern in WIDE.items() if occurs(pattern))]
        units += ["tokens"] if any(draft.words for draft in self.drafts) else []
        units = ["tokens"] if usual.unit == "tokens" else [usual.unit, *units]
        ends = [usual.inclusive, not usual.inclusive]
        newlines = [0, *(length for length, pattern in NEWLINES.items() if occurs(pattern))]
        options = product(
            [reading.offset_unit] if reading.offset_unit else dict.fromkeys(units),
            [reading.offset_ends == "inclusive"] if reading.offset_ends else ends,
            [int(reading.newline_length)] if reading.newline_length else newlines,
        )
        countings = [Counting(*option) for option in options]
        return sorted(
            countings, key=lambda counting: (counting.is_rare(), len({*enumerate(counting)} - {*enumerate(usual)}))
        )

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
            # Many entities of which none has a single token would be strange.
            return other.unit == "tokens" and len(ours) < 20
        return theirs.count(False) <= 3 * (len(ours) - ours.count(True))

    def _compare(self, other: Counting) -> tuple[bool, list[bool | None], list[bool | None]]:
        """Judge the chosen counting and the other where they differ: by quotes, if those entities have any."""
        verdicts: dict[bool, list[list[bool | None]]] = {True: [], False: []}
        tokens = self.chosen.unit == other.unit == "tokens"
        for draft in self.drafts:
            rulers = [Ruler(draft.text, counting, draft.words) for counting in (self.chosen, other)]
            edges: list[int] = []
            for mark in draft.marks or ():
                ours, theirs = (ruler.attempt(mark) for ruler in rulers)
                if ours != theirs:
                    if mark.quote is None and not edges:
                        edges = [edge for word in WORD_RULES["mixed"].finditer(draft.text) for edge in word.span()]
                    fits = [
                        _fits(draft.text, spans, mark.quote, edges, tokens) if spans else None
                        for spans in (ours, theirs)
                    ]
                    verdicts[mark.quote is not None].append(fits)
            if len(verdicts[True]) + len(verdicts[False]) >= WITNESSES:
                break
        pairs = verdicts[True] or verdicts[False]
        return bool(verdicts[True]), [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _fits(text: str, spans: Sequence[Span], quote: str | None, edges: Sequence[int], tokens: bool) -> bool:
    """Whether the spans hold the quote or, with none, start and end as words do. Whole tokens always do."""
    if quote is not None:
        return holds_quote(text, spans, quote)
    return tokens or all(
        bisect_left(edges, edge) < bisect_right(edges, edge) and not _BAD_EDGE.match(text[inside])
        for start, end in spans
        for edge, inside in ((start, start), (end, end - 1))
    )
