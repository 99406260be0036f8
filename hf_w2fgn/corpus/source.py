"""A file's text, its JSON records, and errors that name the file and the line."""

import io
import json
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, lookup
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

from ..core.errors import InputError, check_text
from .formats.foreign import describe_bytes
from .formats.packed import DAMAGE, unpacked
from .listing import File
from .reading import Reading
from .records import Record

BLOCK_CHARACTERS = 1 << 18
DEEPEST = 100  # levels of JSON

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_JSON_START = re.compile(r"""\s*(\[\s*(\{|\[\s*"|\]\s*$|"([^"\\]|\\.)*+",\s*\{)|\{\s*")""")
_ARRAY_START = re.compile(r'\s*\[\s*+(?!")')  # and not a line of spaCy's [text, {...}]
_OPEN_LINE = re.compile(r"\s*+[^\n]*?[{\[,:][ \t\r]*+\n")  # a value that goes on past its first line
_VALUE_START = re.compile(r"[^\s,\ufeff]")  # joining files leaves byte-order marks between records
_DECODER = json.JSONDecoder()


class Located(dict[str, Any]):
    """A record that knows where it was read."""

    place = ""


class Source(NamedTuple):
    name: str
    text: str
    reading: Reading
    has_bom: bool = False
    unit: str = "line"
    first_line: int = 1
    rows: Sequence[tuple[Any, Any]] | None = None  # the place and content of each record, once they are parsed

    @classmethod
    def blocks(cls, name: str, file: Any, reading: Reading) -> Iterator["Source"]:
        """A binary file, gzipped or not, as sources that each hold whole lines and about BLOCK_CHARACTERS."""
        lines: list[str] = []
        first, size = 1, 0

        def block() -> "Source":
            text = "".join(lines)
            has_bom = first == 1 and text.startswith("\ufeff")
            return cls(name, text[has_bom:], reading, has_bom, first_line=first)

        try:
            file = unpacked(name, file)
            head = file.peek(512)
            marked = head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
            encoding = reading.encoding or ("UTF-16" if marked else "UTF-8")
            if known := describe_bytes(head):
                raise InputError(f"{name} is {known}")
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
            raise InputError(f"{name}, line {number}: {_undecodable(error, encoding, head)}") from None
        except DAMAGE as error:
            raise InputError(f"{name} is cut short or damaged ({error}). Download or copy it again.") from None
        yield block()

    @classmethod
    def path_blocks(cls, path: File, reading: Reading) -> Iterator["Source"]:
        with open_file(path) as file:
            yield from cls.blocks(str(path), file, reading)

    @classmethod
    def from_path(cls, path: File, reading: Reading | None = None) -> "Source":
        blocks = cls.path_blocks(path, reading or Reading())
        return next(blocks).joined(blocks)

    def joined(self, rest: Iterable["Source"]) -> "Source":
        return self._replace(text="".join([self.text, *(block.text for block in rest)]))

    def has_suffix(self, *suffixes: str) -> bool:
        return self.name.lower().removesuffix(".gz").endswith(suffixes)

    def where(self, place: int | str) -> str:
        return f"{self.name}, {self.unit} {place}"

    def located(self, place: int | str, record: Record) -> Record:
        own = Located(record)
        own.place = self.where(place)
        return own

    @contextmanager
    def at(self, place: int | str) -> Iterator[None]:
        """Put the file and the line before the message of a mistake."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.where(place)}: {error}") from None

    @contextmanager
    def document(self, place: int | str) -> Iterator[None]:
        """As `at`, around a document that `skip_invalid` may leave out."""
        with self.reading.skippable(), self.at(place):
            yield

    def lines(self) -> list[str]:
        """Unlike `str.splitlines`, this takes no form feed or U+2028 for the end of a line."""
        lines = _LINE_BREAK.split(self.text)
        return lines if lines[-1] else lines[:-1]

    def head(self) -> "Source":
        """Its first lines, for recognising a format. Nothing that is found in them is counted."""
        end = self.text.find("\n", BLOCK_CHARACTERS // 4) + 1 or None
        reading = Reading(**{name: getattr(self.reading, name) for name in Reading.options()})
        return self._replace(text=self.text[:end], reading=reading)

    def is_json(self) -> bool:
        """By the name too, so that an error on the first line is reported as an error in JSON."""
        return self.rows is not None or self.has_suffix(".json", ".jsonl") or _JSON_START.match(self.text) is not None

    def is_json_lines(self) -> bool:
        """And not an array, or objects that each take many lines."""
        return self.first_line > 1 or not (_ARRAY_START.match(self.text) or _OPEN_LINE.match(self.text))

    def parsed(self) -> "Source":
        return self._replace(text="", rows=list(self._json_values()))

    def read_records(self, read: Callable[[Any], Record]) -> list[Record]:
        """Apply `read` to each JSON record."""
        results = []
        for place, record in self.json_records():
            with self.document(place):
                results.append(self.located(place, read(record)))
        return results

    def peek_records(self) -> Iterator[Any]:
        """The records that parse, with no word of those that do not."""
        return (record for _, record in self._replace(reading=Reading(skip_invalid=True))._json_values())

    def json_records(self, *, objects_only: bool = True) -> Iterator[tuple[str, Any]]:
        """Yield the place and the content of each record: in JSON Lines, in an array, or one after another."""
        for place, record in self._json_values():
            with self.document(place):
                if objects_only and not isinstance(record, dict):
                    raise InputError(f"a record must be a JSON object, not {record!r:.60}.")
                check_value(record)
                yield place, record

    def _json_values(self) -> Iterator[tuple[str, Any]]:
        if self.rows is not None:
            yield from self.rows
        elif self.is_json_lines():
            for number, line in enumerate(self.text.split("\n"), self.first_line):
                with self.reading.skippable():
                    yield from self._values_in(line.rstrip(), number, "JSON Lines has one whole object on each line.")
        else:
            yield from self._values_in(self.text, 1, "Correct it or, if the file is cut short, copy it again.", True)

    def _values_in(self, text: str, first_line: int, fix: str, open_arrays: bool = False) -> list[tuple[str, Any]]:
        values = []
        line, counted, end = first_line, 0, 0

        def line_of(start: int) -> int:
            nonlocal line, counted
            line, counted = line + text.count("\n", counted, start), start
            return line

        while start := _VALUE_START.search(text, end):
            with self._parsing(first_line, line_of(start.start()), fix):
                value, end = _DECODER.raw_decode(text, start.start())
            if not (open_arrays and _ARRAY_START.match(text, start.start())):
                values.append((str(line), value))
                continue
            past = start.end()  # the array is valid, so its items can be read one by one, to learn the line of each
            for number in count(1):
                if (item := _VALUE_START.search(text, past)) is None or item[0] == "]":
                    break
                value, past = _DECODER.raw_decode(text, item.start())
                values.append((f"{line_of(item.start())} (record {number})", value))
        return values

    def parse_json(self, text: str, first_line: int, fix: str) -> Any:
        with self._parsing(first_line, first_line, fix):
            return json.loads(text)

    @contextmanager
    def _parsing(self, first_line: int, line: int, fix: str) -> Iterator[None]:
        try:
            yield
        except json.JSONDecodeError as error:
            place = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise InputError(f"{self.name}, {place}: invalid JSON ({error.msg}). {fix}") from None
        except RecursionError:
            raise InputError(f"{self.name}, line {line}: {_TOO_DEEP}") from None
        except ValueError:
            raise InputError(
                f"{self.name}, line {line}: the JSON that starts here has a number with thousands of digits. "
                "Put it in quotes, or remove it."
            ) from None


_TOO_DEEP = f"the JSON that starts here is nested more than {DEEPEST} levels deep. Remove the field that is."


@contextmanager
def open_file(path: File) -> Iterator[Any]:
    try:
        try:
            file = path.open("rb")
        except (RuntimeError, *DAMAGE) as error:  # in a zip file: a password, or a method that Python lacks
            raise InputError(f"{path} cannot be unpacked ({error}). Unzip it, and name its folder.") from None
        with file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a readable file.") from None


def _undecodable(error: UnicodeError, encoding: str, head: bytes) -> str:
    if getattr(error, "reason", "") in ("unexpected end of data", "truncated data", "incomplete multibyte sequence"):
        return "the file ends in the middle of a character. If it is cut short, copy it again; or name its --encoding."
    if b"\0\0" in head and "32" not in encoding:
        return "this is a binary file, not text. Export it as text, such as JSON Lines or CSV."
    return (
        f"this is not {encoding}. Name its encoding, such as --encoding gb18030 for GBK or --encoding cp1252, "
        "or save it as UTF-8."
    )


def read_text(record: Record, column: str) -> str:
    if not isinstance(record.get(column), str):
        raise InputError(
            f'the record has no text: it needs a string in "{column}", and has the fields {list(record)}. '
            "Name another field with --text_column."
        )
    return record[column]


def objects(value: Any, name: str) -> list[Record]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f'"{name}" must hold JSON objects, not {value!r:.60}.')
    return value


def check_value(value: Any, depth: int = 0) -> None:
    """Refuse what no later step could write: a lone surrogate, which JSON's escapes can spell, and deep nesting."""
    if isinstance(value, str):
        check_text(value)
    elif isinstance(value, dict | list | tuple):
        if depth == DEEPEST:
            raise InputError(_TOO_DEEP)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            if not (type(item) is int or (type(item) is str and item.isascii())):
                check_value(item, depth + 1)
