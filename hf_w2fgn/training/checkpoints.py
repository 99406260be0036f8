"""The output folder: finding where to resume, and never harming the model that it holds."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from transformers.trainer import TRAINER_STATE_NAME
from transformers.utils import CONFIG_NAME, PROCESSOR_NAME, SAFE_WEIGHTS_NAME

from ..core.errors import InputError
from ..core.options import Decoding
from ..core.processing_w2fgn import FONT_NAME, W2FGNProcessor

# An overwritten run's checkpoints wait here until the new run ends.
REPLACED = "_replaced"
FIRST_STAGE = "_first_stage"

_MAY_DIFFER = ("auto_map", "processor_class", "format_version", *Decoding._fields)  # none changes what is trained


def list_checkpoints(folder: Path) -> list[Path]:
    """The checkpoints of a run, complete or not, newest first."""
    found = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-[0-9]+", path.name)]
    return sorted(found, key=lambda path: -int(path.name.removeprefix("checkpoint-")))


def is_complete(checkpoint: Path) -> bool:
    """Trainer writes its state last, so a kill leaves that file absent or cut short."""
    try:
        json.loads((checkpoint / TRAINER_STATE_NAME).read_bytes())
    except (OSError, ValueError):
        return False
    return any(checkpoint.glob("*.safetensors"))


def find_start(folder: Path, resume: str | os.PathLike[str] | bool | None, *, overwrite: bool) -> Path | None:
    """Return the checkpoint or the first stage to resume from, or None. Refuse a new run that would replace a model."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. The output_dir must be a folder.")
    complete = [path for path in list_checkpoints(folder) if is_complete(path)]
    if any(map(is_complete, [folder / FIRST_STAGE, *list_checkpoints(folder / FIRST_STAGE)])):
        complete.append(folder / FIRST_STAGE)
    start = None
    if str(resume).lower() in ("true", "latest"):
        start = complete[0] if complete else None
    elif str(resume).lower() not in ("false", "none"):
        start = Path(str(resume))
        if not is_complete(start) or FIRST_STAGE in (start.name, start.parent.name):
            raise InputError(f"{resume} is not a complete checkpoint. Give no path, to take the newest complete one.")
    holds_model = complete or (folder / CONFIG_NAME).exists() or (folder / SAFE_WEIGHTS_NAME).exists()
    if holds_model and not overwrite and not _continues(folder, start):
        resuming = "go on from its last checkpoint with --resume_from_checkpoint, " if complete else ""
        raise InputError(
            f"{folder} already holds a model. Choose another output_dir, {resuming}"
            "or replace it with --overwrite_output_dir."
        )
    return start


def _continues(folder: Path, start: Path | None) -> bool:
    return start is not None and start.resolve().parent == folder.resolve()


def clear_checkpoints(folder: Path, start: Path | None) -> None:
    """Remove cut-off checkpoints, and set aside the others and the first stage of a run that this one replaces."""
    for checkpoint in list_checkpoints(folder):
        if not is_complete(checkpoint):
            shutil.rmtree(checkpoint)
    if not _continues(folder, start):
        for path in [*list_checkpoints(folder), *folder.glob(FIRST_STAGE)]:
            (folder / REPLACED).mkdir(exist_ok=True)
            path.rename(Path(tempfile.mkdtemp(dir=folder / REPLACED)) / path.name)


def check_same_settings(checkpoint: Path, config: Any, processor: W2FGNProcessor) -> None:
    """Refuse to resume with a model or a processor other than the checkpoint's."""
    cure = "Resume with the same data and settings, or start a new run."
    settings = {
        CONFIG_NAME: {name: getattr(config, name) for name in ("model_type", *config.settings())},
        PROCESSOR_NAME: processor.to_dict(),
    }
    for file, current in settings.items():
        saved = json.loads((checkpoint / file).read_bytes())
        for name, value in current.items():
            if name not in _MAY_DIFFER and saved.get(name, value) != value:
                raise InputError(
                    f"{checkpoint} was trained with {name}={saved[name]}, and this run has {value}. {cure}"
                )
    if processor.use_glyphs and (checkpoint / FONT_NAME).read_bytes() != processor.renderer.font_bytes:
        raise InputError(f"{checkpoint} was trained with another font. {cure}")


def saved_threshold(checkpoint: str) -> float | None:
    return json.loads(Path(checkpoint, PROCESSOR_NAME).read_bytes()).get("threshold")
