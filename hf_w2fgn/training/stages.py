"""Two stages: a simpler model fine-tunes the encoder, in a folder of its own, and the head trains over it frozen."""

import copy
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import Trainer

from ..core.errors import InputError
from ..core.modeling_w2fgn import W2FGNModel
from ..core.text_batches import Row
from .adapters import is_adapted
from .arguments import W2FGNTrainingArguments
from .checkpoints import FIRST_STAGE, list_checkpoints, remove_replaced
from .data.states import hash_weights, stored_outputs
from .record import Run

logger = logging.getLogger(__name__)


def first_stage_model(model: W2FGNModel, args: W2FGNTrainingArguments, *, resuming: bool) -> W2FGNModel | None:
    """The model of the first stage, or None if there is one stage. `resuming` says that a first stage has begun."""
    simpler = None if args.joint_training or args.freeze_encoder else _simpler_model(model, args)
    if simpler is None and resuming:
        raise InputError(
            f"{args.output_dir} holds the first of two stages, and this run has one. Resume with the same "
            "settings, or start a new run."
        )
    return simpler


def end_first_stage(stage: Trainer, folder: Path) -> None:
    """Keep its model, and drop what only resuming it would need."""
    stage.save_model(_internal_call=True)
    stage.save_state()  # which marks the stage as ended
    stage.accelerator.wait_for_everyone()
    if stage.args.should_save:
        remove_replaced(folder)
        for saved in list_checkpoints(folder):
            shutil.rmtree(saved)
    if stage.optimizer is not None:
        stage.optimizer.state.clear()  # it is twice the size of the encoder


def _simpler_model(model: W2FGNModel, args: W2FGNTrainingArguments) -> W2FGNModel | None:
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


def first_stage_arguments(args: W2FGNTrainingArguments) -> W2FGNTrainingArguments:
    args = copy.copy(args)
    args.output_dir = str(Path(str(args.output_dir), FIRST_STAGE))
    args.push_to_hub = False
    args.lora_rank = None  # the shared encoder already has its adapters
    if args.first_stage_epochs is not None:
        args.num_train_epochs, args.max_steps = args.first_stage_epochs, -1
    if args.first_stage_head_learning_rate is not None:
        args.head_learning_rate = args.first_stage_head_learning_rate
    return args


@contextmanager
def frozen_encoder(trainer: Run) -> Iterator[None]:
    """Freeze the encoder, and give the trainer's data sets its word vectors, computed without dropout."""
    model, processor = trainer.model, copy.copy(trainer.processing_class)
    processor.use_glyphs = False

    def encode(rows: list[Row]) -> list[np.ndarray]:
        inputs = processor.collate(rows)
        states = model.eval().encode_words(**inputs.to(model.device)).float().cpu().numpy()
        return [vectors[: len(row)] for vectors, row in zip(states, rows, strict=True)]

    with ExitStack() as stack:
        for parameter in model.encoder.parameters():
            stack.callback(parameter.requires_grad_, parameter.requires_grad)
        embeddings = [weight for weight in model.get_input_embeddings().parameters() if weight.requires_grad]
        model.encoder.requires_grad_(False)
        if trainer.has_custom_step and not trainer.args.cache_encoder_states:
            stack.enter_context(_with_gradients_in_steps(trainer, embeddings))
        elif trainer.args.cache_encoder_states is not False:
            settings = model.encoder.config.to_dict() | {"_name_or_path": None, "use_cache": None}
            key = [sorted(settings.items()), model.config.use_last_four_layers, processor.special_pieces]
            key.append(hash_weights(model.encoder.state_dict().items()))
            for dataset in (trainer.train_windows, *trainer.dev_datasets):
                rows, width = [window.row for window in dataset.variants], model.config.hidden_size
                dataset.states = stack.enter_context(
                    stored_outputs(trainer.args, trainer.accelerator, key, rows, encode, width, "frozen encoder")
                )
                stack.callback(setattr, dataset, "states", None)
        yield


@contextmanager
def _with_gradients_in_steps(trainer: Run, weights: Sequence[torch.Tensor]) -> Iterator[None]:
    """A subclass's step may perturb the embeddings along their gradient. They have one there, and never learn."""
    training_step = trainer.training_step

    def step(*args: Any, **kwargs: Any) -> torch.Tensor:
        for weight in weights:
            weight.requires_grad_(True)
        try:
            return training_step(*args, **kwargs)
        finally:
            for weight in weights:
                weight.requires_grad_(False).grad = None

    logger.info(
        "%s has its own step, so the frozen encoder runs in each. If that step leaves the embeddings alone, "
        "cache_encoder_states=True is faster.",
        type(trainer).__name__,
    )
    vars(trainer)["training_step"] = step
    try:
        yield
    finally:
        del trainer.training_step
