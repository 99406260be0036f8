"""What a run depends on, and what it has done: its time and its scores. A resumed run must depend on the same."""

import hashlib
import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from accelerate import Accelerator
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer import TRAINER_STATE_NAME
from transformers.utils import CONFIG_NAME, PROCESSOR_NAME

from ..core.decoding_options import STORED
from ..core.documents import Document
from ..core.errors import InputError
from ..core.modeling_w2fgn import W2FGNModel
from ..core.processing_w2fgn import FONT_NAME, W2FGNProcessor
from ..core.versions import upgrade_settings
from .adapters import is_adapted
from .arguments import INHERITED, W2FGNTrainingArguments, our_options
from .averaging import Averaging
from .checkpoints import FIRST_STAGE, RECORD_NAME, TIME_NAME, is_complete, read_json
from .data.states import hash_weights
from .data.windows import WindowDataset
from .distillation.teacher import Teacher
from .flags import recorded_values

logger = logging.getLogger(__name__)

FIX = "Resume with the same data and settings, or start a new run."

ENCODER_SETTINGS = ("model_type", "vocab_size", "hidden_size", "num_hidden_layers")
_MAY_DIFFER = ("auto_map", "processor_class", "format_version", *STORED)  # none changes what is trained


class Run(Protocol):
    """What its collaborators read of `W2FGNTrainer`. They hold on to it, since Trainer replaces its model and state."""

    args: W2FGNTrainingArguments
    state: TrainerState
    accelerator: Accelerator
    model: W2FGNModel
    processing_class: W2FGNProcessor
    train_dataset: WindowDataset | None
    teacher: Teacher | None
    record: "RunRecord"
    averaging: Averaging
    extra_metrics: Callable[..., dict[str, float]] | None
    hub_model_id: str | None
    two_stages: bool
    is_in_train: bool
    has_own_optimizer: bool

    @property
    def first_stage(self) -> "Run | None": ...
    @property
    def train_windows(self) -> WindowDataset: ...
    @property
    def dev_datasets(self) -> list[WindowDataset]: ...
    @property
    def dev_dataset(self) -> WindowDataset | None: ...
    @property
    def has_custom_step(self) -> bool: ...
    def training_step(self, *args: Any, **kwargs: Any) -> Any: ...


