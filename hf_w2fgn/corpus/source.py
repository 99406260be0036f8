"""A file's text, its JSON records, and errors that name the file and the line."""

import io
import json
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, lookup
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..core.entities import Record
from ..core.errors import InputError, check_text
from .reading import Reading

T = TypeVar("T")

BLOCK_CHARACTERS = 1 << 18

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
    first_line: int = 1

    @classmethod
    def blocks(cls, name: str, file: Any, reading: Reading) -> Iterator["Source"]:
        """A binary file as one or more sources, each of whole lines and about BLOCK_CHARACTERS long."""
        file = io.BufferedReader(file)
        marked = file.peek(2).startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        encoding = reading.encoding or ("UTF-16" if marked else "UTF-8")
        lines: list[str] = []
        first, size = 1, 0

        def block() -> "Source":
            text = "".join(lines)
            has_bom = first == 1 and text.startswith("\ufeff")
            return cls(name, text[has_bom:], reading, has_bom, first_line=first)

        try:
            unmarked = not marked and lookup(encoding).name == "utf-16"
            with io.TextIOWrapper(file, "utf-16-le" if unmarked else encoding, newline="\n") as decoded:
                for line in decoded:
                    if size >= BLOCK_CHARACTERS:
                        yield block()
                        lines, first, size = [], first + len(lines), 0
                    lines.append(line)
                    size += len(line)
        except LookupError:
            raise InputError(f"There is no encoding {encoding!r}. Name one such as gb18030 or cp1252.") from None
        except UnicodeError as error:
            number = first + len(lines) + getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
            raise InputError(
                f"{name}, line {number}: this is not {encoding}. Name its encoding, such as --encoding gb18030 for GBK "
                "or --encoding cp1252, or save it as UTF-8."
            ) from None
        yield block()

    @classmethod
    def path_blocks(cls, path: Path, reading: Reading) -> Iterator["Source"]:
        try:
            with path.open("rb") as file:
                yield from cls.blocks(str(path), file, reading)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Give the path of a readable file.") from None

    @classmethod
    def from_path(cls, path: Path, reading: Reading | None = None) -> "Source":
        blocks = cls.path_blocks(path, reading or Reading())
        return next(blocks).joined(blocks)

    def joined(self, rest: Iterable["Source"]) -> "Source":
        return self._replace(text="".join([self.text, *(block.text for block in rest)]))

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

    def is_one_json_value(self) -> bool:
        """An array, or one object over many lines, and so not JSON Lines."""
        return self.first_line == 1 and any(start.match(self.text) for start in (_ARRAY_START, _OBJECT_START))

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
        cure = "JSON Lines has one whole object on each line."
        if not self.is_one_json_value():
            for number, line in enumerate(self.text.split("\n"), self.first_line):
                if line := line.lstrip("\ufeff").strip():  # joining files leaves byte-order marks between records
                    with self.reading.skippable():
                        yield str(number), self.parse_json(line, number, cure)
        elif _ARRAY_START.match(self.text):
            yield from self._array_items()
        else:
            yield "1", self.parse_json(self.text, 1, cure)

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
