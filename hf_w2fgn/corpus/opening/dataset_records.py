"""Records from Python, pandas or `datasets`: in memory, saved on disk, in Parquet files, or by name."""

import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...core.documents import iter_records, plain
from ...core.errors import InputError
from ..reading import Reading
from .limits import held
from .listing import File, has_suffix
from .parquet_rows import ParquetRows, open_parquet
from .records import Record, Records
from .source import file_blocks

_STREAMED_HEAD = 1024  # rows
_SPLIT = re.compile(r"(?:^|[/_.-])(train|test|val(?:id(?:ation)?)?|dev)(?:-[0-9]|\.parquet$|/)")
_DECLARES = re.compile(rb"(?m)^(configs|dataset_info):")  # a data set's card

logger = logging.getLogger(__name__)


def is_dataset(path: Path, reading: Reading) -> bool:
    """Whether `datasets` is to say which of a folder's files are read. It guesses splits from words in their names."""
    if _is_saved(path):
        return True
    names = [file.relative_to(path).as_posix() for file in path.rglob("*.parquet")] if path.is_dir() else []
    if not names or reading.split or reading.config_name:
        return bool(names)
    card = path / "README.md"
    splits = {match[1] for match in map(_SPLIT.search, names) if match}
    is_declared = (path / "dataset_infos.json").exists() or (card.is_file() and _DECLARES.search(card.read_bytes()))
    return reading.gold and (len(splits) > 1 or bool(is_declared))


def _is_saved(path: Path) -> bool:
    """By `save_to_disk`."""
    return (path / "dataset_dict.json").exists() or (path / "state.json").exists()


def open_dataset(name: str, config_name: str | None = None) -> Any:
    """A data set's rows, or a dictionary of them by split. Local files are read in place, and copied to no cache."""
    import datasets  # it is slow to import, and no other format needs it

    path = Path(name)
    with _naming_faults(name):
        if path.is_file():
            return _parquet_dataset([path])
        if _is_saved(path):
            return datasets.load_from_disk(name)
        if not path.is_dir():
            return datasets.load_dataset(name, config_name)
        builder = datasets.load_dataset_builder(name, config_name)
        files = {str(split): list(map(Path, paths)) for split, paths in builder.config.data_files.items()}
        if builder.name == "parquet":
            taken = {file.resolve() for paths in files.values() for file in paths}
            if config_name is None and (left := sum(file.resolve() not in taken for file in path.rglob("*.parquet"))):
                logger.warning("%s: %d Parquet files are in none of its splits, and are not read.", name, left)
            return {split: _parquet_dataset(paths, builder.config.features) for split, paths in files.items()}
        _check_limits(chain.from_iterable(files.values()))
        return {str(split): _Streamed(name, rows) for split, rows in builder.as_streaming_dataset().items()}


def _check_limits(paths: Iterable[Path]) -> None:
    """Read through the text files that `datasets` is about to read, since it has no limits of its own."""
    reading = Reading(encoding="latin-1")  # any bytes are that
    for path in paths:
        if has_suffix(path.name, ".json", ".jsonl", ".csv", ".tsv", ".txt"):
            deque(file_blocks(path, reading), maxlen=0)


@contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    from datasets.exceptions import DatasetsError

    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, RuntimeError, KeyError, EOFError, DatasetsError) as error:
        raise InputError(
            f"Cannot load the data set {name}. Check its name, its configuration and its files. ({error})"
        ) from error


class _Streamed:
    """A split whose files are opened only when its rows are read."""

    def __init__(self, name: str, rows: Any) -> None:
        self.name, self.rows, self.features = name, rows, rows.features

    def __iter__(self) -> Iterator[Record]:
        with _naming_faults(self.name):
            yield from self.rows


def _parquet_dataset(paths: Sequence[File], declared: Any = None) -> ParquetRows:
    from datasets import Features

    with open_parquet(paths[0]) as file:
        return ParquetRows(paths, declared or Features.from_arrow_schema(file.schema_arrow))


def stored_records(name: str, reading: Reading) -> Records:
    if Path(name).is_file():
        return parquet_records(Path(name), reading)
    return dataset_records(open_dataset(name, reading.config_name), name, reading)


def parquet_records(file: File, reading: Reading) -> Records:
    """Only `datasets` knows the names of the tags and the JSON in a file that it wrote."""
    with open_parquet(file) as opened:
        has_features = reading.gold and b"huggingface" in (opened.schema_arrow.metadata or {})
    with _naming_faults(str(file)) if has_features else nullcontext():
        rows = _parquet_dataset([file]) if has_features else ParquetRows([file])
    return dataset_records(rows, str(file), reading)


def dataset_records(dataset: Any, name: str, reading: Reading) -> Records:
    numbered = enumerate(_dataset_rows(dataset, name, reading))
    head = held(name, islice(numbered, None if reading.gold else _STREAMED_HEAD), _characters)
    return Records(name, reading, list(head), numbered, unit="row")


def _characters(numbered: tuple[int, Any]) -> int:
    cells = numbered[1].values() if isinstance(numbered[1], dict) else ()
    return sum(len(cell) for cell in cells if isinstance(cell, str | list))


def _dataset_rows(dataset: Any, name: str, reading: Reading) -> Iterator[Record]:
    """Copies of the rows, in Python's own types and with each ClassLabel tag as its name."""
    if isinstance(dataset, Mapping) and ("text" in dataset or "tokens" in dataset):
        raise InputError(f"{name} is one dictionary. Give a list of records, or make a DataFrame of its columns.")
    if isinstance(dataset, Mapping):
        split = reading.split or (next(iter(dataset)) if len(dataset) == 1 else None)
        if split not in dataset:
            raise InputError(f"{name} has the splits {', '.join(map(str, dataset))}. Name one with --split.")
        dataset = dataset[split]
    if not isinstance(dataset, Iterable) and not hasattr(dataset, "__getitem__"):
        raise InputError(f"A corpus is a path, a list of records, a DataFrame or a Dataset, not {dataset!r:.60}.")
    has_features = hasattr(dataset, "with_format") or isinstance(dataset, ParquetRows | _Streamed)
    features = dataset.features if has_features else None
    classes = {
        column: dict(enumerate(names))
        for column, feature in (features or {}).items()
        if (names := getattr(getattr(feature, "feature", None), "names", None))  # a list of ClassLabel
    }
    for row in map(plain, iter_records(dataset)):
        for column, names in classes.items():
            row[column] = [names.get(tag, str(tag)) for tag in row[column] or ()]
        yield row
