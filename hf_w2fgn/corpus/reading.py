"""The options of one reading of a corpus, and the tally of all that it leaves out."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..core.errors import InputError

logger = logging.getLogger(__name__)

SHOWN_FAULTS = 3


@dataclass
class Reading:
    format: str | None = None
    encoding: str | None = None
    types: Collection[str] | None = None
    skip_invalid: bool = False
    keep_unannotated: bool | None = None  # None keeps a document unless it is certain that nobody annotated it
    text_column: str | None = None
    label_column: str | None = None
    split: str | None = None
    config_name: str | None = None
    notes: Counter[str] = field(default_factory=Counter, init=False)  # each reads on from its count
    faults: list[str] = field(default_factory=list, init=False)

    def ignore(self, what: str, count: int = 1) -> None:
        self.notes[f"{what} are not read"] += count

    @contextmanager
    def skippable(self) -> Iterator[None]:
        """Around one document. All of it goes, since a text without one of its entities would teach a mistake."""
        try:
            yield
        except InputError as error:
            if not self.skip_invalid:
                raise
            self.faults.append(str(error))

    def empty_or_unannotated(self, tool: str) -> list[object] | None:
        """The entities of a document with no labels, from a tool that saves an unopened one in the same way."""
        if self.keep_unannotated is False:
            return None
        if self.keep_unannotated is None:
            self.notes[f"documents have no labels, and {tool} does not record whether anyone has read them"] += 1
        return []

    def report(self, name: str) -> None:
        for note, count in (+self.notes).items():
            logger.warning("%s: %d %s.", name, count, note)
        if self.faults:
            shown = "\n  ".join(self.faults[:SHOWN_FAULTS])
            logger.warning("%s: %d invalid documents are left out, such as:\n  %s", name, len(self.faults), shown)
        self.notes.clear()
        self.faults.clear()
