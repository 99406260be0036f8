"""JSON Lines predictions that outlast a kill or a full disk."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ..core.documents import Document
from ..core.errors import InputError
from ..corpus.writing import render_corpus
from ..files import check_output, locked, naming_full_disk, note_path, partial_path, writing

logger = logging.getLogger(__name__)


def write_resumably(
    output: str,
    run: dict[str, Any],
    documents: Iterable[Document],
    tag: Callable[[Iterator[Document], int], Iterable[Document]],
) -> None:
    """Add to FILE.partial the documents that it lacks, and rename it.

    `run` names all that decides the result. `tag` gets the remaining documents, and how many characters precede them.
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
                for line in render_corpus(tag(*_skip_written(file, iter(documents))), "jsonl"):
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


def _skip_written(file: IO[bytes], documents: Iterator[Document]) -> tuple[Iterator[Document], int]:
    """Cut the file after its last sound row. Returns the documents that follow, and the characters of those before."""
    rows = size = characters = 0
    file.seek(0)
    for line, document in zip(file, documents, strict=False):
        if not _is_row_of(line, document):
            documents = chain([document], documents)
            break
        rows, size, characters = rows + 1, size + len(line), characters + len(document.text)
    file.seek(size)
    file.truncate()
    if rows:
        logger.info("Resuming after %d rows.", rows)
    return documents, characters


def _is_row_of(line: bytes, document: Document) -> bool:
    try:
        return line.endswith(b"\n") and json.loads(line)["text"] == document.text
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
