"""The bytes of a file, which may be gzipped or a member of a zip file."""

import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ...core.errors import InputError
from .limits import Unpacking
from .listing import File

DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile)


class _Counted(io.RawIOBase):
    """A binary file that reports the size of each read."""

    def __init__(self, file: Any, count: Callable[[int], None]) -> None:
        self.file, self.count = file, count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.count(size := self.file.readinto(buffer))
        return size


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


def unpacked(name: str, file: Any, unpacking: Unpacking) -> io.BufferedReader:
    """The bytes of an open binary file, with any gzip compression removed."""
    reader = io.BufferedReader(file)
    if not reader.peek(2).startswith(b"\x1f\x8b"):
        return reader
    # The packed bytes of a zip file's member were counted with that file.
    packed: Any = reader if isinstance(file, zipfile.ZipExtFile) else _Counted(reader, unpacking.add_packed)
    return io.BufferedReader(_Counted(gzip.GzipFile(fileobj=packed), partial(unpacking.add_unpacked, name)))
