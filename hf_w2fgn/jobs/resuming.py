"""JSON Lines predictions that outlast a kill or a full disk."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ..core.documents import Document
from ..core.errors import InputError
from ..corpus.formats.jsonl import json_line
from ..files import check_output, locked, naming_full_disk, note_path, partial_path, writing

logger = logging.getLogger(__name__)

Row = tuple[int, Document]  # with its number, from 1
Rows = Iterable[Row]
IsDone = Callable[[Any, Row], bool]


def write_resumably(
    output: str, run: dict[str, Any], rows: Rows, convert: Callable[[Rows, int], Iterable[Any]], is_done: IsDone
) -> None:
    """Add to FILE.partial the records that it lacks, and rename it.

    `run` names all that decides the result. `convert` gets the remaining rows, and how many characters precede them.
    `is_done` says whether a record in the file is that of a row.
    """
    path = check_output(output)
    partial, note = partial_path(path), note_path(path)
    with naming_full_disk(path), locked(path):
        if _has_rows(partial) and note.exists():
            _check_same_run(partial, note, run)
        else:
            partial.unlink(missing_ok=True)
            note.write_text(json.dumps(run), encoding="utf-8")
        try:
            with writing(path, resumable=True), partial.open("a+b") as file:
                for record in convert(*_skip_written(file, iter(rows), is_done)):
                    file.write(json_line(record).encode())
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


def _skip_written(file: IO[bytes], rows: Iterator[Row], is_done: IsDone) -> tuple[Rows, int]:
    """Cut the file after its last sound record. Returns the rows that follow, and the characters of those before."""
    count = size = characters = 0
    file.seek(0)
    for line, row in zip(file, rows, strict=False):
        if not _is_line_of(line, row, is_done):
            rows = chain([row], rows)
            break
        count, size, characters = count + 1, size + len(line), characters + len(row[1].text)
    file.seek(size)
    file.truncate()
    if count:
        logger.info("Resuming after %d rows.", count)
    return rows, characters


def _is_line_of(line: bytes, row: Row, is_done: IsDone) -> bool:
    try:
        return line.endswith(b"\n") and is_done(json.loads(line), row)
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
