"""transformers' Trainer, for corpora of texts and entities."""

import copy
import heapq
import logging
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Sampler
from transformers import EarlyStoppingCallback, EvalPrediction, IntervalStrategy, set_seed
from transformers.trainer_utils import EvalLoopOutput, TrainOutput

from ..core.errors import InputError
from ..core.memory import check_memory
from ..core.processing_w2fgn import W2FGNProcessor
from ..scoring.metrics import MEASURES, score_entities
from ..scoring.significance import f1_interval
from .adapters import add_lora, check_head_trains
from .arguments import W2FGNTrainingArguments
from .checkpoints import FIRST_STAGE, REPLACED, check_same_settings, clear_checkpoints, find_start, is_complete
from .codes import pack_entities, unpack_entities
from .data import LikeLengthSampler, WindowCollator, WindowDataset
from .divergence import StopIfDiverged
from .first_stage import finish_first_stage, first_stage_arguments
from .frozen import frozen_encoder
from .splits import evaluation_windows, training_windows
from .tuning import TuningTrainer, corpus_decoding

logger = logging.getLogger(__name__)


class W2FGNTrainer(TuningTrainer):
    """Takes data sets as `load_corpus` gives them, and makes the windows, the labels and the metrics itself.

    `predict(...).predictions` is one list of entities for each document. A `compute_metrics` function gets those,
    with the gold entities as `label_ids`, and its metrics are added to precision, recall and F1.

    After training in two stages, `first_stage` is the trainer of the first, which can still evaluate and predict.
    """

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
        if args.lora_rank is not None:
            if model is None:
                raise InputError("lora_rank needs a model. With model_init, add the adapters there.")
            set_seed(args.seed)
            model = add_lora(model, args.lora_rank)
        check_head_trains(model)
        processor = copy.copy(processing_class)  # the caller's may go on to serve another model
        collator = data_collator or WindowCollator(processor)
        super().__init__(model, args, collator, None, eval_dataset, processor, **kwargs)
        self._processors = processor, processing_class
        for adapted in self._processors:
            adapted.adapt_to(self.model.config)
        self.train_dataset = None if train_dataset is None else training_windows(train_dataset, processor)
        self.eval_dataset = None if eval_dataset is None else evaluation_windows(eval_dataset, processor)
        if args.early_stopping_patience is not None:
            if eval_dataset is None:
                raise InputError("early_stopping_patience needs dev data.")
            self.add_callback(EarlyStoppingCallback(args.early_stopping_patience))
        self.add_callback(StopIfDiverged())
        self.extra_metrics = compute_metrics
        self.model_accepts_loss_kwargs = True
        self.first_stage: W2FGNTrainer | None = None
        self._freezing = False

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> TrainOutput:
        """`resume_from_checkpoint=True` takes the newest complete checkpoint, or starts anew if there is none yet."""
        resume = self.args.resume_from_checkpoint if resume_from_checkpoint is None else resume_from_checkpoint
        folder = Path(str(self.args.output_dir))
        start = find_start(folder, resume, overwrite=self.args.overwrite_output_dir)
        checkpoint = None if start == folder / FIRST_STAGE else start  # of the last stage
        self._check_memory(self.train_dataset, training=True)
        self._check_memory(self.eval_dataset, training=False)
        simpler = self._first_stage_model(resuming=start != checkpoint)
        if checkpoint is not None:
            check_same_settings(checkpoint, self.model.config, self.processing_class)
            logger.info("Resuming from %s.", checkpoint)
        if self.eval_dataset is None:
            logger.warning("There is no dev data, so nothing is scored and the last weights are kept.")
        self.accelerator.wait_for_everyone()
        if self.args.should_save:
            clear_checkpoints(folder, start)
        self.accelerator.wait_for_everyone()

        if self.args.tune_decoding and self.train_dataset is not None:
            self._set_decoding(corpus_decoding(self.train_dataset))
        metrics = {}
        if simpler is not None and (checkpoint is None or is_complete(folder / FIRST_STAGE)):
            self.first_stage = self._first_stage_trainer(simpler)
            metrics = finish_first_stage(self.first_stage)
            logger.info("Stage 2 of 2: training the head over the frozen encoder.")
            set_seed(self.args.seed)  # so that it does not matter whether the first stage ran or was loaded
        self._freezing = self.args.freeze_encoder or simpler is not None
        self._scores.clear()
        self._tuning = self.args.tune_decoding
        self.stopwatch.start(checkpoint or (None if simpler is None else folder / FIRST_STAGE))
        try:
            output = super().train(None if checkpoint is None else str(checkpoint), *args, **kwargs)
        finally:
            self._tuning = False
            self.stopwatch.stop()
        if self.args.should_save:
            shutil.rmtree(folder / REPLACED, ignore_errors=True)
        return output._replace(metrics=output.metrics | metrics)

    def create_optimizer(self, model: Any = None) -> Any:
        if self.optimizer is None:
            model = self.model if model is None else model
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
        return self.get_test_dataloader(evaluation_windows(eval_dataset, self.processing_class))

    def get_test_dataloader(self, test_dataset: Any) -> DataLoader[Any]:
        """Every window, in the data set's order, whatever the arguments say of sampling and of the last batch."""
        windows = evaluation_windows(test_dataset, self.processing_class, need_gold=False)
        self._check_memory(windows, training=False)
        loader = DataLoader(
            windows,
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
        found = self.processing_class.decode_batch(outputs, inputs, self.processing_class.allow_gaps)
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
        found = [unpack_entities(row, types) for batch in batches for row in batch]
        self._tune(dataset, found)
        predictions: Any = dataset.merge(found, self.processing_class.decoding())
        if not dataset.annotated:
            return output._replace(predictions=predictions, metrics={})
        gold: Any = dataset.gold
        scores = score_entities(predictions, gold)
        if dataset is self.eval_dataset or metric_key_prefix == "test":
            self._current_scores()["validation" if dataset is self.eval_dataset else "test"] = scores
            scores["f1_interval"] = f1_interval(predictions, gold)
        metrics = {name: scores[name] for name in MEASURES}
        if self.extra_metrics is not None:
            metrics |= self.extra_metrics(EvalPrediction(predictions, gold))
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in metrics.items()}
        return output._replace(predictions=predictions, label_ids=gold, metrics={**(output.metrics or {}), **metrics})

    def _get_train_sampler(self, train_dataset: Any = None) -> Sampler[int] | None:
        dataset = self.train_dataset if train_dataset is None else train_dataset
        if self.args.train_sampling_strategy != "group_by_length":
            return super()._get_train_sampler(dataset)
        return LikeLengthSampler(
            [len(window.row) for window in dataset.windows],
            batch_size=self.args.train_batch_size * self.args.gradient_accumulation_steps * self.args.world_size,
            seed=self.args.seed if self.args.data_seed is None else self.args.data_seed,
        )

    def _get_num_items_in_batch(self, batch_samples: list[Any], device: torch.device) -> Any:
        units = [{"labels": self.model.loss_units(batch["labels"])} for batch in batch_samples]
        return super()._get_num_items_in_batch(units, device)

    def _inner_training_loop(self, batch_size: int | None = None, **kwargs: Any) -> TrainOutput:  # type: ignore[override]
        # Only here does the encoder have its final weights, those of the checkpoint if the run resumes.
        with frozen_encoder(self) if self._freezing else nullcontext():
            output = super()._inner_training_loop(batch_size, **kwargs)
            if isinstance(self.eval_dataset, WindowDataset) and not self._current_scores():
                self.predict(self.eval_dataset, metric_key_prefix="eval")  # for the card, if a past run scored the best
        return output

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        try:
            super()._load_optimizer_and_scheduler(checkpoint)
        except ValueError as error:
            raise InputError(
                f"{checkpoint} trained other weights than this run would. Resume with the same freeze_encoder, "
                f"joint_training and weight_decay, or start a new run. ({error})"
            ) from error

    def _check_memory(self, dataset: Any, *, training: bool) -> None:
        if isinstance(dataset, WindowDataset):
            setting = f"per_device_{'train' if training else 'eval'}_batch_size"
            count = 1 if training and self.args.auto_find_batch_size else getattr(self.args, setting)
            rows = heapq.nlargest(count, (window.row for window in dataset.windows), key=len)
            check_memory(self.model, rows, setting=setting, half=self.args.bf16 or self.args.fp16, training=training)

    def _first_stage_model(self, *, resuming: bool) -> Any:
        """The model of the first stage, or None if there is one stage."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.args.seed)
            simpler = None if self.args.joint_training or self.args.freeze_encoder else self.model.first_stage()
        if simpler is None and resuming:
            raise InputError(
                f"{self.args.output_dir} holds the first of two stages, and this run has one. Resume with the same "
                "settings, or start a new run."
            )
        if simpler is not None and self.model_init is not None:
            raise InputError("model_init would undo the first stage. Pass a model, or set joint_training=True.")
        return simpler

    def _first_stage_trainer(self, model: Any) -> "W2FGNTrainer":
        trainer = W2FGNTrainer(
            model,
            first_stage_arguments(self.args),
            None if type(self.data_collator) is WindowCollator else self.data_collator,
            self.train_dataset,
            self.eval_dataset,
            copy.copy(self.processing_class),
            compute_metrics=self.extra_metrics,
            optimizer_cls_and_kwargs=self.optimizer_cls_and_kwargs,
        )
        own = {type(callback) for callback in trainer.callback_handler.callbacks}
        for callback in self.callback_handler.callbacks:
            if type(callback) not in own:
                trainer.add_callback(callback)
        return trainer
