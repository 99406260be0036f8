"""transformers' training arguments, with a second learning rate and defaults that suit these models."""

import copy
import logging
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import IntervalStrategy, TrainingArguments, is_tensorboard_available

from ..core.errors import InputError, check_count
from .stopping import USUAL_EPOCHS

logger = logging.getLogger(__name__)

COUNTS = (
    *("num_train_epochs", "first_stage_epochs", "max_steps", "lora_rank"),
    *("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps"),
)


def flag(default: Any, help: str, **argparse_options: Any) -> Any:
    """A dataclass field that `HfArgumentParser` turns into a documented flag."""
    return field(default=default, metadata={"help": help, **argparse_options})


@dataclass
class W2FGNTrainingArguments(TrainingArguments):
    learning_rate: float = flag(2e-5, "The encoder's peak learning rate.")
    head_learning_rate: float = flag(1e-3, "The peak learning rate of everything but the encoder.")
    freeze_encoder: bool = flag(False, "Train only the head, in one stage.")
    first_stage_epochs: float | None = flag(None, "The epochs of FGN's first stage. By default num_train_epochs.")
    first_stage_head_learning_rate: float | None = flag(None, "For FGN's first stage. By default head_learning_rate.")
    first_stage_dropout: float | None = flag(None, "For FGN's first stage. By default the model's word_dropout.")
    joint_training: bool = flag(False, "Train FGN's encoder and head together, in one stage.")
    cache_encoder_states: bool = flag(True, "Run a frozen encoder once, and keep its states on disk while training.")
    lora_rank: int | None = flag(None, "Train LoRA adapters of this rank in place of the encoder's own weights.")
    early_stopping_patience: int | None = flag(None, "Stop after this many evaluations with no better dev score.")
    tune_decoding: bool = flag(True, "Learn whether entities overlap or have gaps, and calibrate and tune on dev.")
    corpus_name: str | None = flag(None, "The corpus's name, for the model card.")
    corpus_credit: str | None = flag(None, "Who made the corpus and on what terms, for the model card.")
    language: list[str] | None = flag(None, "Language codes for the model card. By default zh and en are recognised.")
    overwrite_output_dir: bool = flag(False, "Replace the model that the output folder holds.")
    resume_from_checkpoint: str | None = flag(
        None, "A checkpoint's folder. With no value, the newest complete one.", nargs="?", const="latest"
    )
    num_train_epochs: float | None = flag(  # type: ignore[assignment]
        None, "Passes over the training data. By default 10, and up to 100 for a small corpus."
    )
    warmup_steps: float = flag(0.1, "Warm-up steps, or their share of all steps if less than 1.")
    max_grad_norm: float = flag(5.0, "The norm that gradients are clipped to.")
    train_sampling_strategy: str = flag(
        "group_by_length", "The order of training windows.", choices=["group_by_length", "random", "sequential"]
    )
    eval_strategy: str | None = flag(  # type: ignore[assignment]
        None, "By default each epoch, or with each checkpoint if those go by steps.", choices=["no", "steps", "epoch"]
    )
    save_strategy: str | None = flag(  # type: ignore[assignment]
        None,
        "By default with each evaluation, or each epoch if there is none.",
        choices=["no", "steps", "epoch", "best"],
    )
    save_total_limit: int | None = flag(2, "How many checkpoints stay. The best and the newest always do.")
    load_best_model_at_end: bool | None = flag(  # type: ignore[assignment]
        None, "End on the best checkpoint. By default on, if there are evaluations and checkpoints."
    )
    metric_for_best_model: str | None = flag("f1", "The dev metric that picks the best checkpoint.")
    logging_steps: float = flag(50, "Steps between logs of the loss.")

    def __post_init__(self) -> None:
        if self.eval_strategy is None and self.save_strategy == "steps":
            self.eval_strategy, self.eval_steps = "steps", self.eval_steps or self.save_steps
        self.eval_strategy = self.eval_strategy or "epoch"
        if self.save_strategy is None and self.eval_strategy == "steps":
            self.save_strategy, self.save_steps = "steps", self.eval_steps or self.logging_steps
        self.save_strategy = self.save_strategy or "epoch"
        if self.load_best_model_at_end is None:
            self.load_best_model_at_end = "no" not in (self.eval_strategy, self.save_strategy)
        if self.label_smoothing_factor:
            raise InputError("label_smoothing_factor is not supported: Trainer's smoothing replaces the model's loss.")
        for name in ("learning_rate", "head_learning_rate", "first_stage_head_learning_rate"):
            if not (getattr(self, name) or 0) >= 0:
                raise InputError(f"{name} must be at least 0, not {getattr(self, name)}.")
        for name in ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps"):
            check_count(name, getattr(self, name))
        for name in ("lora_rank", "early_stopping_patience"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        for name in ("seed", "data_seed"):
            if not 0 <= (getattr(self, name) or 0) < 2**32:
                raise InputError(f"{name} must be from 0 to {2**32 - 1}.")
        for name in COUNTS:
            if not (getattr(self, name) or 0) < 2**31:
                raise InputError(f"{name} must be less than {2**31}.")
        if self.early_stopping_patience and self.eval_strategy == "no":
            raise InputError("early_stopping_patience needs evaluations. Remove it, or set an eval_strategy.")
        if self.max_steps > 0 and self.num_train_epochs is None:
            self.num_train_epochs = USUAL_EPOCHS  # Trainer wants a number, though it then ignores it
        if self.max_steps <= 0 and self.num_train_epochs is not None and not self.num_train_epochs > 0:
            raise InputError(f"num_train_epochs must be more than 0, not {self.num_train_epochs}.")
        if not 0 <= (self.first_stage_dropout or 0) < 1:
            raise InputError(f"first_stage_dropout must be at least 0 and less than 1, not {self.first_stage_dropout}.")
        if self.first_stage_epochs is not None and not self.first_stage_epochs > 0:
            raise InputError("first_stage_epochs must be more than 0. To skip the stage, use freeze_encoder.")
        for name in ("joint_training", "lora_rank"):
            if getattr(self, name) and self.freeze_encoder:
                raise InputError(f"{name} trains the encoder and freeze_encoder forbids it. Choose one.")
        if "tensorboard" in (self.report_to or ()) and not is_tensorboard_available():
            raise InputError("report_to needs TensorBoard. Install it with: pip install 'hf_w2fgn[tensorboard]'")
        self.dataloader_pin_memory = self.dataloader_pin_memory and torch.accelerator.is_available()
        super().__post_init__()
        if super().n_gpu > 1:
            logger.warning(
                "Training uses one of the %d GPUs. To use them all, start it with: torchrun --nproc_per_node gpu",
                super().n_gpu,
            )

    @property
    def n_gpu(self) -> int:
        """At most one for each process. With more, Trainer uses nn.DataParallel, and turns off mixed precision."""
        return min(super().n_gpu, 1)


def suited_to(eval_dataset: Any, args: W2FGNTrainingArguments) -> W2FGNTrainingArguments:
    """The arguments, or a copy that evaluates nothing if there is no dev data, or chooses on the first of several."""
    if not isinstance(args, W2FGNTrainingArguments):
        raise InputError("W2FGNTrainer needs W2FGNTrainingArguments, which add the head's learning rate.")
    if eval_dataset is None:
        if args.early_stopping_patience is not None:
            raise InputError("early_stopping_patience needs dev data.")
        args = copy.copy(args)
        args.eval_strategy, args.load_best_model_at_end = IntervalStrategy.NO, False
    elif isinstance(eval_dataset, dict) and args.metric_for_best_model is not None:
        if not eval_dataset:
            raise InputError("eval_dataset is an empty dict. Pass None to train without dev data.")
        metric = args.metric_for_best_model.removeprefix("eval_")
        if not metric.startswith(tuple(f"{name}_" for name in eval_dataset)):
            args = copy.copy(args)
            args.metric_for_best_model = f"{next(iter(eval_dataset))}_{metric}"
    return args
