"""The one way to lock an output, and to write a file or a folder so that it appears whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .core.errors import InputError

# What writing puts into a folder that exists: its lock, the draft, and the finished draft while its files move in.
LOCK_NAME, WRITING_NAME, WRITTEN_NAME = SCRATCH_NAMES = ".w2fgn.lock", "_w2fgn_writing", "_w2fgn_written"

_ENTRY_NAMES = ("config.json", "export.json")  # no checkpoint or export loads without its own
_DISCARDED = ".w2fgn_discarded"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def partial_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def note_path(path: Path) -> Path:
    """Beside a partial file that can be resumed, this says what run it is from."""
    return path.with_name(f"{path.name}.partial.run")


def check_output(path: str | os.PathLike[str], *, folder: bool = False) -> Path:
    """Refuse a folder that holds anything, and a file's path that names something else."""
    path = Path(path)
    if folder and (path / WRITTEN_NAME).exists():
        with locked(path):  # which moves those files in
            pass
    if folder and path.exists() and not (path.is_dir() and all(file.name in SCRATCH_NAMES for file in path.iterdir())):
        raise InputError(f"{path} exists, and what it holds could be lost. Name a new or empty folder.")
    if not folder and path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name the file to write.")
    return path.resolve()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Refuse an output that another process or thread holds. A thread may take its own lock again.

    What a killed run left is then put right: a finished draft of a folder moves in, and an unfinished one is removed.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    name = path / LOCK_NAME if path.is_dir() else Path(f"{partial_path(path)}.lock")
    lock = FileLock(name, blocking=False, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {path}. Wait for it, or name another output.") from None
    try:
        if lock.lock_counter == 1:
            _move_in(path)
            shutil.rmtree(_draft_place(path), ignore_errors=True)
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

    A folder that exists keeps the files that the draft lacks, unless they are given to `discard`. A `resumable` file's
    draft outlasts an error.
    """
    with naming_full_disk(path), locked(path):
        yield from _folder_draft(path) if folder else _file_draft(path, resumable)


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """A private folder beside a file that is being written. After a kill, the next run to lock the file removes it."""
    with locked(path):
        (folder := _draft_place(path.resolve())).mkdir(0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def discard(draft: Path, names: Iterable[Path]) -> None:
    """Of these files of the folder, those that its draft lacks go when the draft moves in."""
    for name in names:
        if name.parts[0] not in SCRATCH_NAMES and not (draft / name).exists():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / f"{name}{_DISCARDED}").touch()


def _file_draft(path: Path, resumable: bool) -> Iterator[Path]:
    draft = partial_path(path)
    if not resumable and draft.exists() and note_path(path).exists():
        raise InputError(f"{draft} holds predictions that can be resumed. Delete it, or name another output.")
    try:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)  # a private file stays private
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        if not resumable:
            draft.unlink(missing_ok=True)


def _folder_draft(path: Path) -> Iterator[Path]:
    draft = _draft_place(path) / "draft"
    draft.mkdir(parents=True)
    try:
        yield draft
        draft.replace(path / WRITTEN_NAME if path.is_dir() else path)
        _move_in(path)
    finally:
        shutil.rmtree(draft.parent, ignore_errors=True)


def _draft_place(path: Path) -> Path:
    """Inside a folder that exists, since that may be a mount of its own."""
    return path / WRITING_NAME if path.is_dir() else path.with_name(f".{path.name}.partial")


def _move_in(path: Path) -> None:
    """No system swaps several files at once. So a model's entry file goes first and comes last, and no mix can load.

    Wherever a kill stops this, a second call ends it.
    """
    if not (written := path / WRITTEN_NAME).is_dir():
        return
    files = sorted(file for file in written.rglob("*") if not file.is_dir())
    targets = {file: path / str(file.relative_to(written)).removesuffix(_DISCARDED) for file in files}
    for target in targets.values():
        if target.name in _ENTRY_NAMES:
            target.unlink(missing_ok=True)
    for file in sorted(files, key=lambda file: file.name in _ENTRY_NAMES):
        if file.name.endswith(_DISCARDED):
            targets[file].unlink(missing_ok=True)
        else:
            targets[file].parent.mkdir(parents=True, exist_ok=True)
            file.replace(targets[file])
    shutil.rmtree(written)


def write_file(path: str | os.PathLike[str], parts: Iterable[str], encoding: str = "utf-8") -> None:
    with writing(check_output(path)) as draft, draft.open("w", encoding=encoding, newline="") as file:
        file.writelines(parts)


def write_bytes(path: str | os.PathLike[str], blocks: Iterable[bytes]) -> None:
    with writing(check_output(path)) as draft, draft.open("wb") as file:
        file.writelines(blocks)


def write_folder(path: str | os.PathLike[str], files: Iterable[tuple[str, str]]) -> None:
    """Write a new or empty folder, from each file's name and text."""
    with writing(check_output(path, folder=True), folder=True) as draft:
        for name, content in files:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content.encode())
