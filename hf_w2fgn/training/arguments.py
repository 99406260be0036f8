"""transformers' training arguments, with a second learning rate and defaults that suit these models."""

import copy
import logging
from dataclasses import dataclass
from typing import Any

import torch
from transformers import IntervalStrategy, TrainingArguments, is_tensorboard_available

from ..core.errors import InputError
from ..core.processing_w2fgn import W2FGNProcessor
from .flags import Rules, RunArguments, check_limit, check_options, check_seed, check_size, rules_of
from .stopping import USUAL_EPOCHS

logger = logging.getLogger(__name__)

# Those of transformers' own arguments that we check or record. The rest, such as the precision, may change on resuming.
INHERITED = {
    **dict.fromkeys(("lr_scheduler_type", "lr_scheduler_kwargs", "optim", "optim_args"), Rules(public=True)),
    **dict.fromkeys(("adam_beta1", "adam_beta2", "adam_epsilon", "weight_decay"), Rules()),
    **dict.fromkeys(("dataloader_drop_last", "greater_is_better"), Rules()),
    "data_seed": Rules(check=check_seed),
    "max_steps": Rules(recorded=False, check=check_limit),
    "per_device_eval_batch_size": Rules(recorded=False, check=check_size),
    "gradient_accumulation_steps": Rules(recorded=False, check=check_size),
}


class Secret(str):
    """It is pickled as None, so it stays out of `training_args.bin`. A copy of the arguments still has it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def __deepcopy__(self, memo: Any) -> "Secret":
        return self


@dataclass
class W2FGNTrainingArguments(RunArguments, TrainingArguments):  # type: ignore[misc]
    def __post_init__(self) -> None:
        if self.eval_strategy is None and self.save_strategy == "steps":
            self.eval_strategy, self.eval_steps = "steps", self.eval_steps or self.save_steps
        self.eval_strategy = self.eval_strategy or "epoch"
        if self.save_strategy is None and self.eval_strategy == "steps":
            self.save_strategy, self.save_steps = "steps", self.eval_steps or self.logging_steps
        self.save_strategy = self.save_strategy or "epoch"
        wants_best = self.load_best_model_at_end or self.save_strategy == "best" or self.metric_for_best_model != "auto"
        if self.average_weights is None and wants_best:
            self.average_weights = False
        if self.load_best_model_at_end is None:
            self.load_best_model_at_end = "no" not in (self.eval_strategy, self.save_strategy)
        if self.label_smoothing_factor:
            raise InputError("label_smoothing_factor is not supported: Trainer's smoothing replaces the model's loss.")
        check_options(self, our_options(self) | INHERITED)
        if self.early_stopping_patience and self.eval_strategy == "no":
            raise InputError("early_stopping_patience needs evaluations. Remove it, or set an eval_strategy.")
        if self.max_steps > 0 and self.num_train_epochs is None:
            self.num_train_epochs = USUAL_EPOCHS  # Trainer wants a number, though it then ignores it
        if self.max_steps <= 0 and self.num_train_epochs is not None and not self.num_train_epochs > 0:
            raise InputError(f"num_train_epochs must be more than 0, not {self.num_train_epochs}.")
        if self.first_stage_epochs is not None and not self.first_stage_epochs > 0:
            raise InputError("first_stage_epochs must be more than 0. To skip the stage, use freeze_encoder.")
        for name in ("joint_training", "lora_rank"):
            if getattr(self, name) and self.freeze_encoder:
                raise InputError(f"{name} trains the encoder and freeze_encoder forbids it. Choose one.")
        if "tensorboard" in (self.report_to or ()) and not is_tensorboard_available():
            raise InputError("report_to needs TensorBoard. In a clone of hf_w2fgn, run: pip install '.[tensorboard]'")
        self.dataloader_pin_memory = self.dataloader_pin_memory and torch.accelerator.is_available()
        super().__post_init__()
        if super().n_gpu > 1:
            logger.warning(
                "Training uses one of the %d GPUs. To use them all, start it with: torchrun --nproc_per_node gpu",
                super().n_gpu,
            )

    def __setattr__(self, name: str, value: Any) -> None:
        """Not in `__post_init__`, because `set_push_to_hub` sets both of these later."""
        if name == "hub_token" and isinstance(value, str):
            value = Secret(value)
        elif name == "hub_private_repo" and value is None:
            value = True
        super().__setattr__(name, value)

    @property
    def n_gpu(self) -> int:
        """At most one for each process. With more, Trainer uses nn.DataParallel, and turns off mixed precision."""
        return min(super().n_gpu, 1)


def our_options(args: W2FGNTrainingArguments) -> dict[str, Rules]:
    """Ours, and any that a subclass adds. One that it only gives another default keeps its rules."""
    theirs = rules_of(TrainingArguments)
    return {name: rules for name, rules in rules_of(args).items() if name not in theirs} | rules_of(RunArguments)


def suited_to(eval_dataset: Any, args: W2FGNTrainingArguments) -> W2FGNTrainingArguments:
    """A copy, which evaluates nothing if there is no dev data."""
    if not isinstance(args, W2FGNTrainingArguments):
        raise InputError("W2FGNTrainer needs W2FGNTrainingArguments, which add the head's learning rate.")
    args = copy.copy(args)
    if eval_dataset is None:
        if args.early_stopping_patience is not None:
            raise InputError("early_stopping_patience needs dev data.")
        args.eval_strategy, args.load_best_model_at_end = IntervalStrategy.NO, False
    elif isinstance(eval_dataset, dict) and not eval_dataset:
        raise InputError("eval_dataset is an empty dict. Pass None to train without dev data.")
    return args


def name_metric(metric: str | None, dev: Any, heads: W2FGNProcessor) -> str | None:
    """The metric that picks the best checkpoint. Of several dev sets, it is the first's unless it names another."""
    first = next(iter(dev.values())) if isinstance(dev, dict) else dev
    if metric == "auto":
        usual = "end_to_end_f1" if heads.attributes or heads.relations else "f1"
        metric = "held_out_score" if first is not None and first.is_listed else usual
    if (
        metric is None
        or not isinstance(dev, dict)
        or metric.removeprefix("eval_").startswith(tuple(f"{name}_" for name in dev))
    ):
        return metric
    return f"{next(iter(dev))}_{metric.removeprefix('eval_')}"


def ranking_score(args: TrainingArguments, metrics: dict[str, float]) -> float | None:
    """The value of the metric that picks the best checkpoint, if this evaluation has it."""
    return metrics.get(f"eval_{str(args.metric_for_best_model).removeprefix('eval_')}")
