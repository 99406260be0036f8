"""Refusing an output that would take the place of an input, or of a model's file."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from ..files import note_path, partial_path
from .listing import list_files
from .reading import Reading

MODEL_FILES = (
    *("*config.json", "*_map.json", "*.index.json", "tokenizer*", "added_tokens.json", "vocab.*", "merges.txt"),
    *("*.safetensors", "*.bin", "*.pt", "*.pth", "*.model", "*.onnx", "*.onnx?data", "*.otf", "*.ttf", "*.py"),
    *("README.md", "pyproject.toml", "trainer_state.json", "*_results.json"),
)


def check_apart(output: str, inputs: Iterable[str | None]) -> None:
    """Refuse an output that is one of the `inputs`, lies in an input folder, or belongs to a brat document."""
    target = Path(output).resolve()
    written = {target, partial_path(target), note_path(target)}
    for name in filter(None, inputs):
        try:
            files = [] if name == "-" else list_files(name, Reading())[1]
        except InputError:
            files = []  # reading it will say what is wrong
        files += [file.with_suffix(".txt") for file in files if file.suffix == ".ann"]
        files += [file.with_suffix(".ann") for file in files if file.suffix == ".txt"]
        taken = {file.resolve() for file in files if file.exists()}
        if written & taken or (
            _is_standard_input(target) if name == "-" else target.is_relative_to(Path(name).resolve())
        ):
            raise InputError(f"The output {output} is the input, or lies in its folder. Name another.")


def _is_standard_input(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
    return False


def model_folder(name: str) -> Path | None:
    """A model's own folder or, for a Hub id, the folder that it was downloaded to."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):
        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return Path(config).parent
    return None


def check_outside_model(output: str, model: str) -> None:
    """Results may lie in a model's folder, but not under a name that the model has or would load."""
    if (folder := model_folder(model)) is None:
        return
    target = Path(output).resolve()
    linked = {path.resolve() for path in folder.iterdir() if path.is_symlink()}
    if target in linked or (target.is_relative_to(folder.resolve()) and any(map(target.match, MODEL_FILES))):
        raise InputError(f"The output {output} is a file of the model {model}. Name another.")
