"""The answers so far, in a file that outlasts a kill. It holds hashes, types and offsets, and no text."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from ..core.entities import Key
from ..core.errors import InputError
from ..files import check_output, naming_full_disk

HEADER = b'{"w2fgn_answers": 1}\n'


class Answer(NamedTuple):
    """For one part of a text."""

    mentions: list[Key]
    unplaced: int = 0  # quotes that the part does not have
    undescribed: int = 0  # quotes of a type that nobody asked for


class Journal:
    """An answer is filed under a hash of its part and of the `settings`, so it serves only the very same request."""

    def __init__(self, path: str | os.PathLike[str] | None, settings: Any) -> None:
        self.path = None if path is None else check_output(path)
        self._settings = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).digest()
        self._lock = Lock()
        self._answers = _read(self.path) if self.path and self.path.exists() else {}

    def get(self, text: str) -> Answer | None:
        return self._answers.get(self._name(text))

    def add(self, text: str, answer: Answer) -> None:
        self._answers[self._name(text)] = answer
        if self.path:
            with self._lock, naming_full_disk(self.path):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("ab") as file:
                    file.write(HEADER * (not file.tell()) + json.dumps([self._name(text), *answer]).encode() + b"\n")

    def _name(self, text: str) -> str:
        return hashlib.sha256(self._settings + text.encode()).hexdigest()[:32]


def _read(path: Path) -> dict[str, Answer]:
    """A half-written last row is cut off. A damaged row is passed over, so its part is asked for again."""
    answers = {}
    with path.open("r+b") as file:
        if not HEADER.startswith(file.read(len(HEADER))):
            raise InputError(f"{path} is where the answers are kept, but it holds something else. Move it away.")
        file.seek(0)
        for line in file:
            if not line.endswith(b"\n"):
                file.truncate(file.tell() - len(line))
                break
            with suppress(ValueError, TypeError):
                name, mentions, *counts = json.loads(line)
                answers[name] = Answer([(tuple(map(tuple, spans)), label) for spans, label in mentions], *counts)
    return answers
