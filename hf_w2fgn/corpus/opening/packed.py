"""The bytes of a file, which may be gzipped or a member of a zip file."""

import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...core.errors import InputError
from .listing import File

DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile)
LONGEST_LINE = 1 << 30  # bytes
MOST_BYTES = 1 << 33


class _Bounded(io.RawIOBase):
    """A few megabytes can unpack to more than any memory holds."""

    def __init__(self, name: str, file: Any) -> None:
        self.label, self.file, self.total, self.line = name, file, 0, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.file.read(len(buffer))
        self.total += len(data)
        self.line = 0 if b"\n" in data else self.line + len(data)
        if self.total > MOST_BYTES or self.line > LONGEST_LINE:
            raise InputError(
                f"{self.label} unpacks to more than {MOST_BYTES >> 30} GB, or has a line of more than "
                f"{LONGEST_LINE >> 30} GB. If that is right, unpack it first."
            )
        buffer[: len(data)] = data
        return len(data)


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


def unpacked(name: str, file: Any) -> io.BufferedReader:
    """The bytes of an open binary file, with any gzip compression removed."""
    reader = io.BufferedReader(_Bounded(name, file) if isinstance(file, zipfile.ZipExtFile) else file)
    if reader.peek(2).startswith(b"\x1f\x8b"):
        return io.BufferedReader(_Bounded(name, gzip.GzipFile(fileobj=reader)))
    return reader
