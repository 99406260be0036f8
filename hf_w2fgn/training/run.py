"""One whole training run, from files to a saved and scored model."""

import gc
import logging
import os
import sys
import warnings
from argparse import Namespace
from contextlib import redirect_stdout
from typing import Any

import torch
from transformers import set_seed

from ..core.documents import types_in
from ..core.errors import InputError
from ..core.modeling_w2fgn import W2FGNModel
from ..core.pipeline_w2fgn import W2FGNPipeline
from ..core.processing_w2fgn import W2FGNProcessor
from ..core.scheme_attributes import learn_attributes
from ..core.scheme_relations import learn_relations
from ..corpus.renaming import TypeChanges
from ..hub.authors_config import tokenized_settings
from ..runtime.models import ARCHITECTURES, load_model, read_model_type
from .arguments import W2FGNTrainingArguments
from .checkpoints import find_start, holding
from .corpora.loading import Corpus, load_splits
from .corpora.new_types import with_own_labels
from .data.windows import evaluation_windows
from .flags import GlyphArguments, ModelArguments, ProcessorArguments
from .settings import given_fields, warn_of_idle_flags
from .summary import summary_lines
from .trainer import W2FGNTrainer

logger = logging.getLogger(__name__)

# On a CPU, oneDNN and torch each keep the kernels of 1,024 shapes. Batches seldom repeat a shape, so that wastes
# gigabytes. Both read their limit when they first run.
KERNEL_CACHE_LIMITS = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64", "LRU_CACHE_CAPACITY": "64"}


def run_training(
    model_args: ModelArguments,
    data_args: Namespace,
    processor_args: ProcessorArguments,
    config_args: GlyphArguments,
    args: W2FGNTrainingArguments,
    *,
    summary: bool = True,
) -> dict[str, float]:
    """Train, save the best model in `args.output_dir`, and return its metrics. The test file is scored once."""
    for name, limit in KERNEL_CACHE_LIMITS.items():
        os.environ.setdefault(name, limit)
    with holding(args) as folder:
        # The trainer checks this too, but only after the encoder has been downloaded and loaded.
        find_start(folder, args.resume_from_checkpoint, overwrite=args.overwrite_output_dir)
        known = trained_types(str(model_args.model_name_or_path))
        train, dev, test = load_splits(data_args, args.seed if args.data_seed is None else args.data_seed, known)
        kept = TypeChanges(data_args).unchanged(known)
        set_seed(args.seed)
        settings = processor_settings(processor_args, [*train, *(dev or ()), *(test or ())])
        model, processor, train = build_model(model_args, settings, given_fields(config_args), train, kept, args.device)
        warn_of_idle_flags(model.config, args, given_fields(config_args))
        trainer = W2FGNTrainer(model, args, train_dataset=train, eval_dataset=dev, processing_class=processor)
        trainer.card.command = model_args.command
        metrics = train_and_save(trainer, test)
    if summary and args.process_index == 0:
        print(*summary_lines(trainer, data_args.validation_file), sep="\n", file=sys.stderr)
    return metrics


def train_and_save(trainer: W2FGNTrainer, test: Corpus | None) -> dict[str, float]:
    processor = trainer.processing_class
    logger.info(
        "Entity types: %s. word_rule=%s, window_size=%d, window_overlap=%d.",
        *(", ".join(processor.entity_types), processor.word_rule, processor.window_size, processor.window_overlap),
    )
    with redirect_stdout(sys.stderr):  # standard output is for the results alone
        metrics = dict(trainer.train().metrics)
        trainer.save_model(push=False)  # first, so that a failed test or push costs no model
        windows = None if test is None else evaluation_windows(test, processor, need_gold=False)
        for prefix, stage in (("first_stage_", trainer.first_stage), ("", trainer)):
            if stage is None:
                continue
            if stage.dev_dataset is not None and not stage.record.metrics:  # a first stage that a past run trained
                stage.predict(stage.dev_dataset, metric_key_prefix="eval")
            if windows is not None:
                stage.predict(windows)
            metrics |= {prefix + name: value for name, value in stage.record.metrics.items()}
        trainer.save_metrics("all", metrics, combined=False)
        if trainer.args.push_to_hub:
            trainer.push_to_hub()
        else:
            trainer.create_model_card()
    return metrics


