"""The files that a path names: one file, a folder's, a pattern's, or a zip file's."""

import glob
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import TypeVar

from ...core.errors import InputError
from ..reading import Reading

File = Path | zipfile.Path
F = TypeVar("F", Path, zipfile.Path)

_HIDDEN = re.compile(r"\.|~\$|(__MACOSX|Thumbs\.db|desktop\.ini)$")  # Excel keeps ~$a.xlsx while a.xlsx is open


def list_files(name: str, reading: Reading) -> tuple[Path, list[Path]]:
    """The folder that a path or a pattern starts from, and its files in natural order: `2` before `10`."""
    path = Path(name)
    if path.is_dir():
        root, files = path, _visible(list(_walk(path, reading)), path, reading)
    elif not path.exists() and glob.has_magic(name):
        root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
        found = glob.iglob(str(path.relative_to(root)), root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207
        matches = (root / match for match in found)
        distinct = {file.resolve(): file for file in matches if file.is_file() and not _HIDDEN.match(file.name)}
        files = list(distinct.values())
    elif path.exists():
        return path.parent, [path]
    else:
        raise InputError(f"{name}: No such file or folder. Check the path; a data set's name also needs its --split.")
    if not files:
        raise InputError(f"{name} holds no files." if path.is_dir() else f"No file matches {name}.")
    return root, _in_order(files)


def _walk(folder: Path, reading: Reading) -> Iterator[Path]:
    """Linked folders are followed, and each folder is read once."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}. Make the folder readable, or move it away.")

    top = folder.resolve()
    seen = {top}
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        for name in sorted(folders):
            child = Path(parent, name)
            if (real := child.resolve()) in seen or (child.is_symlink() and real.is_relative_to(top)):
                folders.remove(name)
                reading.ignore("links to folders that are read anyway")
            else:
                seen.add(real)
        files = [file for name in names if (file := Path(parent, name)).is_file()]
        reading.ignore("broken links and special files", len(names) - len(files))
        yield from files


def unzip(files: Iterable[Path], reading: Reading) -> list[File]:
    """Put its members in the place of each `.zip` file. Nothing is extracted to disk."""
    opened: list[File] = []
    for file in files:
        if file.suffix.lower() != ".zip":
            opened.append(file)
            continue
        try:
            archive = zipfile.Path(file)
        except (zipfile.BadZipFile, OSError, NotImplementedError, ValueError) as error:
            raise InputError(f"{file} is not a whole zip file ({error}). Download or copy it again.") from None
        reading.unpacking.add_packed(file.stat().st_size)
        reading.unpacking.add_members(file, archive.root)
        members = [archive / name for name in archive.root.namelist() if not name.endswith("/")]
        opened += _in_order(_visible(members, file, reading))
    return opened


def has_suffix(name: str, *suffixes: str) -> bool:
    """In any letter case, and gzipped or not."""
    return name.lower().removesuffix(".gz").endswith(suffixes)


def texts_by_stem(files: Iterable[File]) -> dict[str, list[File]]:
    """The `.txt` files, by the name that they share with their annotations."""
    texts: dict[str, list[File]] = {}
    for file in files:
        if file.suffix.lower() == ".txt":
            texts.setdefault(file.stem, []).append(file)
    return texts


def relative_name(file: File, root: Path) -> PurePosixPath:
    """A file's path below `root`, which is a folder or the file's own zip file."""
    path = Path(str(file.root.filename), file.at.lstrip("/")) if isinstance(file, zipfile.Path) else file
    return PurePosixPath(path.relative_to(root).as_posix())


def _visible(files: list[F], root: Path, reading: Reading) -> list[F]:
    kept = [f for f in files if not any(map(_HIDDEN.match, relative_name(f, root).parts))]
    reading.ignore("hidden files", len(files) - len(kept))
    return kept


def _in_order(files: list[F]) -> list[F]:
    return sorted(files, key=lambda file: (re.sub("[0-9]+", lambda number: number[0].zfill(20), str(file)), str(file)))
