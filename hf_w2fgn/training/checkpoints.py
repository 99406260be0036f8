"""The output folder: locking it, finding where to resume, and never harming a model that it holds."""

import json
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from safetensors import SafetensorError, safe_open
from transformers import Trainer, TrainingArguments
from transformers.trainer import SCHEDULER_NAME, TRAINER_STATE_NAME
from transformers.utils import CONFIG_NAME, PROCESSOR_NAME, SAFE_WEIGHTS_NAME
from transformers.utils.logging import disable_progress_bar, enable_progress_bar, is_progress_bar_enabled

from ..core.errors import InputError
from ..files import SCRATCH_NAMES, WRITTEN_NAME, locked, naming_full_disk
from ..runtime.model_files import writing_checkpoint
from .arguments import W2FGNTrainingArguments

FIRST_STAGE = "_first_stage"
REPLACED = "_replaced"  # an overwritten run's checkpoints wait here until the new run ends
PUSHING = "_w2fgn_pushing"  # begins the name of the folder that a push is made from
RECORD_NAME = "training_record.json"
MEAN_NAME = "mean_weights.pt"  # in a checkpoint from the second half of a run that ends on their mean
TIME_NAME = "training_time.json"  # every checkpoint of ours has it, and no finished model does

_NEEDED_TO_RESUME = (
    *(CONFIG_NAME, PROCESSOR_NAME, RECORD_NAME, TIME_NAME),
    *("*.safetensors", "optimizer*", SCHEDULER_NAME, "rng_state*.pth"),
)


@contextmanager
def holding(args: TrainingArguments) -> Iterator[Path]:
    """Keep every other run out of the output folder. A run that writes nothing leaves no folder behind."""
    folder = Path(str(args.output_dir))
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. The output_dir must be a folder.")
    if not args.should_save:
        yield folder
        return
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with locked(folder), naming_full_disk(folder, "continue with --resume_from_checkpoint"):
            yield folder
    finally:
        with suppress(OSError):
            if is_new:
                folder.rmdir()


@contextmanager
def saving(folder: Path, args: TrainingArguments) -> Iterator[Path]:
    """Yield a draft of `folder`, or the folder itself to a process that writes nothing."""
    if not args.should_save:
        yield folder
        return
    with no_bars(), writing_checkpoint(folder) as draft:
        yield draft


@contextmanager
def no_bars() -> Iterator[None]:
    """transformers shows a bar of its own for every model that it saves or loads."""
    shown = is_progress_bar_enabled()
    if shown:
        disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            enable_progress_bar()


def list_checkpoints(folder: Path) -> list[Path]:
    """The checkpoints of a run, complete or not, newest first."""
    found = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-[0-9]+", path.name)]
    return sorted(filter(Path.is_dir, found), key=_step, reverse=True)


def is_complete(checkpoint: Path) -> bool:
    """Trainer writes its state last, so a kill leaves that file absent or cut short."""
    return _is_intact(checkpoint / TRAINER_STATE_NAME) and any(checkpoint.glob("*.safetensors"))


def newest_checkpoint(folder: Path) -> Path | None:
    return next(filter(is_complete, list_checkpoints(folder)), None)


def find_start(folder: Path, resume: str | os.PathLike[str] | bool | None, *, overwrite: bool) -> Path | None:
    """Return the checkpoint or the first stage to resume from, or None. Refuse a run that could destroy a model."""
    stage = folder / FIRST_STAGE
    newest = newest_checkpoint(folder) or (stage if is_complete(stage) or newest_checkpoint(stage) else None)
    start, resuming = None, str(resume).lower() not in ("false", "none")
    if str(resume).lower() in ("true", "latest"):
        start = newest
    elif resuming:
        start = Path(str(resume))
        if not is_complete(start) or FIRST_STAGE in (start.name, start.parent.name):
            raise InputError(f"{resume} is not a complete checkpoint. Give no path, to take the newest complete one.")
    holds_model = newest or (folder / CONFIG_NAME).exists() or (folder / SAFE_WEIGHTS_NAME).exists()
    if holds_model and not overwrite and not _continues(folder, start):
        advice = "continue from its last checkpoint with --resume_from_checkpoint, " if newest else ""
        raise InputError(
            f"{folder} already holds a model. Choose another output_dir, {advice}"
            "or replace it with --overwrite_output_dir."
        )
    # Trainer would delete any folder of such a name, to stay within save_total_limit.
    for path in sorted(filter(Path.is_dir, folder.glob("checkpoint-*"))):
        ours = path in list_checkpoints(folder) and (is_complete(path) or _is_cut_off(path, resuming or overwrite))
        if not ours:
            raise InputError(
                f"{path} is not a complete checkpoint, and training could delete it. Rename it, move it or remove it."
            )
    if start is not None and start != stage:
        check_whole(start)
    return start


