"""Keeping original values out of errors and logs. Any message that is not written here may quote one."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ..core.errors import InputError, is_out_of_memory

Item = TypeVar("Item")

_QUOTING_NOTHING = ("hf_w2fgn.cli.redact", "hf_w2fgn.jobs.resuming")  # loggers
_PLACE = re.compile(r"[^:]*?\b((?:line|row|record|document) \d{1,7})\b[^:]*:", re.IGNORECASE)


class SafeError(InputError):
    """Its message has only our words, numbers of rows, and what the user typed."""


class Withholder(logging.Filter):
    """`flags` are the options that a message may be said to name. With `is_off`, all is shown."""

    def __init__(self, flags: Collection[str] = (), *, is_off: bool = False) -> None:
        self.flags, self.is_off, self.warnings = flags, is_off, 0

    def filter(self, record: logging.LogRecord) -> bool:
        """For a handler. It counts the warnings that it holds back."""
        is_safe = self.is_off or record.name in _QUOTING_NOTHING
        self.warnings += not is_safe and record.levelno >= logging.WARNING
        return is_safe

    @contextmanager
    def guard(self, failure: str) -> Iterator[None]:
        """Any error becomes `failure`, with only those facts of its message that cannot be a value."""
        try:
            yield
        except Exception as error:
            if self.is_off or isinstance(error, SafeError):
                raise
            raise SafeError(self._describe(failure, error)) from None

    def each(self, items: Iterable[Item], failure: str) -> Iterator[Item]:
        with self.guard(failure):
            yield from items

    def _describe(self, failure: str, error: Exception) -> str:
        if is_out_of_memory(error):
            return f"{failure}: there is not enough memory."
        if isinstance(error, OSError) and error.errno:
            return f"{failure}: {error.strerror}."
        how = "--show_originals" if self.flags else "show_originals=True"
        why = f"The cause could quote an identifier, so only {how} shows it."
        if not isinstance(error, InputError):
            return f"{failure} ({type(error).__name__}). {why}"
        place = f" at {found[1].lower()}" if (found := _PLACE.match(str(error))) else ""
        named = [flag for flag in dict.fromkeys(re.findall(r"--\w+", str(error))) if flag in self.flags]
        return f"{failure}{place}. " + f"{' or '.join(named)} may fix that. " * bool(named) + why
