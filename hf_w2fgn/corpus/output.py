"""Output that appears whole or not at all, and never in the place of its input."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ..core.errors import InputError
from .files import list_files
from .reading import Reading


def partial_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def note_path(path: Path) -> Path:
    """Beside a partial file that can be resumed, this says what run it is from."""
    return path.with_name(f"{path.name}.partial.run")


def check_output(path: str | os.PathLike[str], *, folder: bool = False) -> Path:
    path = Path(path)
    if folder and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists, and what it holds could be lost. Name a new or empty folder.")
    if not folder and path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name the file to write.")
    return path.resolve()


def check_apart(output: str, inputs: Iterable[str | None]) -> None:
    """Refuse an output that is one of the `inputs`, lies in an input folder, or belongs to a brat document."""
    target = Path(output).resolve()
    for name in inputs:
        try:
            files = [] if name in (None, "-") or Path(str(name)).is_dir() else list_files(str(name), Reading())[1]
        except InputError:
            continue  # reading it will say what is wrong
        files += [file.with_suffix(".txt") for file in files if file.suffix == ".ann"]
        files += [file.with_suffix(".ann") for file in files if file.suffix == ".txt"]
        taken = {file.resolve() for file in files if file.exists()}
        if {target, partial_path(target), note_path(target)} & taken or (
            name and target.is_relative_to(Path(name).resolve())
        ):
            raise InputError(f"The output {output} is the input, or lies in its folder. Name another.")


def write_file(path: str | os.PathLike[str], parts: Iterable[str], encoding: str = "utf-8") -> None:
    path = check_output(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_path(path)
    if partial.exists() and note_path(path).exists():
        raise InputError(f"{partial} holds predictions that can be resumed. Delete it, or name another output.")
    try:
        with partial.open("w", encoding=encoding, newline="") as file:
            if path.exists():
                shutil.copymode(path, partial)  # a private file stays private
            file.writelines(parts)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_folder(path: str | os.PathLike[str], files: Iterable[tuple[str, str]]) -> None:
    path = check_output(path, folder=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
        (staged := Path(scratch, "folder")).mkdir()
        for name, content in files:
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(content.encode())
        if path.exists():
            shutil.copymode(path, staged)
            path.rmdir()
        staged.rename(path)
