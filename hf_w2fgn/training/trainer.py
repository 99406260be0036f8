"""transformers' Trainer, for corpora of texts and entities."""

import copy
import json
import logging
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Sampler
from transformers import EvalPrediction, IntervalStrategy, Trainer
from transformers.trainer_utils import EvalLoopOutput, TrainOutput
from transformers.utils import PROCESSOR_NAME

from ..core.errors import InputError
from ..core.processing_w2fgn import W2FGNProcessor
from .arguments import W2FGNTrainingArguments
from .checkpoints import REPLACED, clear_checkpoints, find_start, staged
from .codes import pack_entities, unpack_entities
from .coverage import report_coverage
from .data import LikeLengthSampler, WindowCollator, WindowDataset
from .metrics import score_entities

logger = logging.getLogger(__name__)


class W2FGNTrainer(Trainer):
    """Takes data sets as `load_corpus` gives them, and makes the windows, the labels and the metrics itself.

    `predict(...).predictions` is one list of entities for each document. A `compute_metrics` function gets those,
    with the gold entities as `label_ids`, and its metrics are added to precision, recall and F1.
    """

    args: W2FGNTrainingArguments
    model: Any
    processing_class: W2FGNProcessor
    train_dataset: Any
    eval_dataset: Any

    def __init__(
        self,
        model: Any = None,
        args: W2FGNTrainingArguments | None = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: W2FGNProcessor | None = None,
        *,
        compute_metrics: Any = None,
        **kwargs: Any,
    ) -> None:
        if processing_class is None or not hasattr(processing_class, "make_documents"):
            raise InputError("W2FGNTrainer needs a W2FGNProcessor as its processing_class.")
        args = W2FGNTrainingArguments() if args is None else args
        if not isinstance(args, W2FGNTrainingArguments):
            raise InputError("W2FGNTrainer needs W2FGNTrainingArguments, which add the head's learning rate.")
        if eval_dataset is None:
            args = copy.copy(args)
            args.eval_strategy, args.load_best_model_at_end = IntervalStrategy.NO, False
        self.processing_class = processing_class
        self.extra_metrics = compute_metrics
        super().__init__(
            model,
            args,
            data_collator or WindowCollator(processing_class),
            None if train_dataset is None else self._training_windows(train_dataset),
            None if eval_dataset is None else self._evaluation_windows(eval_dataset),
            processing_class,
            **kwargs,
        )
        processing_class.check_model(self.model.config)
        self.model_accepts_loss_kwargs = True

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> TrainOutput:
        """`resume_from_checkpoint=True` takes the newest complete checkpoint, or starts anew if there is none yet."""
        resume = self.args.resume_from_checkpoint if resume_from_checkpoint is None else resume_from_checkpoint
        folder = Path(str(self.args.output_dir))
        start = find_start(folder, resume, overwrite=self.args.overwrite_output_dir)
        if start is not None:
            self._check_same_processor(start)
            logger.info("Resuming from %s.", start)
        if self.eval_dataset is None:
            logger.warning("There is no dev data, so nothing is scored and the last weights are kept.")
        self.accelerator.wait_for_everyone()
        if self.args.should_save:
            clear_checkpoints(folder, start)
        output = super().train(None if start is None else str(start), *args, **kwargs)
        if self.args.should_save:
            shutil.rmtree(folder / REPLACED, ignore_errors=True)
        return output

    def create_optimizer(self, model: Any = None) -> Any:
        if self.optimizer is None:
            model = self.model if model is None else model
            if self.args.freeze_encoder:
                self.model.encoder.requires_grad_(False)
            in_encoder = set(map(id, self.model.encoder.parameters()))
            decayed = set(self.get_decay_parameter_names(model))
            groups: dict[tuple[float, float], list[nn.Parameter]] = {}
            for name, parameter in model.named_parameters():
                if parameter.requires_grad:
                    rate = self.args.learning_rate if id(parameter) in in_encoder else self.args.head_learning_rate
                    groups.setdefault((rate, self.args.weight_decay * (name in decayed)), []).append(parameter)
            optimizer, options = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(self.args, model)
            self.optimizer = optimizer(
                [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()],
                **options,
            )
        return self.optimizer

    def get_eval_dataloader(self, eval_dataset: Any = None) -> DataLoader[Any]:
        if isinstance(eval_dataset, str):
            eval_dataset = self.eval_dataset[eval_dataset]
        elif eval_dataset is None:
            eval_dataset = self.eval_dataset
        if eval_dataset is None:
            raise InputError("There is nothing to evaluate. Pass an eval_dataset.")
        return self.get_test_dataloader(self._evaluation_windows(eval_dataset))

    def get_test_dataloader(self, test_dataset: Any) -> DataLoader[Any]:
        """Every window, in the data set's order, whatever the arguments say of sampling and of the last batch."""
        loader = DataLoader(
            self._evaluation_windows(test_dataset, need_gold=False),
            batch_size=self.args.eval_batch_size,
            collate_fn=self.data_collator,
            num_workers=self.args.dataloader_num_workers,
        )
        return self.accelerator.prepare(loader)

    def prediction_step(
        self, model: nn.Module, inputs: dict[str, Any], prediction_loss_only: bool, ignore_keys: list[str] | None = None
    ) -> tuple[torch.Tensor, torch.Tensor, None]:
        """Decode at once: a corpus's grids would not fit in memory, nor can Trainer pad them."""
        inputs = self._prepare_inputs(inputs)
        with torch.no_grad(), self.compute_loss_context_manager():
            outputs = model(**inputs)
        found = self.processing_class.decode_batch(outputs, inputs)
        codes = pack_entities(found, self.processing_class.entity_types)
        return outputs["loss"].mean(), codes.to(self.args.device), None

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> EvalLoopOutput:
        output = super().evaluation_loop(dataloader, description, False, ignore_keys, metric_key_prefix)
        dataset: WindowDataset = dataloader.dataset
        batches = [output.predictions] if isinstance(output.predictions, np.ndarray) else output.predictions or []
        types = self.processing_class.entity_types
        predictions: Any = dataset.merge(unpack_entities(row, types) for batch in batches for row in batch)
        if not dataset.annotated:
            return output._replace(predictions=predictions, metrics={})
        gold: Any = dataset.gold
        scores = score_entities(predictions, gold)
        metrics = {name: scores[name] for name in ("precision", "recall", "f1")}
        if self.extra_metrics is not None:
            metrics |= self.extra_metrics(EvalPrediction(predictions, gold))
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in metrics.items()}
        return output._replace(predictions=predictions, label_ids=gold, metrics={**(output.metrics or {}), **metrics})

    def _get_train_sampler(self, train_dataset: Any = None) -> Sampler[int] | None:
        dataset = self.train_dataset if train_dataset is None else train_dataset
        if self.args.train_sampling_strategy != "group_by_length":
            return super()._get_train_sampler(dataset)
        return LikeLengthSampler(
            [len(window.pieces) for window in dataset.windows],
            batch_size=self.args.train_batch_size * self.args.gradient_accumulation_steps * self.args.world_size,
            seed=self.args.seed if self.args.data_seed is None else self.args.data_seed,
        )

    def _get_num_items_in_batch(self, batch_samples: list[Any], device: torch.device) -> Any:
        units = [{"labels": self.model.loss_units(batch["labels"])} for batch in batch_samples]
        return super()._get_num_items_in_batch(units, device)

    def _save(self, output_dir: str | None = None, state_dict: dict[str, Any] | None = None) -> None:
        with staged(Path(str(output_dir or self.args.output_dir))) as folder:
            super()._save(str(folder), state_dict)

    def _training_windows(self, corpus: Any) -> WindowDataset:
        dataset = WindowDataset(corpus, self.processing_class)
        types = {entity["entity_group"] for entities in dataset.gold for entity in entities}
        if not types:
            raise InputError("The training data has no entities, so there is nothing to learn. Check its labels.")
        if not dataset.annotated:
            raise InputError('A training row has no "entities". Give [] for a text that has none.')
        if new := sorted(types - set(self.processing_class.entity_types)):
            raise InputError(f"The training data has entity types that the model lacks: {new}. Start from an encoder.")
        report_coverage(dataset, self.processing_class, "training")
        if not any(window.entities for window in dataset.windows):
            raise InputError("None of the training entities can be learned, for the reasons above.")
        return dataset

    def _evaluation_windows(self, corpus: Any, *, need_gold: bool = True) -> Any:
        if isinstance(corpus, dict):
            return {name: self._evaluation_windows(split) for name, split in corpus.items()}
        if isinstance(corpus, WindowDataset):
            return corpus
        dataset = WindowDataset(corpus, self.processing_class)
        if need_gold and not (dataset.annotated and any(dataset.gold)):
            raise InputError('The dev data has no entities, or a row has no "entities", so it cannot be scored.')
        dataset.windows.sort(key=lambda window: len(window.pieces))
        report_coverage(dataset, self.processing_class, "evaluation")
        return dataset

    def _check_same_processor(self, checkpoint: Path) -> None:
        saved = json.loads((checkpoint / PROCESSOR_NAME).read_bytes())
        for name, value in self.processing_class.to_dict().items():
            if name not in ("auto_map", "processor_class", "format_version") and saved.get(name, value) != value:
                raise InputError(
                    f"{checkpoint} was trained with {name}={saved[name]}, and this run has {value}. "
                    "Resume with the same data and settings, or start a new run."
                )
