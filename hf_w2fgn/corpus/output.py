"""Refusing an output that would take the place of an input."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..files import note_path, partial_path
from .opening.listing import list_files
from .reading import Reading

_PAIRED = (".txt", ".ann", ".con", ".ast", ".rel")


def check_apart(output: str, inputs: Iterable[str | None]) -> None:
    """Refuse an output that is one of the `inputs`, lies in an input folder, or belongs to a brat or i2b2 note."""
    target = Path(output).resolve()
    written = {target, partial_path(target), note_path(target)}
    for name in filter(None, inputs):
        try:
            files = [] if name == "-" else list_files(name, Reading())[1]
        except InputError:
            files = []  # reading it will say what is wrong
        files += [file.with_suffix(suffix) for file in files if file.suffix in _PAIRED for suffix in _PAIRED]
        taken = {file.resolve() for file in files if file.exists()}
        is_inside = _is_standard_input(target) if name == "-" else target.is_relative_to(Path(name).resolve())
        if written & taken or is_inside:
            raise InputError(f"The output {output} is the input, or lies in its folder. Name another.")


def _is_standard_input(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
    return False