def leave_process_group() -> None:
    """At a command's end. A process that exits while the group's threads still run may abort, and end the others."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        gc.collect()  # the trainer's wrapper of the model holds the group
        torch.distributed.destroy_process_group()


def processor_settings(flags: ProcessorArguments, corpus: Corpus) -> dict[str, Any]:
    settings = given_fields(flags)
    return (tokenized_settings(corpus) if settings.pop("as_tokenized", False) else {}) | settings


def check_model_settings(architecture: str, settings: dict[str, Any]) -> None:
    if foreign := sorted(settings.keys() - ARCHITECTURES[architecture].config_class.settings().keys()):
        raise InputError(
            f"--{foreign[0]} is not a setting of {architecture}. Remove it, or use the other architecture."
        )


def trained_types(name: str) -> set[str]:
    """A bare encoder has none."""
    if (model_type := read_model_type(name)) not in ARCHITECTURES:
        return set()
    return set(ARCHITECTURES[model_type].config_class.from_pretrained(name).entity_types or ())


def build_model(
    model_args: ModelArguments,
    processor_settings: dict[str, Any],
    settings: dict[str, Any],
    train: Corpus,
    kept: set[str],
    device: torch.device,
) -> tuple[W2FGNModel, W2FGNProcessor, Corpus]:
    """Load a trained model, or put a new head on an encoder. `train` comes back with any `kept` types it lacked."""
    name = str(model_args.model_name_or_path)
    model_type = read_model_type(name)
    architecture = model_type if model_type in ARCHITECTURES else model_args.architecture or "w2ner"
    if model_args.architecture not in (None, architecture):
        raise InputError(f"{name} is a trained {architecture} model. For --architecture, start from an encoder.")
    model_class = ARCHITECTURES[architecture]
    check_model_settings(architecture, settings)
    if model_type in ARCHITECTURES:
        processor = W2FGNProcessor.from_pretrained(name, trust_remote_code=False, **processor_settings)
        processor.suit_sentences(document.text for document in train)
        model = load_model(name, "float32", **settings)
        if absent := kept - types_in(train):
            unchanged = load_model(name, "float32") if settings else model  # other settings may spoil its labels
            theirs = W2FGNProcessor.from_pretrained(name, trust_remote_code=False)
            train = with_own_labels(train, absent, W2FGNPipeline(unchanged, theirs, device=device))
        known, types = set(processor.entity_types), types_in(train) | kept
        if types != known:
            changes = (", ".join(sorted(names)) or "none" for names in (types & known, types - known, known - types))
            logger.warning("The model's entity types change. Kept: %s. New: %s. Dropped: %s.", *changes)
            processor.entity_types = sorted(types)
            with warnings.catch_warnings(action="ignore"):  # of the dropped types, which were just named
                model = model.with_entity_types(processor.entity_types)
    else:
        processor = W2FGNProcessor.from_encoder_pretrained(name, train, **processor_settings)
        model = model_class.from_encoder_pretrained(name, processor.entity_types, **settings)
    entities = [entity for document in train for entity in document.without_cues().entities]
    if model_args.attributes is not None:  # with no name, a trained model loses its attributes
        model.set_attributes(learn_attributes(model_args.attributes, entities))
    if model_args.relations is not None:
        model.set_relations(learn_relations(entities) if model_args.relations else None)
        if model_args.relations and not model.config.relations:
            raise InputError(
                "The training data has no relations. Remove --relations, or check it with `w2fgn inspect`."
            )
    if "font" in processor_settings and not model.config.use_glyphs:
        raise InputError("--font has no effect on a model without glyphs. Add --use_glyphs, or remove it.")
    return model, processor, train