class RunRecord(TrainerCallback):
    def __init__(self, trainer: Run) -> None:
        self.trainer = trainer
        self.resumed_step = 0
        self._checkpoint: Path | None = None
        self._hashes: dict[str, str | None] = {}
        self._scores: dict[int, dict[str, Any]] = {}
        self._metrics: dict[int, dict[str, float]] = {}
        self._best_saved: int | None = None  # a better step may have been scored and not saved
        self._earlier_seconds: float | None = None  # None until it has trained
        self._started: float | None = None

    @property
    def seconds(self) -> float | None:
        """The training time, over all stages and resumed runs."""
        running = 0.0 if self._started is None else time.monotonic() - self._started
        return None if self._earlier_seconds is None else self._earlier_seconds + running

    @property
    def step(self) -> int:
        """The step that the model's weights are from."""
        trainer = self.trainer
        is_best = trainer.args.load_best_model_at_end and not trainer.is_in_train
        return (is_best and self._best_saved) or trainer.state.global_step

    @property
    def is_mean(self) -> bool:
        """Whether the model's weights are the mean over the second half of the run."""
        return self.trainer.averaging.is_mean(self.step)

    @property
    def scores(self) -> dict[str, Any]:
        """The scores, by split, of the weights that the model now has."""
        return self._scores.setdefault(self.step, {})

    @property
    def metrics(self) -> dict[str, float]:
        """All that `evaluate` and `predict` have given for the weights that the model now has."""
        return self._metrics.setdefault(self.step, {})

    def check(self, checkpoint: Path | None) -> None:
        """Note what the run depends on, and refuse a checkpoint that depended on something else."""
        trainer, processor = self.trainer, self.trainer.processing_class
        self._hashes = {
            "training data": _hash_corpus(trainer.train_windows.documents, processor),
            "dev data": _hash_corpus(document for dev in trainer.dev_datasets for document in dev.documents),
            "teacher": trainer.teacher.fingerprint if trainer.teacher else None,
            "subword tokens": _hash([sorted(processor.tokenizer.get_vocab().items())]),
        }
        for name, column in trainer.train_windows.columns.items():
            self._hashes[f"values of {name}"] = _hash(array.tolist() for array in column.arrays)
        if is_adapted(trainer.model) and not trainer.two_stages:  # its checkpoints hold only the adapters and the head
            weights = trainer.model.encoder.named_parameters()
            self._hashes["encoder weights"] = hash_weights((n, w) for n, w in weights if not w.requires_grad)
        if checkpoint is not None:
            self.compare(checkpoint, self._model_differences(checkpoint))

    def compare(self, checkpoint: Path, known: Iterable[str] = ()) -> None:
        """Refuse a checkpoint whose record is of another run, or that has `known` differences from this one."""
        saved = read_json(checkpoint / RECORD_NAME)
        if checkpoint.parent.name == FIRST_STAGE:  # a stage that has not ended may still grow
            saved["settings"].pop("first_stage_epochs", None)
        differences = [name for name, digest in self._hashes.items() if saved["hashes"].get(name, digest) != digest]
        differences = [f"{'another' if name == 'teacher' else 'other'} {name}" for name in differences]
        differences += [*_differences(saved["settings"], self._settings()), *known]
        if differences:
            raise InputError(f"{checkpoint} was trained with {', '.join(differences)}. {FIX}")

    @contextmanager
    def running(self, checkpoint: Path | None) -> Iterator[None]:
        """Time a stage, on top of the checkpoint's time or else the first stage's."""
        self._checkpoint, self._earlier_seconds, self._started = checkpoint, 0.0, time.monotonic()
        self.resumed_step = read_json(checkpoint / TRAINER_STATE_NAME)["global_step"] if checkpoint else 0
        if checkpoint is not None or self.trainer.two_stages:
            path = (checkpoint or Path(str(self.trainer.args.output_dir), FIRST_STAGE)) / TIME_NAME
            self._earlier_seconds = read_json(path)["seconds"]
        logging.getLogger("transformers.trainer").addFilter(_not_about_the_best_path)
        try:
            yield
        finally:
            logging.getLogger("transformers.trainer").removeFilter(_not_about_the_best_path)
            self._earlier_seconds, self._started = self.seconds, None

    def save(self, folder: Path, *, resumable: bool) -> None:
        (folder / RECORD_NAME).write_text(json.dumps({"settings": self._settings(), "hashes": self._hashes}, indent=2))
        if resumable:
            (folder / TIME_NAME).write_text(json.dumps({"seconds": self.seconds}))
        if resumable and is_adapted(self.trainer.model):  # resuming checks this file, which peft does not write
            self.trainer.model.config.save_pretrained(folder)

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._scores.clear()
        self._metrics.clear()
        self._best_saved = None
        if self._checkpoint is None:
            return
        if state.global_step > state.max_steps:
            raise InputError(
                f"{self._checkpoint} is from step {state.global_step}, and this run would end at step "
                f"{state.max_steps}. Raise num_train_epochs or max_steps, or start a new run."
            )
        if state.best_global_step:
            # The state names the best checkpoint by the path that it had. After a move, another run may be there.
            name = f"checkpoint-{state.best_global_step}"
            best = self._checkpoint if state.best_global_step == state.global_step else self._checkpoint.with_name(name)
            if is_complete(best):
                self.compare(best)
                self._best_saved = state.best_global_step
                # Trainer compares paths as text, to keep the best from deletion.
                path = Path(str(args.output_dir), name)
                state.best_model_checkpoint = str(path if path.resolve() == best.resolve() else best)
            else:
                logger.warning("The best checkpoint so far, %s, is gone. The best from here on will be kept.", best)
                state.best_model_checkpoint = state.best_global_step = state.best_metric = None

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.best_global_step == state.global_step:
            self._best_saved = state.global_step

    def on_evaluate(self, *_: Any, **kwargs: Any) -> None:
        self.metrics.update((name, value) for name, value in kwargs["metrics"].items() if name != "epoch")

    on_predict = on_evaluate

    def _settings(self) -> dict[str, Any]:
        args = self.trainer.args
        settings = recorded_values(args, our_options(args) | INHERITED) | {"number of processes": args.world_size}
        step = args.per_device_train_batch_size * args.gradient_accumulation_steps
        settings["per_device_train_batch_size x gradient_accumulation_steps"] = step
        settings |= self.trainer.teacher.settings if self.trainer.teacher else {}
        return json.loads(json.dumps(settings, default=str))

    def _model_differences(self, checkpoint: Path) -> Iterator[str]:
        config, processor = self.trainer.model.config, self.trainer.processing_class
        saved, encoder = read_json(checkpoint / CONFIG_NAME), config.encoder_config.to_dict()
        names = [
            "model_type",
            "attributes",
            "relations",
            *config.settings(),
            *["encoder_name"] * all([config.encoder_name, saved.get("encoder_name")]),
        ]
        yield from _differences(saved, {name: getattr(config, name) for name in names})
        shape = {name: encoder[name] for name in ENCODER_SETTINGS if name in encoder}
        yield from (f"an encoder of {difference}" for difference in _differences(saved["encoder_config"], shape))
        settings = {name: value for name, value in processor.to_dict().items() if name not in _MAY_DIFFER}
        yield from _differences(upgrade_settings(read_json(checkpoint / PROCESSOR_NAME)), settings)
        font = checkpoint / FONT_NAME
        if processor.use_glyphs and saved.get("use_glyphs") and font.read_bytes() != processor.renderer.font_bytes:
            yield "another font"


class PastRun:
    """What a trained model's folder says of its run. One from the Hub, or from another loop, says nothing."""

    def __init__(self, model: str) -> None:
        path = Path(model, RECORD_NAME)
        saved = read_json(path) if path.exists() else {"settings": {}, "hashes": {}}
        seeds = (saved["settings"].get(name) for name in ("data_seed", "seed"))
        self.data_seed: int | None = next((seed for seed in seeds if seed is not None), None)
        self._dev = saved["hashes"].get("dev data")

    def had_as_dev(self, documents: Iterable[Document]) -> bool:
        return _hash_corpus(documents) == self._dev


def _not_about_the_best_path(record: logging.LogRecord) -> bool:
    """Trainer says that it will ignore the best checkpoint of a run that has moved, but `RunRecord` finds it."""
    return "recorded in the resumed state" not in record.getMessage()


def _differences(saved: dict[str, Any], current: dict[str, Any]) -> Iterator[str]:
    return (f"{name}={saved[name]} (now {value})" for name, value in current.items() if saved.get(name, value) != value)


def _hash_corpus(documents: Iterable[Document], processor: W2FGNProcessor | None = None) -> str:
    return _hash(_learned(document, processor) for document in documents)


def _learned(document: Document, processor: W2FGNProcessor | None) -> list[Any]:
    """What a model with this processor learns from."""
    parts: list[Any] = [document.text, sorted(entity.key for entity in document.entities)]
    for name in ("attributes", "relations"):
        parts += [getattr(entity, name) or None for entity in document.entities if getattr(processor, name, None)]
    return parts if document.annotated_types is None else [*parts, document.annotated_types]


def _hash(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(json.dumps(part, default=int).encode())
    return digest.hexdigest()
