"""One whole training run, from files to a saved and scored model."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from transformers import set_seed

from ..core.errors import InputError, check_count
from ..core.loading import ARCHITECTURES, load_model, read_model_type
from ..core.processing_w2fgn import W2FGNProcessor
from ..corpus.dataset import load_corpus
from .arguments import W2FGNTrainingArguments
from .checkpoints import find_start
from .settings import DataArguments, ModelArguments, ProcessorArguments, given_fields
from .trainer import W2FGNTrainer

logger = logging.getLogger(__name__)


def run_training(
    model_args: ModelArguments,
    data_args: DataArguments,
    processor_args: ProcessorArguments,
    config_args: Any,
    args: W2FGNTrainingArguments,
) -> dict[str, float]:
    """Train, save the best model in `args.output_dir`, and return its metrics. The test file is scored once."""
    # The trainer checks this too, but only after the encoder has been downloaded and loaded.
    find_start(Path(str(args.output_dir)), args.resume_from_checkpoint, overwrite=args.overwrite_output_dir)
    train = load_corpus(str(data_args.train_file), data_args.format)
    dev, test = (
        None if path is None else load_corpus(path, data_args.format)
        for path in (data_args.validation_file, data_args.test_file)
    )
    if data_args.max_train_samples is not None:
        check_count("max_train_samples", data_args.max_train_samples)
        train = train.take(min(len(train), data_args.max_train_samples))
    if not any(train["entities"]):
        raise InputError(f"{data_args.train_file} has no entities, so there is nothing to learn. Check its labels.")

    set_seed(args.seed)
    name = str(model_args.model_name_or_path)
    if read_model_type(name) in ARCHITECTURES:
        processor = W2FGNProcessor.from_pretrained(name, trust_remote_code=False, **given_fields(processor_args))
        model = load_model(name, "float32", **given_fields(config_args))
    else:
        processor = W2FGNProcessor.from_encoder_pretrained(name, train, **given_fields(processor_args))
        model_class = ARCHITECTURES[model_args.architecture]
        model = model_class.from_encoder_pretrained(name, processor.entity_types, **given_fields(config_args))
    logger.info(
        "Entity types: %s. word_rule=%s, window_size=%d, window_overlap=%d.",
        *(", ".join(processor.entity_types), processor.word_rule, processor.window_size, processor.window_overlap),
    )

    with redirect_stdout(sys.stderr):  # Trainer prints its logs
        trainer = W2FGNTrainer(model, args, train_dataset=train, eval_dataset=dev, processing_class=processor)
        metrics = dict(trainer.train().metrics)
        trainer.save_model()
        if dev is not None:
            metrics |= trainer.evaluate()
        if test is not None:
            metrics |= trainer.predict(test).metrics or {}
        trainer.save_metrics("all", metrics, combined=False)
        if args.push_to_hub:
            trainer.push_to_hub()
    return metrics
