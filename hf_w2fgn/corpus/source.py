"""A file's text, its JSON records, and errors that name the file and the line."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import InputError, check_text

# text, entities, and where the source has them, words and fields of the user's own
Record = dict[str, Any]

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_JSON_START = re.compile(r'\s*(\[\s*(\{|\]\s*$)|\{\s*")')
_ITEM_START = re.compile(r"[^\s,]")


class Source(NamedTuple):
    name: str
    text: str

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> "Source":
        try:
            return cls(name, data.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"{name}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None

    @classmethod
    def from_path(cls, path: Path) -> "Source":
        try:
            return cls.from_bytes(str(path), path.read_bytes())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Give the path of a readable file.") from None

    @contextmanager
    def at(self, place: int | str) -> Iterator[None]:
        """Put the file and the line before the message of a mistake."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}, line {place}: {error}") from None

    def lines(self) -> list[str]:
        """Unlike `str.splitlines`, this takes no form feed or U+2028 for the end of a line."""
        lines = _LINE_BREAK.split(self.text)
        return lines if lines[-1] else lines[:-1]

    def is_json(self) -> bool:
        """By the name too, so that a fault on the first line is reported as a fault in JSON."""
        return self.name.lower().endswith((".json", ".jsonl")) or _JSON_START.match(self.text) is not None

    def json_records(self) -> Iterator[tuple[str, Record]]:
        """Yield the place and the content of each object in JSON Lines or in one JSON array."""
        for place, record in self._array_items() if self.text.lstrip().startswith("[") else self._json_lines():
            with self.at(place):
                if not isinstance(record, dict):
                    raise InputError(f"a record must be a JSON object, not {record!r:.60}.")
                _check_strings(record)
            yield place, record

    def _json_lines(self) -> Iterator[tuple[str, Any]]:
        for number, line in enumerate(self.text.split("\n"), 1):
            if line := line.lstrip("\ufeff").strip():  # joining files leaves byte-order marks between records
                yield str(number), self.parse_json(line, number, "JSON Lines has one whole object on each line.")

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


def _check_strings(value: Any) -> None:
    """JSON's escapes can spell a lone surrogate, which no later step could write."""
    if isinstance(value, str):
        check_text(value)
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_strings(item)
