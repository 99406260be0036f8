"""Records as a file or a data set holds them, before a dialect says what they mean."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ...core.errors import InputError, check_text
from .foreign import WRITE_OURS
from .source import Input, Place

Record = dict[str, Any]

DEEPEST = 100  # levels of JSON
TOO_DEEP = f"the JSON that starts here is nested more than {DEEPEST} levels deep. Remove the field that is."


@dataclass
class Records(Input):
    """Each with its place. The `head` tells the dialect, and has them all unless the input is streamed."""

    head: list[tuple[Place, Any]]
    rest: Iterable[tuple[Place, Any]] = ()

    def values(self) -> Iterator[tuple[Place, Any]]:
        return self.each(chain(self.head, self.rest), check_value)

    def objects(self) -> Iterator[tuple[Place, Record]]:
        return self.each(self.values(), _check_object)

    def first(self) -> Record:
        """Empty unless it is an object."""
        return self.head[0][1] if self.head and isinstance(self.head[0][1], dict) else {}


def _check_object(record: Any) -> Record:
    if not isinstance(record, dict):
        raise InputError(f"a record must be a JSON object, not {record!r:.60}.")
    return record


def check_value(value: Any, depth: int = 0) -> Any:
    """Refuse what no later step could write: a lone surrogate, which JSON's escapes can spell, and deep nesting."""
    if isinstance(value, str):
        check_text(value)
    elif isinstance(value, dict | list | tuple):
        if depth == DEEPEST:
            raise InputError(TOO_DEEP)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            if not (type(item) is int or (type(item) is str and item.isascii())):
                check_value(item, depth + 1)
    return value


def read_text(record: Record, column: str, *, others_would_do: bool = True) -> str:
    """Another field is suggested only if `others_would_do`, because the rest of the record can be read."""
    if not isinstance(record.get(column), str):
        strings = [name for name, value in record.items() if isinstance(value, str) and others_would_do]
        hint = f"If the text is in one of {strings}, name it with --text_column. " if strings else ""
        raise InputError(
            f'the record has no text: it needs a string in "{column}", and has the fields {list(record)}. '
            f"{hint}{WRITE_OURS}"
        )
    return record[column]


def set_aside(fields: Mapping[str, Any], reserved: Collection[str]) -> Record:
    """A field whose name is `reserved` gets the prefix `source_`."""
    return {f"source_{name}" if name in reserved else name: value for name, value in fields.items()}


def is_flat(record: Record) -> bool:
    return not any(isinstance(value, list | dict) for value in record.values())
