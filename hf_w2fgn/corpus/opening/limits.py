"""How large an input may be. Each limit applies while it is read, so that a huge one is refused early."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar
from zipfile import ZipFile

from ...core.errors import InputError

# In characters.
LONGEST_TEXT = 10_000_000  # also of a line, unless it is JSON
LONGEST_JSON_LINE = 250_000_000  # an array is often written on one line
MOST_HELD = 1_000_000_000  # of a file that is not streamed

MOST_RATIO = 200  # of unpacked to packed bytes. Corpora have 5 to 11, and a table that repeats each text up to 110.
FREE_BYTES = 16_000_000  # a small input may have any ratio

T = TypeVar("T")


@dataclass
class Unpacking:
    """The bytes of all the compressed files of one input, so that many small ones count as one large one does."""

    packed: int = 0
    unpacked: int = 0

    def add_packed(self, size: int) -> None:
        self.packed += size

    def add_unpacked(self, name: object, size: int) -> None:
        self.unpacked += size
        if self.unpacked > max(FREE_BYTES, MOST_RATIO * self.packed):
            raise InputError(
                f"{name} unpacks to more than {MOST_RATIO} times its size, far more than text does. "
                "If that is right, unpack it, or save it without compression."
            )

    def add_members(self, name: object, archive: ZipFile) -> None:
        """By the sizes that the archive declares, since zipfile reads no more than those."""
        self.add_unpacked(name, sum(member.file_size for member in archive.infolist()))


def check_length(text: str, where: str | None = None) -> str:
    if len(text) > LONGEST_TEXT:
        problem = f"the text has more than {LONGEST_TEXT:,} characters. Divide it into several texts."
        raise InputError(f"{where}: {problem}" if where else problem)
    return text


def held(name: str, parts: Iterable[T], size: Callable[[Any], int] = len) -> Iterator[T]:
    """The parts of a file that are all kept in memory."""
    total = 0
    for part in parts:
        if (total := total + size(part)) > MOST_HELD:
            raise InputError(
                f"{name} needs more than {MOST_HELD:,} characters in memory at once. Divide it into smaller files."
            )
        yield part
