"""The rows of Parquet files, read as they are needed, and with nothing put in the cache of `datasets`."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from .limits import LONGEST_TEXT, Unpacking
from .listing import File
from .packed import DAMAGE, open_file
from .records import Record

LARGEST_ROW = 4 * LONGEST_TEXT  # bytes
BATCH_ROWS = 32  # a text that many rows repeat is stored once, and takes its full size in each row of a batch


@dataclass
class ParquetRows:
    paths: Sequence[File]
    features: Any = None  # those of `datasets`, which name the tags and decode JSON

    def __iter__(self) -> Iterator[Record]:
        unpacking = Unpacking()
        for path in self.paths:
            with open_parquet(path) as file:
                _check_size(path, file.metadata, unpacking)
                for batch in file.iter_batches(BATCH_ROWS):
                    yield from map(self._decoded, batch.to_pylist())

    def _decoded(self, row: Record) -> Record:
        if self.features is None:
            return row
        return row | self.features.decode_example({name: row[name] for name in self.features if name in row})


def _check_size(path: File, metadata: Any, unpacking: Unpacking) -> None:
    """By the footer, since pyarrow unpacks a page in one step. It has no size for a single row."""
    unpacking.add_packed(path.stat().st_size if isinstance(path, Path) else path.root.getinfo(path.at).compress_size)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        unpacking.add_unpacked(path, group.total_byte_size)
        if group.num_rows and group.total_byte_size > group.num_rows * LARGEST_ROW:
            raise InputError(f"{path} has a row of more than {LARGEST_ROW:,} bytes. Divide it into several rows.")


@contextmanager
def open_parquet(path: File) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    with open_file(path) as opened:
        try:
            with pyarrow.parquet.ParquetFile(path if isinstance(path, Path) else io.BytesIO(opened.read())) as file:
                yield file
        except (OSError, pyarrow.ArrowException, *DAMAGE) as error:
            raise InputError(f"{path} is not a whole Parquet file ({error}). Download or copy it again.") from None
