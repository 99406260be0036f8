"""A `datasets` data set as a corpus: in memory, saved on disk, in Parquet files, or by name."""

from pathlib import Path
from typing import Any

from ...core.entities import Record
from ...core.errors import InputError
from ..reading import Reading
from ..source import Source
from .jsonl import read_record
from .tagged import join_tagged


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
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"Cannot load the data set {name}. Check its name and its configuration. ({error})") from error


def read_dataset(dataset: Any, name: str, reading: Reading) -> list[Record]:
    if isinstance(dataset, dict):
        split = reading.split or (next(iter(dataset)) if len(dataset) == 1 else None)
        if split not in dataset:
            raise InputError(f"{name} has the splits {', '.join(dataset)}. Name one with --split.")
        dataset = dataset[split]
    source = Source(name, "", reading, unit="row")
    rows = list(enumerate(dataset.with_format(None)))
    if {"text", "entities"} <= set(dataset.column_names) and reading.label_column is None:
        records = []
        for place, row in rows:
            with source.document(place):
                records.append(read_record(row, reading))
        return records
    for column, feature in dataset.features.items():
        if names := getattr(getattr(feature, "feature", None), "names", None):  # a list of ClassLabel
            for _, row in rows:
                row[column] = [names[tag] if tag is not None and tag >= 0 else str(tag) for tag in row[column] or ()]
    return join_tagged(source, rows)
