"""The options of one reading of a corpus, what it chose, and the count of all that it leaves out."""

import argparse
import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any, ClassVar, Self

from ..core.errors import InputError
from .opening.limits import Unpacking

logger = logging.getLogger(__name__)

SHOWN_FAULTS = 3


def option(help: str, *flags: str, default: Any = None, **argparse_options: Any) -> Any:
    """A reading option: a keyword of `load_corpus`, and a flag of each command. `flags` replace its own name."""
    return field(default=default, metadata={"help": help, "flags": flags, **argparse_options})


@dataclass
class Reading:
    format: str | None = option("the input's format (default: recognised from its content)")
    encoding: str | None = option("such as gb18030 (default: UTF-8, or UTF-16 with its byte-order mark)")
    types: Collection[str] | None = option("keep only these entity types", nargs="+", metavar="TYPE")
    exclude_types: Collection[str] | None = option("leave out these entity types", nargs="+", metavar="TYPE")
    rename_types: Mapping[str, str] | Sequence[str] | None = option(
        "rename entity types, or merge several into one", nargs="+", metavar="OLD=NEW"
    )
    skip_invalid: bool = option("leave out documents that have an error, and count them", default=False, switch=True)
    keep_unannotated: bool = option(
        "take documents that nobody annotated as having no entities", default=False, switch=True
    )
    keep_empty: bool = option(
        "take brat and doccano documents with no labels as read, and as having no entities", default=False, switch=True
    )
    skip_empty: bool = option("leave out brat and doccano documents with no labels", default=False, switch=True)
    fully_annotated: bool = option(
        "people have corrected every document: it has all its entities, and its attributes from cues are right",
        default=False,
        switch=True,
    )
    prefer_annotation: str | None = option(
        "which counts where annotators, or two copies of an entity, disagree (default: refuse the document)",
        choices=["first", "last"],
    )
    text_column: str | None = option(
        "the name or number of the column of texts or tokens", "text_column_name", "text_column"
    )
    label_column: str | None = option(
        "the name or number of the column of tags or entities; several are comma-separated",
        "label_column_name",
        "label_column",
    )
    tag_names: Mapping[Any, str] | Sequence[str] | None = option(
        "the names of tags that are numbers, in order from 0 (O B-PER I-PER) or as pairs (4=PER)",
        nargs="+",
        metavar="NAME",
    )
    text_dir: str | PathLike[str] | None = option("the folder of the text files, for brat and Label Studio")
    trust_offsets: bool = option(
        "where an entity's quoted text differs from the text at its offsets, use the offsets",
        default=False,
        switch=True,
    )
    offset_unit: str | None = option(
        "what the offsets of entities count (default: found from the file)",
        choices=["code_points", "utf16", "bytes", "tokens"],
    )
    offset_ends: str | None = option(
        "whether an entity's end offset is past it or its last part (default: found from the file)",
        choices=["exclusive", "inclusive"],
    )
    newline_length: str | int | None = option(
        "how many characters a line break counts for in offsets (default: found from the file)", choices=["1", "2"]
    )
    split: str | None = option("a data set's split, such as test")
    config_name: str | None = option("a data set's configuration", "dataset_config_name")
    notes: Counter[str] = field(default_factory=Counter, init=False)  # each reads on from its count
    faults: list[str] = field(default_factory=list, init=False)
    choices: dict[str, str] = field(default_factory=dict, init=False)  # how each file was read, by its name
    unpacking: Unpacking = field(default_factory=Unpacking, init=False)
    found_types: set[str] = field(default_factory=set, init=False)  # before any renaming
    taken_as_renamed: set[str] = field(default_factory=set, init=False)  # see `TypeChanges.check_no_merge`

    gold: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.keep_empty and self.skip_empty:
            raise InputError("Give --keep_empty or --skip_empty, not both.")
        for spec in fields(self):
            value, allowed = getattr(self, spec.name), spec.metadata.get("choices")
            if allowed and value is not None and str(value) not in allowed:
                raise InputError(f"{spec.name} must be one of {', '.join(allowed)}, not {value!r}.")

    @classmethod
    def options(cls) -> list[str]:
        return [spec.name for spec in fields(cls) if spec.init]

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser, formats: Sequence[str], without: Collection[str] = ()) -> None:
        group = parser.add_argument_group("reading")
        for spec in fields(cls):
            if spec.init and spec.name not in without:
                settings = dict(spec.metadata, **{"choices": formats} if spec.name == "format" else {})
                flags = [f"--{name}" for name in settings.pop("flags") or [spec.name]]
                if settings.pop("switch", False):
                    settings = {"action": "store_true", "help": settings["help"]}
                group.add_argument(*flags, dest=spec.name, default=spec.default, **settings)

    @classmethod
    def from_flags(cls, args: Any) -> Self:
        return cls(**{name: getattr(args, name) for name in cls.options() if hasattr(args, name)})

    def label_columns(self, known: Collection[str] = ()) -> list[str]:
        """A name that is `known` stays whole, although it holds a comma."""
        given = "" if self.label_column is None else str(self.label_column)
        return [given] if given in known and given else [name.strip() for name in given.split(",") if name.strip()]

    def named_tags(self) -> dict[str, str]:
        """`tag_names` as a mapping from a tag as the file spells it."""
        if isinstance(self.tag_names, Mapping):
            return {str(old): new for old, new in self.tag_names.items()}
        names = [self.tag_names] if isinstance(self.tag_names, str) else list(self.tag_names or ())
        names = names[0].replace(",", " ").split() if len(names) == 1 else names
        pairs = (name.split("=", 1) if "=" in name else [str(number), name] for number, name in enumerate(names))
        return {old: new.rstrip(",") for old, new in pairs}

    def ignore(self, what: str, count: int = 1) -> None:
        self.notes[f"{what} are not read"] += count

    def refuse(self, error: InputError) -> None:
        """Of one document. If it is skipped all of it goes, since a text that lacks an entity would teach a mistake."""
        if not self.skip_invalid:
            raise error from None
        self.faults.append(str(error))

    @contextmanager
    def skippable(self, place: str = "") -> Iterator[None]:
        """Around a document whose errors name their own line, unless its `place` is given."""
        try:
            yield
        except InputError as error:
            self.refuse(InputError(f"{place}: {error}") if place else error)

    def report(self, name: str) -> None:
        for note, count in (+self.notes).items():
            logger.warning("%s: %d %s.", name, count, note)
        if self.faults:
            shown = "\n  ".join(self.faults[:SHOWN_FAULTS])
            logger.warning("%s: %d invalid documents are left out, such as:\n  %s", name, len(self.faults), shown)
        self.notes.clear()
        self.faults.clear()


class StrictReading(Reading):
    """For gold that makes a model or a score. Where a file cannot say whether a text was read, the user must."""


class TextReading(Reading):
    """A reading for the texts alone, which keeps every one of them."""

    gold = False


class SuggestionReading(TextReading):
    """For texts that keep the entities of our own JSON Lines, as `label` and `predict` write them."""
