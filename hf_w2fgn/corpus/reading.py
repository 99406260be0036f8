"""The options of one reading of a corpus, and the tally of all that it leaves out."""

import argparse
import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any, Self

from ..core.errors import InputError

logger = logging.getLogger(__name__)

SHOWN_FAULTS = 3


def option(help: str, *flags: str, default: Any = None, **argparse_options: Any) -> Any:
    """A reading option: a keyword of `load_corpus`, and a flag of each command. `flags` replace its own name."""
    return field(default=default, metadata={"help": help, "flags": flags, **argparse_options})


@dataclass
class Reading:
    format: str | None = option("the input's format, if its content does not tell")
    encoding: str | None = option("such as gb18030 (default: UTF-8, or UTF-16 with its byte-order mark)")
    types: Collection[str] | None = option("keep only these entity types", nargs="+", metavar="TYPE")
    skip_invalid: bool = option("leave out faulty documents, and count them", default=False, switch=True)
    # None keeps a document unless it is certain that nobody annotated it.
    keep_unannotated: bool | None = option("take documents that nobody annotated as having no entities", switch=True)
    text_column: str | None = option("the field of texts or tokens, or its number", "text_column_name", "text_column")
    label_column: str | None = option("the field of tags, or its number", "label_column_name", "label_column")
    split: str | None = option("a data set's split, such as test")
    config_name: str | None = option("a data set's configuration", "dataset_config_name")
    notes: Counter[str] = field(default_factory=Counter, init=False)  # each reads on from its count
    faults: list[str] = field(default_factory=list, init=False)

    @classmethod
    def options(cls) -> list[str]:
        return [own.name for own in fields(cls) if own.init]

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser, formats: Sequence[str], without: Collection[str] = ()) -> None:
        group = parser.add_argument_group("reading")
        for own in fields(cls):
            if own.init and own.name not in without:
                settings = dict(own.metadata, choices=formats if own.name == "format" else None)
                flags = [f"--{name}" for name in settings.pop("flags") or [own.name]]
                if settings.pop("switch", False):
                    settings = {"action": "store_true", "help": settings["help"]}
                group.add_argument(*flags, dest=own.name, default=own.default, **settings)

    @classmethod
    def from_flags(cls, args: Any) -> Self:
        return cls(**{name: getattr(args, name) for name in cls.options() if hasattr(args, name)})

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
