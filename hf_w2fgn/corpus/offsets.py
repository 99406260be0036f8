"""Offsets as other tools count them, and the check of an entity against its quoted text."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from ..core.entities import Entity, read_entities
from ..core.errors import InputError

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


class Utf16:
    """JavaScript counts an emoji or a rare Han character as two units."""

    def __init__(self, text: str) -> None:
        self.points = [match.start() for match in _ASTRAL.finditer(text)]
        self.units = [point + number for number, point in enumerate(self.points)]

    def to_units(self, offset: int) -> int:
        return offset + bisect_left(self.points, offset)

    def to_points(self, offset: Any) -> Any:
        if type(offset) is not int:
            return offset  # for `span_entity` to refuse
        before = bisect_left(self.units, offset)
        if before and self.units[before - 1] == offset - 1:
            raise InputError(f"the offset {offset}, in UTF-16 units, lies in the middle of a character. Correct it.")
        return offset - before


def span_entity(text: str, label: Any, spans: Sequence[Sequence[Any]], quote: Any = None) -> Entity:
    """Check an entity and, where the file quotes its text, that the offsets hold it, white space aside."""
    (entity,) = read_entities(text, [{"entity_group": label, "spans": spans}])
    if quote is not None:
        as_given = "".join(text[start:end] for start, end in spans)
        if _bare(str(quote)) not in (_bare(entity["word"]), _bare(as_given)):
            raise InputError(
                f"the entity's text is {quote!r:.80} but its offsets hold {entity['word']!r:.80}. "
                "Correct the offsets, or restore the text that was annotated."
            )
    return entity


def _bare(text: str) -> str:
    return "".join(text.split())
