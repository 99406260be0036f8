"""A file's text, its JSON records, and errors that name the file and the line."""

import json
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..core.errors import InputError, check_text
from .reading import Reading

# text, entities, and where the source has them, words and fields of the user's own
Record = dict[str, Any]
T = TypeVar("T")

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_JSON_START = re.compile(r"""\s*(\[\s*(\{|\[\s*"|\]\s*$|"([^"\\]|\\.)*+",\s*\{)|\{\s*")""")
_ARRAY_START = re.compile(r'\s*\[\s*+(?!")')  # and not a line of spaCy's [text, {...}]
_OBJECT_START = re.compile(r"\s*\{[ \t\r]*\n")  # one object over many lines
_ITEM_START = re.compile(r"[^\s,]")


class Source(NamedTuple):
    name: str
    text: str
    reading: Reading
    has_bom: bool = False
    unit: str = "line"

    @classmethod
    def from_bytes(cls, name: str, data: bytes, reading: Reading) -> "Source":
        encoding = reading.encoding or ("UTF-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "UTF-8")
        try:
            text = data.decode(encoding)
        except LookupError:
            raise InputError(f"There is no encoding {encoding!r}. Name one such as gb18030 or cp1252.") from None
        except UnicodeError as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(
                f"{name}, line {line}: this is not {encoding}. Name its encoding, such as --encoding gb18030 for GBK "
                "or --encoding cp1252, or save it as UTF-8."
            ) from None
        return cls(name, text.removeprefix("\ufeff"), reading, text.startswith("\ufeff"))

    @classmethod
    def from_path(cls, path: Path, reading: Reading | None = None) -> "Source":
        try:
            return cls.from_bytes(str(path), path.read_bytes(), reading or Reading())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Give the path of a readable file.") from None

    @contextmanager
    def at(self, place: int | str) -> Iterator[None]:
        """Put the file and the line before the message of a mistake."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}, {self.unit} {place}: {error}") from None

    @contextmanager
    def document(self, place: int | str) -> Iterator[None]:
        """As `at`, around a document that `skip_invalid` may leave out."""
        with self.reading.skippable(), self.at(place):
            yield

    def lines(self) -> list[str]:
        """Unlike `str.splitlines`, this takes no form feed or U+2028 for the end of a line."""
        lines = _LINE_BREAK.split(self.text)
        return lines if lines[-1] else lines[:-1]

    def is_json(self) -> bool:
        """By the name too, so that a fault on the first line is reported as a fault in JSON."""
        return self.name.lower().endswith((".json", ".jsonl")) or _JSON_START.match(self.text) is not None

    def read_records(self, read: Callable[[Any], T], *, objects_only: bool = True) -> list[T]:
        """Apply `read` to each JSON record."""
        results = []
        for place, record in self.json_records(objects_only=objects_only):
            with self.document(place):
                results.append(read(record))
        return results

    def peek_records(self) -> Iterator[Any]:
        """The records that parse, with no word of those that do not."""
        return (record for _, record in self._replace(reading=Reading(skip_invalid=True))._json_values())

    def json_records(self, *, objects_only: bool = True) -> Iterator[tuple[str, Any]]:
        """Yield the place and the content of each record in JSON Lines or in one JSON array."""
        for place, record in self._json_values():
            with self.document(place):
                if objects_only and not isinstance(record, dict):
                    raise InputError(f"a record must be a JSON object, not {record!r:.60}.")
                _check_strings(record)
                yield place, record

    def _json_values(self) -> Iterator[tuple[str, Any]]:
        if _ARRAY_START.match(self.text):
            yield from self._array_items()
        elif _OBJECT_START.match(self.text):
            yield "1", self.parse_json(self.text, 1, "JSON Lines has one whole object on each line.")
        else:
            for number, line in enumerate(self.text.split("\n"), 1):
                if line := line.lstrip("\ufeff").strip():  # joining files leaves byte-order marks between records
                    with self.reading.skippable():
                        yield (
                            str(number),
                            self.parse_json(line, number, "JSON Lines has one whole object on each line."),
                        )

    def _array_items(self) -> Iterator[tuple[str, Any]]:
        self.parse_json(self.text, 1, "Correct the array.")
        # The array is valid, so its items can be read one by one, to learn the line of each.
        decoder = json.JSONDecoder()
        line, counted, end = 1, 0, self.text.index("[") + 1
        for number in count(1):
            item = _ITEM_START.search(self.text, end)
            if item is None or item[0] == "]":
                return
            line, counted = line + self.text.count("\n", counted, item.start()), item.start()
            value, end = decoder.raw_decode(self.text, item.start())
            yield f"{line} (record {number})", value

    def parse_json(self, text: str, first_line: int, cure: str) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            place = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise InputError(f"{self.name}, {place}: invalid JSON ({error.msg}). {cure}") from None


def read_text(record: Record, column: str) -> str:
    if not isinstance(record.get(column), str):
        raise InputError(f'the record has no text: it needs a string in "{column}", and has the fields {list(record)}.')
    return record[column]


def objects(value: Any, name: str) -> list[Record]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f'"{name}" must hold JSON objects, not {value!r:.60}.')
    return value


def _check_strings(value: Any) -> None:
    """JSON's escapes can spell a lone surrogate, which no later step could write."""
    if isinstance(value, str):
        check_text(value)
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_strings(item)
