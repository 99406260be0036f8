"""JSON Lines predictions that outlast a kill or a full disk."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ..core.entities import Record
from ..core.errors import InputError
from ..corpus.output import model_folder
from ..corpus.writing import render_corpus
from ..files import check_output, locked, naming_full_disk, note_path, partial_path, writing

logger = logging.getLogger(__name__)

MODEL_FILES = (
    "config.json",
    "processor_config.json",
    "tokenizer*.json",
    "*.safetensors",
    "*.otf",
    "*.onnx",
    "*.onnx?data",
)


def model_digest(name_or_path: str) -> str:
    """A hash of the files of a model that has been loaded, wherever they lie."""
    if (folder := model_folder(name_or_path)) is None:
        return name_or_path
    digest = hashlib.sha256()
    for path in sorted(path for pattern in MODEL_FILES for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def write_resumably(
    output: str,
    run: dict[str, Any],
    records: Iterable[Record],
    tag: Callable[[Iterator[Record], int], Iterable[Record]],
) -> None:
    """Add to FILE.partial the records that it lacks, and rename it.

    `run` names all that decides the result. `tag` gets the remaining records, and how many characters precede them.
    """
    path = check_output(output)
    partial, note = partial_path(path), note_path(path)
    with naming_full_disk(path), locked(path):
        if _has_rows(partial) and note.exists():
            _check_same_run(partial, note, run)
        else:
            if _has_rows(partial):
                logger.warning("Nothing says what run %s is from, so it is replaced.", partial)
            partial.unlink(missing_ok=True)
            note.write_text(json.dumps(run), encoding="utf-8")
        try:
            with writing(path, resumable=True), partial.open("a+b") as file:
                for line in render_corpus(tag(*_skip_written(file, iter(records))), "jsonl"):
                    file.write(line.encode())
                    file.flush()
        finally:
            if _has_rows(partial):
                logger.warning("The finished rows are in %s. Run the same command again to resume.", partial)
            else:
                partial.unlink(missing_ok=True)
                note.unlink(missing_ok=True)


def _has_rows(partial: Path) -> bool:
    return partial.exists() and partial.stat().st_size > 0


def _check_same_run(partial: Path, note: Path, run: dict[str, Any]) -> None:
    fix = "Repeat that run's command to finish it, or delete the file to start anew."
    try:
        earlier = dict(json.loads(note.read_bytes()))
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{note} is damaged, so {partial} cannot be resumed. Delete both.") from None
    if others := [name for name, value in run.items() if earlier.get(name) != value]:
        raise InputError(f"{partial} is from a run with another {' and '.join(others)}. {fix}")


def _skip_written(file: IO[bytes], records: Iterator[Record]) -> tuple[Iterator[Record], int]:
    """Cut the file after its last sound row. Returns the records that follow, and the characters of those before."""
    rows = size = characters = 0
    file.seek(0)
    for line, record in zip(file, records, strict=False):
        if not _is_row_of(line, record):
            records = chain([record], records)
            break
        rows, size, characters = rows + 1, size + len(line), characters + len(record["text"])
    file.seek(size)
    file.truncate()
    if rows:
        logger.info("Resuming after %d rows.", rows)
    return records, characters


def _is_row_of(line: bytes, record: Record) -> bool:
    try:
        return line.endswith(b"\n") and json.loads(line)["text"] == record["text"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
