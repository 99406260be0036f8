"""Keeping a corpus's labels and texts from giving commands to a terminal."""

import logging
import re
from collections.abc import Iterable
from typing import Any, TextIO

# The control characters other than tabs and line ends, and those that reverse the text after them.
_OBEYED = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def harmless(text: str) -> str:
    """Spell them out as JSON does, so that printed JSON keeps its meaning."""
    return _OBEYED.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class HarmlessRecord(logging.LogRecord):
    def getMessage(self) -> str:
        return harmless(super().getMessage())


class HarmlessOutput:
    """Stands in for a stream that goes to a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(harmless(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self._stream.writelines(map(harmless, lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
