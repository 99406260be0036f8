"""The one way to lock an output, and to write a file or a folder so that it appears whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .core.errors import InputError

LOCK_NAME = ".w2fgn.lock"

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def partial_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def note_path(path: Path) -> Path:
    """Beside a partial file that can be resumed, this says what run it is from."""
    return path.with_name(f"{path.name}.partial.run")


def check_output(path: str | os.PathLike[str], *, folder: bool = False) -> Path:
    """Refuse a folder that holds anything, and a file's path that names something else."""
    path = Path(path)
    if folder and path.exists() and (not path.is_dir() or any(own.name != LOCK_NAME for own in path.iterdir())):
        raise InputError(f"{path} exists, and what it holds could be lost. Name a new or empty folder.")
    if not folder and path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name the file to write.")
    return path.resolve()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Refuse an output that another process or thread holds. A thread may take its own lock again."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    name = path / LOCK_NAME if path.is_dir() else Path(f"{partial_path(path)}.lock")
    lock = FileLock(name, blocking=False, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {path}. Wait for it, or name another output.") from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # Windows keeps a file that is open
                name.unlink()
        lock.release()


def is_full_disk(error: BaseException | None) -> bool:
    """Also where safetensors, tokenizers or torch has put the system's error into one of its own."""
    signs = (*map(os.strerror, _NO_ROOM), "PytorchStreamWriter failed writing", "] . unexpected pos", "iostream error")
    while error is not None and not isinstance(error, InputError):
        if getattr(error, "errno", None) in _NO_ROOM or any(sign in str(error) for sign in signs):
            return True
        error = error.__cause__ or error.__context__
    return False


class FullDiskError(OSError):
    """Its message names what could not be written."""


@contextmanager
def naming_full_disk(what: object, then: str = "run the command again") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, FullDiskError) or not is_full_disk(error):
            raise
        code = error.errno if isinstance(error, OSError) and error.errno in _NO_ROOM else errno.ENOSPC
        named = FullDiskError(f"Cannot write {what}: {os.strerror(code)}. Free some space, and {then}.")
        named.errno = code
        raise named from error


@contextmanager
def writing(path: Path, *, folder: bool = False, resumable: bool = False) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` if the block ends without an error.

    A folder that exists keeps the files that the draft lacks. A `resumable` file's draft outlasts an error.
    """
    with naming_full_disk(path), ExitStack() as stack:
        path.parent.mkdir(parents=True, exist_ok=True)
        if folder:
            place, prefix = (path, "_saving") if path.exists() else (path.parent, f".{path.name}.")
            draft = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=place, prefix=prefix)), "draft")
            draft.mkdir()
        else:
            stack.enter_context(locked(path))
            draft = partial_path(path)
            if not resumable:
                if draft.exists() and note_path(path).exists():
                    raise InputError(
                        f"{draft} holds predictions that can be resumed. Delete it, or name another output."
                    )
                stack.callback(draft.unlink, missing_ok=True)
            draft.touch()
            if path.exists():
                shutil.copymode(path, draft)  # a private file stays private
        yield draft
        if not folder:
            with draft.open("ab") as file:
                os.fsync(file.fileno())
        _move(draft, path)


def _move(draft: Path, path: Path) -> None:
    if draft.is_dir() and path.is_dir():
        for child in sorted(draft.iterdir()):
            _move(child, path / child.name)
    else:
        draft.replace(path)


def write_file(path: str | os.PathLike[str], parts: Iterable[str], encoding: str = "utf-8") -> None:
    with writing(check_output(path)) as draft, draft.open("w", encoding=encoding, newline="") as file:
        file.writelines(parts)


def write_folder(path: str | os.PathLike[str], files: Iterable[tuple[str, str]]) -> None:
    """Write a new or empty folder, from each file's name and text."""
    with writing(check_output(path, folder=True), folder=True) as draft:
        for name, content in files:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content.encode())
