"""The one list of a model's files, for copying or replacing it, telling it from another, and keeping outputs off it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError
from ..core.processing_arrays import FONT_NAME
from ..files import discard, writing
from .exported import GRAPH_NAME, SETTINGS_NAME, find_export

# The names that transformers loads. They are exact, because a new checkpoint removes those that it does not replace.
CHECKPOINT_DATA = (
    *("config.json", "processor_config.json", FONT_NAME, "adapter_config.json", "adapter_model.safetensors"),
    *("model.safetensors", "model-?????-of-?????.safetensors", "model.safetensors.index.json"),
    *("pytorch_model.bin", "pytorch_model-?????-of-?????.bin", "pytorch_model.bin.index.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "bpe.codes"),
    *("tokenizer.model", "spiece.model", "spm.model", "sentencepiece.model", "sentencepiece.bpe.model"),
)
# What decides the entities, and what only comes along: the code for other programs, and the cards.
DATA = (*CHECKPOINT_DATA, SETTINGS_NAME, f"{GRAPH_NAME}*")
MODEL_FILES = (*DATA, "*.py", "pyproject.toml", "README.md", "CHECKPOINT.md")
# Left by training.
RUN_FILES = ("*.safetensors", "*.bin", "*.pt", "*.pth", "trainer_state.json", "training_*.json", "*_results.json")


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


@contextmanager
def unchanged(name: str | os.PathLike[str]) -> Iterator[None]:
    """Refuse a model whose files change while the block loads or hashes them. Those of a Hub snapshot never do."""

    def stamps() -> dict[Path, tuple[int, ...]]:
        folder = Path(name)
        found = {path: (folder / path).stat() for path in model_files(folder, DATA)} if folder.is_dir() else {}
        return {path: (stat.st_ino, stat.st_size, stat.st_mtime_ns) for path, stat in found.items()}

    before = stamps()
    yield
    if stamps() != before:
        raise InputError(f"The files of {name} changed while it was loading. Try again when they are written.")


@contextmanager
def writing_checkpoint(folder: Path) -> Iterator[Path]:
    """Yield a draft of the folder. If it gets a model, no file of an earlier one stays to be loaded with it."""
    with writing(folder, folder=True) as draft:
        yield draft
        if (draft / "config.json").exists():
            discard(draft, (Path(path.name) for name in CHECKPOINT_DATA for path in folder.glob(name)))


def check_outside_model(output: str, model: str) -> None:
    """Results may lie in a model's folder, but not under a name that the model or its run has or would load."""
    if (folder := model_folder(model)) is None:
        return
    target = Path(output).resolve()
    linked = {path.resolve() for path in folder.iterdir() if path.is_symlink()}
    is_taken = target.is_relative_to(folder.resolve()) and any(map(target.match, MODEL_FILES + RUN_FILES))
    if is_taken or target in linked:
        raise InputError(f"The output {output} is a file of the model {model}. Name another.")
