"""The first of two stages: a simpler model fine-tunes the encoder, in a folder of its own."""

import copy
import logging
import shutil
from pathlib import Path
from typing import Any

from .arguments import W2FGNTrainingArguments
from .checkpoints import FIRST_STAGE, check_same_settings, is_complete, list_checkpoints

logger = logging.getLogger(__name__)


def first_stage_arguments(args: W2FGNTrainingArguments) -> W2FGNTrainingArguments:
    args = copy.copy(args)
    args.output_dir = str(Path(str(args.output_dir), FIRST_STAGE))
    args.push_to_hub, args.overwrite_output_dir = False, True
    args.lora_rank = None  # the shared encoder already has its adapters
    if args.first_stage_epochs is not None:
        args.num_train_epochs, args.max_steps = args.first_stage_epochs, -1
    return args


def finish_first_stage(trainer: Any) -> dict[str, float]:
    """Train the stage, go on with it, or load it if it has ended. Returns the metrics of what was trained now."""
    folder = Path(trainer.args.output_dir)
    if is_complete(folder):
        check_same_settings(folder, trainer.model.config, trainer.processing_class)
        trainer._load_from_checkpoint(str(folder))
        return {}
    logger.info("Stage 1 of 2: fine-tuning the encoder under a simpler head.")
    metrics = trainer.train(resume_from_checkpoint=True).metrics
    trainer.save_model(_internal_call=True)
    trainer.save_state()  # which marks the stage as ended
    trainer.accelerator.wait_for_everyone()
    if trainer.args.should_save:
        for checkpoint in list_checkpoints(folder):
            shutil.rmtree(checkpoint)
    # The optimizer's state is twice the size of the encoder.
    trainer.optimizer.state.clear()
    return {f"first_stage_{name}": metrics[name] for name in ("train_runtime", "train_loss")}
