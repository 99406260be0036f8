"""Refusing an output that would take the place of its input."""

from collections.abc import Iterable
from pathlib import Path

from ..core.errors import InputError
from ..files import note_path, partial_path
from .loading import list_files
from .reading import Reading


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
