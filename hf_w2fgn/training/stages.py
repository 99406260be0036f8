"""The first of two stages: a simpler model fine-tunes the encoder, in a folder of its own."""

import copy
import logging
import shutil
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerState, set_seed
from transformers.trainer import TRAINER_STATE_NAME

from ..core.errors import InputError
from .adapters import is_adapted
from .arguments import W2FGNTrainingArguments
from .checkpoints import FIRST_STAGE, clear_checkpoints, find_start, is_complete, list_checkpoints, remove_replaced
from .kept_weights import forgetting_weights

logger = logging.getLogger(__name__)


def first_stage_model(trainer: Any, *, resuming: bool) -> Any:
    """The model of the first stage, or None if there is one stage. `resuming` says that a first stage has begun."""
    args = trainer.args
    simpler = None if args.joint_training or args.freeze_encoder else _simpler_model(trainer.model, args)
    if simpler is None and resuming:
        raise InputError(
            f"{args.output_dir} holds the first of two stages, and this run has one. Resume with the same "
            "settings, or start a new run."
        )
    if simpler is not None and trainer.model_init is not None:
        raise InputError("model_init would undo the first stage. Pass a model, or set joint_training=True.")
    return simpler


def run_first_stage(trainer: Any, trainer_class: Any, model: Any, second_checkpoint: Path | None) -> dict[str, float]:
    """Train the stage, resume it, or load it if it has ended. Returns the metrics of what was trained now."""
    folder = Path(trainer.args.output_dir, FIRST_STAGE)
    if second_checkpoint is not None and not is_complete(folder):
        return {}
    stage = trainer.first_stage = _stage_trainer(trainer, trainer_class, model)
    built_in = {type(callback) for callback in stage.callback_handler.callbacks}
    users_callbacks = [callback for callback in trainer.callback_handler.callbacks if type(callback) not in built_in]
    for callback in users_callbacks:
        stage.add_callback(callback)
    metrics = {}
    if is_complete(folder):
        stage.record.check(folder)
        stage._load_from_checkpoint(str(folder))
        stage.evaluation.restore(folder)
        stage.state = TrainerState.load_from_json(str(folder / TRAINER_STATE_NAME))
    else:
        logger.info("Stage 1 of 2: fine-tuning the encoder under a simpler head.")
        with forgetting_weights(users_callbacks, trainer.model, stage.model):
            metrics = _train(stage, folder)
    logger.info("Stage 2 of 2: training the head over the frozen encoder.")
    set_seed(trainer.args.seed)  # so that it does not matter whether the first stage ran or was loaded
    return metrics


def _train(stage: Any, folder: Path) -> dict[str, float]:
    checkpoint = find_start(folder, True, overwrite=True)
    stage.record.check(checkpoint)
    clear_checkpoints(stage, folder, checkpoint)
    metrics = stage.train_stage(checkpoint).metrics
    stage.save_model(_internal_call=True)
    stage.save_state()  # which marks the stage as ended
    stage.accelerator.wait_for_everyone()
    if stage.args.should_save:
        remove_replaced(folder)
        for saved in list_checkpoints(folder):
            shutil.rmtree(saved)
    stage.optimizer.state.clear()  # it is twice the size of the encoder
    return {f"first_stage_{name}": metrics[name] for name in ("train_runtime", "train_loss")}


def _simpler_model(model: Any, args: W2FGNTrainingArguments) -> Any:
    # Building a model initialises every layer that was not loaded with the encoder, and so any adapters.
    trained = [weight for weight in model.encoder.parameters() if weight.requires_grad] if is_adapted(model) else []
    values, dropout = [weight.detach().clone() for weight in trained], model.config.word_dropout
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(args.seed)
        if args.first_stage_dropout is not None:
            model.config.word_dropout = args.first_stage_dropout
        try:
            return model.first_stage()
        finally:
            model.config.word_dropout = dropout
            for weight, value in zip(trained, values, strict=True):
                weight.copy_(value)


def _stage_arguments(args: W2FGNTrainingArguments) -> W2FGNTrainingArguments:
    args = copy.copy(args)
    args.output_dir = str(Path(str(args.output_dir), FIRST_STAGE))
    args.push_to_hub = False
    args.lora_rank = None  # the shared encoder already has its adapters
    if args.first_stage_epochs is not None:
        args.num_train_epochs, args.max_steps = args.first_stage_epochs, -1
    if args.first_stage_head_learning_rate is not None:
        args.head_learning_rate = args.first_stage_head_learning_rate
    return args


def _stage_trainer(trainer: Any, trainer_class: Any, model: Any) -> Any:
    """A copy of the trainer that `trainer_class` sets up again, so it keeps a subclass's methods and attributes."""
    stage = copy.copy(trainer)
    trainer_class.__init__(
        stage,
        model,
        _stage_arguments(trainer.args),
        trainer.data_collator,
        trainer.train_dataset,
        trainer.eval_dataset,
        copy.copy(trainer.processing_class),
        compute_metrics=trainer.extra_metrics,
        teacher=trainer.teacher,
        compute_loss_func=trainer.compute_loss_func,
        optimizer_cls_and_kwargs=trainer.optimizer_cls_and_kwargs,
    )
    return stage