def check_whole(checkpoint: Path) -> None:
    """Refuse a checkpoint that lost a file after it was written. Trainer would carry on with a new optimizer."""
    if any(checkpoint.glob("global_step*")):  # DeepSpeed's own layout
        return
    for pattern in (*_NEEDED_TO_RESUME, *[MEAN_NAME] * (checkpoint / MEAN_NAME).exists()):
        files = sorted(checkpoint.glob(pattern))
        damaged = next((path.name for path in files if not _is_intact(path)), None)
        if damaged or not files:
            name = damaged or pattern.replace("optimizer*", "optimizer.pt").replace("*", "")
            raise InputError(
                f"Cannot resume from {checkpoint}: its {name} is {'damaged' if damaged else 'missing'}. Copy the "
                "checkpoint again, or start a new run from its weights with --model_name_or_path."
            )


def clear_checkpoints(trainer: Trainer, folder: Path, start: Path | None, compare: Callable[[Path], None]) -> None:
    """Remove what a kill left half-written, and set aside the checkpoints of a run that this one replaces."""
    trainer.accelerator.wait_for_everyone()
    if trainer.args.should_save:
        replacing = cast(W2FGNTrainingArguments, trainer.args).overwrite_output_dir and not _continues(folder, start)
        for checkpoint in list_checkpoints(folder):
            if not is_complete(checkpoint) and not replacing:
                if (checkpoint / RECORD_NAME).exists():  # another run's is not ours to remove
                    compare(checkpoint)
                shutil.rmtree(checkpoint)
        for draft in [*folder.glob(".checkpoint-*.partial"), *folder.glob(f"{PUSHING}*")]:
            shutil.rmtree(draft)
        for lock in folder.glob("checkpoint-*.partial.lock"):
            lock.unlink()
        if not _continues(folder, start):
            for path in [*list_checkpoints(folder), *folder.glob(FIRST_STAGE)]:
                (folder / REPLACED).mkdir(exist_ok=True)
                path.rename(Path(tempfile.mkdtemp(dir=folder / REPLACED)) / path.name)
    trainer.accelerator.wait_for_everyone()


def remove_replaced(folder: Path) -> None:
    shutil.rmtree(folder / REPLACED, ignore_errors=True)


def read_json(path: Path) -> Any:
    if not _is_intact(path):
        raise InputError(f"{path} is missing or damaged. Copy the checkpoint again.")
    return json.loads(path.read_bytes())


def _step(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


def _continues(folder: Path, start: Path | None) -> bool:
    return start is not None and start.resolve().parent == folder.resolve()


def _is_cut_off(checkpoint: Path, takes_over: bool) -> bool:
    """Whether a kill left this. One that has weights counts only as the newest of a run that is resumed or replaced."""
    if _is_intact(checkpoint / TRAINER_STATE_NAME):
        return False
    if (checkpoint / TIME_NAME).exists() or (checkpoint / WRITTEN_NAME).exists():
        return takes_over and checkpoint == list_checkpoints(checkpoint.parent)[0]
    stubs = ("rng_state", TRAINER_STATE_NAME)
    files = [path for path in checkpoint.iterdir() if path.name not in SCRATCH_NAMES]
    return all(path.is_file() and (path.name.startswith(stubs) or not path.stat().st_size) for path in files)


def _is_intact(path: Path) -> bool:
    """Whether a file ends as its format demands, which one that was cut short does not."""
    try:
        if path.suffix == ".json":
            return isinstance(json.loads(path.read_bytes()), dict)
        if path.suffix == ".safetensors":
            with safe_open(path, "np"):
                return True
    except (OSError, ValueError, RecursionError, SafetensorError):
        return False
    return path.is_dir() or zipfile.is_zipfile(path)  # as torch.save writes
