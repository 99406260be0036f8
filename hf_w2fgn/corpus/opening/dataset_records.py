"""Records from Python, pandas or `datasets`: in memory, saved on disk, in Parquet files, or by name."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from ...core.documents import iter_records, plain
from ...core.errors import InputError
from ..reading import Reading
from .records import Record, Records

_STREAMED_HEAD = 1024  # rows


def is_dataset(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() == ".parquet"
    return any((path / name).exists() for name in ("dataset_dict.json", "state.json")) or any(path.rglob("*.parquet"))


def open_dataset(name: str, config_name: str | None = None) -> Any:
    """A `Dataset`, or a `DatasetDict` of splits."""
    import datasets  # it is slow to import, and no other format needs it

    path = Path(name)
    try:
        if path.is_file():
            return datasets.Dataset.from_parquet(name)
        if (path / "dataset_dict.json").exists() or (path / "state.json").exists():
            return datasets.load_from_disk(name)
        return datasets.load_dataset(name, config_name)
    except (OSError, ValueError, RuntimeError, KeyError, datasets.exceptions.DatasetsError) as error:
        raise InputError(
            f"Cannot load the data set {name}. Check its name, its configuration and its files. ({error})"
        ) from error


def stored_records(name: str, reading: Reading) -> Records:
    if not reading.gold and Path(name).is_file():
        return _records(_parquet_rows(Path(name)), name, reading)
    return dataset_records(open_dataset(name, reading.config_name), name, reading)


def dataset_records(dataset: Any, name: str, reading: Reading) -> Records:
    return _records(_dataset_rows(dataset, name, reading), name, reading)


def _records(rows: Iterator[Record], name: str, reading: Reading) -> Records:
    numbered = enumerate(rows)
    return Records(
        name, reading, list(islice(numbered, None if reading.gold else _STREAMED_HEAD)), numbered, unit="row"
    )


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
    features = dataset.features if hasattr(dataset, "with_format") else None
    classes = {
        column: dict(enumerate(names))
        for column, feature in (features or {}).items()
        if (names := getattr(getattr(feature, "feature", None), "names", None))  # a list of ClassLabel
    }
    for row in map(plain, iter_records(dataset)):
        for column, names in classes.items():
            row[column] = [names.get(tag, str(tag)) for tag in row[column] or ()]
        yield row


def _parquet_rows(path: Path) -> Iterator[Record]:
    """Read as they are needed, and with nothing put in the cache of `datasets`."""
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(1024):
                yield from map(plain, batch.to_pylist())
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}). Download or copy it again.") from None
