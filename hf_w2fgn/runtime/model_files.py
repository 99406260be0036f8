"""The one list of a model's files, for copying it, for telling it from another, and for keeping outputs off it."""

import hashlib
from contextlib import suppress
from pathlib import Path

from ..core.errors import InputError
from .exported import SETTINGS_NAME, find_export

# What decides the entities, and what only comes along: the code for other programs, and the cards.
DATA = (
    *("*config.json", "*_map.json", "*.index.json", SETTINGS_NAME, "*.otf"),
    *("tokenizer*", "added_tokens.json", "vocab.*", "merges.txt", "bpe.codes", "*.model"),
    *("*.safetensors", "pytorch_model*.bin", "*.onnx", "*.onnx?data"),
)
MODEL_FILES = (*DATA, "*.py", "pyproject.toml", "README.md", "CHECKPOINT.md")
RUN_FILES = ("*.bin", "*.pt", "*.pth", "trainer_state.json", "training_*.json", "*_results.json")  # left by training


def model_folder(name: str) -> Path | None:
    """A model's own folder or, for a Hub id, the folder that it was downloaded to."""
    if Path(name).is_dir():
        return Path(name).resolve()
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):
        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return Path(config).parent
    return None


def model_files(folder: Path, patterns: tuple[str, ...] = MODEL_FILES) -> list[Path]:
    """Relative to the folder. A checkpoint's lie in the folder itself, and an export's in its package too."""
    paths = set(folder.iterdir())
    if (data := find_export(folder)) and data != folder:
        paths.update(data.parent.rglob("*"))
    return sorted(path.relative_to(folder) for path in paths if path.is_file() and any(map(path.match, patterns)))


def model_digest(name: str) -> str:
    """A hash of the data of a model that has been loaded, wherever it lies."""
    if (folder := model_folder(name)) is None:
        return name
    digest = hashlib.sha256()
    for path in model_files(folder, DATA):
        with (folder / path).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def check_outside_model(output: str, model: str) -> None:
    """Results may lie in a model's folder, but not under a name that the model or its run has or would load."""
    if (folder := model_folder(model)) is None:
        return
    target = Path(output).resolve()
    linked = {path.resolve() for path in folder.iterdir() if path.is_symlink()}
    is_taken = target.is_relative_to(folder.resolve()) and any(map(target.match, MODEL_FILES + RUN_FILES))
    if is_taken or target in linked:
        raise InputError(f"The output {output} is a file of the model {model}. Name another.")
