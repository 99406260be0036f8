"""transformers' Trainer, for corpora of texts and entities."""

import copy
import heapq
import logging
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn
from torch.utils.data import DataLoader, Sampler
from transformers import EarlyStoppingCallback, Trainer, TrainerState, TrainingArguments, set_seed
from transformers.trainer import TRAINER_STATE_NAME
from transformers.trainer_utils import EvalLoopOutput, TrainOutput

from ..core.device_memory import check_memory
from ..core.errors import InputError
from ..core.modeling_signatures import parameters_beyond
from ..core.modeling_w2fgn import W2FGNModel
from ..core.processing_w2fgn import W2FGNProcessor
from .adapters import add_lora, base_of, merged_model
from .arguments import W2FGNTrainingArguments, name_metric, suited_to
from .averaging import Averaging
from .checkpoints import FIRST_STAGE, clear_checkpoints, find_start, holding, is_complete, remove_replaced, saving
from .console import install_console
from .corpora.incomplete import has_held_out_terms, is_mostly_listed
from .data.collating import W2FGNCollator
from .data.windows import (
    TARGETS,
    LikeLengthSampler,
    TellEpoch,
    WindowDataset,
    evaluation_windows,
    taught_labels,
    training_windows,
)
from .distillation.teacher import Teacher
from .dropout import quick_encoder
from .evaluation import Evaluation
from .kept_weights import forgetting_weights
from .publishing import CardWriter, Publisher
from .record import RunRecord
from .stages import end_first_stage, first_stage_arguments, first_stage_model, frozen_encoder
from .stopping import DefaultLength, StopIfDiverged, default_epochs

logger = logging.getLogger(__name__)


def _with_room(model: W2FGNModel, train: WindowDataset | None) -> W2FGNModel:
    if train is not None:
        model.config.make_room_for(train.taught())
    return model


def _with_auxiliary_loss(compute_loss: Any, outputs: Any, labels: torch.Tensor, **options: Any) -> torch.Tensor:
    """A user's loss, and that of the attributes and relations, once even if the user's adds it too."""
    if (auxiliary := outputs.get("auxiliary_loss")) is None:
        return compute_loss(outputs, labels, **options)
    outputs["auxiliary_loss"] = torch.zeros_like(auxiliary)
    return compute_loss(outputs, labels, **options) + auxiliary


class W2FGNTrainer(Trainer):
    """Takes data sets as `load_corpus` gives them, and makes the windows, the labels and the metrics itself.

    `predict(...).predictions` is one list of entities for each document. A `compute_metrics` function gets those,
    with the gold entities as `label_ids`, and its metrics are added to precision, recall and F1.

    After training in two stages, `first_stage` is the trainer of the first, which can still evaluate and predict.
    """

    args: W2FGNTrainingArguments
    model: W2FGNModel  # or peft's wrapper, which passes on its attributes
    processing_class: W2FGNProcessor
    train_dataset: WindowDataset | None = None
    eval_dataset: Any
    hub_model_id: Any

    def __init__(
        self,
        model: Any = None,
        args: W2FGNTrainingArguments | None = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: W2FGNProcessor | None = None,
        *,
        compute_metrics: Callable[..., dict[str, float]] | None = None,
        teacher: Teacher | None = None,
        **kwargs: Any,
    ) -> None:
        if processing_class is None or not hasattr(processing_class, "make_windows"):
            raise InputError("W2FGNTrainer needs a W2FGNProcessor as its processing_class.")
        if kwargs.get("preprocess_logits_for_metrics") is not None:
            raise InputError("preprocess_logits_for_metrics is not supported: evaluation keeps entities, not logits.")
        args = suited_to(eval_dataset, W2FGNTrainingArguments() if args is None else args)
        if args.lora_rank is not None:
            if model is None:
                raise InputError("lora_rank needs a model. With model_init, add the adapters there.")
            set_seed(args.seed)
            model = add_lora(model, args.lora_rank)
        processor = copy.copy(processing_class)  # the caller's may go on to serve another model
        if data_collator is None or type(data_collator) is W2FGNCollator:
            data_collator = W2FGNCollator(processor)
        if kwargs.get("compute_loss_func") is not None:
            kwargs["compute_loss_func"] = partial(_with_auxiliary_loss, kwargs["compute_loss_func"])
        super().__init__(model, args, data_collator, None, eval_dataset, processor, **kwargs)
        self.model.check_head_trains()
        processor.adapt_to(self.model.config)
        self.train_dataset = None if train_dataset is None else training_windows(train_dataset, processor)
        config = _with_room(self.model, self.train_dataset).config
        for adapted in (processor, processing_class):
            adapted.adapt_to(config)
        self.eval_dataset = None if eval_dataset is None else evaluation_windows(eval_dataset, processor)
        args.metric_for_best_model = name_metric(args.metric_for_best_model, self.eval_dataset, processor)
        train, dev = self.train_dataset, self.dev_dataset
        if (
            args.metric_for_best_model == "held_out_score"
            and train
            and dev
            and not has_held_out_terms(dev.documents, train.terms)
        ):
            args.metric_for_best_model, args.load_best_model_at_end = None, False
        if args.average_weights is None and train and is_mostly_listed(train.documents):
            args.average_weights = False  # the later weights know a term list by heart
        self.extra_metrics = compute_metrics
        self.teacher = teacher  # in a distillation
        self.model_accepts_loss_kwargs = True
        self.first_stage: W2FGNTrainer | None = None
        self.two_stages = False
        self.has_own_optimizer = self.optimizer is not None

        self.evaluation = Evaluation(self, processor, processing_class)
        self.averaging = Averaging(self.dev_score)
        self.record = RunRecord(self)
        self.card = CardWriter(self)
        self.publisher = Publisher(self, self.card)
        # These follow Trainer's flow callback and precede the user's, which so see a state that is already right.
        self.callback_handler.callbacks[1:1] = [
            DefaultLength(),
            TellEpoch(),
            self.averaging,
            self.record,
            self.evaluation,
            self.publisher,
        ]
        if args.early_stopping_patience is not None and args.metric_for_best_model is not None:
            self.add_callback(EarlyStoppingCallback(args.early_stopping_patience))
        self.add_callback(StopIfDiverged())
        self.console = install_console(self.callback_handler.callbacks)

    @property
    def train_windows(self) -> WindowDataset:
        if self.train_dataset is None:
            raise InputError("There is nothing to train on. Pass a train_dataset.")
        return self.train_dataset

    @property
    def dev_datasets(self) -> list[WindowDataset]:
        dev = self.eval_dataset
        return list(dev.values()) if isinstance(dev, dict) else [] if dev is None else [dev]

    @property
    def dev_dataset(self) -> WindowDataset | None:
        """The dev data that tunes the decoding and goes on the card: of several sets, the first."""
        return next(iter(self.dev_datasets), None)

    @property
    def added_inputs(self) -> list[str]:
        """The columns that a subclass of the model takes."""
        return [added.name for added in parameters_beyond(type(base_of(self.model)).forward, W2FGNModel.forward)]

    @property
    def has_custom_step(self) -> bool:
        """Whether a subclass decides what the model is given in a training step."""
        names = ("training_step", "compute_loss")
        return any(getattr(type(self), name) is not getattr(W2FGNTrainer, name) for name in names)

    def call_model_init(self, trial: Any = None) -> W2FGNModel:
        return _with_room(cast(W2FGNModel, super().call_model_init(trial)), self.train_dataset)

    def train(self, resume_from_checkpoint: Any = None, trial: Any = None, *args: Any, **kwargs: Any) -> TrainOutput:
        """`resume_from_checkpoint=True` takes the newest complete checkpoint, or starts anew if there is none yet."""
        resume = self.args.resume_from_checkpoint if resume_from_checkpoint is None else resume_from_checkpoint
        windows = self.train_windows
        if self.model is None:  # a hyperparameter search frees it after each trial
            self.model = self.call_model_init(trial)
        self.publisher.wait()  # clearing the folder removes what a push is made from
        for dataset in (windows, *self.dev_datasets):
            dataset.carry(self.added_inputs)
        with holding(self.args) as folder:
            start = find_start(folder, resume, overwrite=self.args.overwrite_output_dir)
            checkpoint = None if start == folder / FIRST_STAGE else start  # of the last stage
            simpler = first_stage_model(self.model, self.args, resuming=start != checkpoint)
            self.two_stages = simpler is not None
            if self.two_stages and self.model_init is not None:
                raise InputError("model_init would undo the first stage. Pass a model, or set joint_training=True.")
            self._check_memory(windows, training=True)
            self._check_memory(self.dev_dataset, training=False)
            self.record.check(checkpoint)
            if self.eval_dataset is None:
                logger.warning("There is no dev data, so nothing is scored.")
            if trial is None:
                clear_checkpoints(self, folder, start, self.record.compare)
            if self.args.tune_decoding:
                self.evaluation.begin(windows)
            with nullcontext() if self.teacher is None else self.teacher.teaching(windows, self.args, self.accelerator):
                metrics = {} if simpler is None else self.run_first_stage(simpler, checkpoint)
                output = self.train_stage(checkpoint, trial, *args, **kwargs)
            self.evaluation.report_aim()
            if self.args.should_save:
                remove_replaced(Path(self._get_output_dir(trial)))
        return output._replace(metrics=output.metrics | metrics)

    def run_first_stage(self, model: W2FGNModel, second_checkpoint: Path | None) -> dict[str, float]:
        """Train the stage, resume it, or load it if it has ended. Returns the metrics of what was trained now."""
        folder = Path(str(self.args.output_dir), FIRST_STAGE)
        if second_checkpoint is not None and not is_complete(folder):
            return {}
        stage = self.first_stage = _stage_trainer(self, model)
        built_in = {type(callback) for callback in stage.callback_handler.callbacks}
        users_callbacks = [callback for callback in self.callback_handler.callbacks if type(callback) not in built_in]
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
            with forgetting_weights(users_callbacks, self.model, stage.model):
                checkpoint = find_start(folder, True, overwrite=True)
                stage.record.check(checkpoint)
                clear_checkpoints(stage, folder, checkpoint, stage.record.compare)
                output = stage.train_stage(checkpoint)
                end_first_stage(stage, folder)
            metrics = {f"first_stage_{name}": output.metrics[name] for name in ("train_runtime", "train_loss")}
        logger.info("Stage 2 of 2: training the head over the frozen encoder.")
        set_seed(self.args.seed)  # so that it does not matter whether the first stage ran or was loaded
        return metrics

    def train_stage(self, checkpoint: Path | None, *args: Any, **kwargs: Any) -> TrainOutput:
        """Trainer's own `train`, which runs once for each stage."""
        if checkpoint is not None:
            logger.info("Resuming from %s.", checkpoint)
        self.averaging.checkpoint = checkpoint
        try:
            with (
                self.record.running(checkpoint),
                self.evaluation.tuning(checkpoint),
                quick_encoder(self.model.encoder, self.args.device),
            ):
                return super().train(None if checkpoint is None else str(checkpoint), *args, **kwargs)
        finally:
            self.is_in_train = False
            self.console.close()

    def set_initial_training_values(self, args: TrainingArguments, dataloader: Any, *others: Any) -> Any:
        if args.num_train_epochs is None:
            args = copy.copy(args)
            steps = len(dataloader) / args.gradient_accumulation_steps
            args.num_train_epochs = default_epochs(steps, briefly=is_mostly_listed(self.train_windows.documents))
        epochs, steps_per_epoch, *rest, max_steps = super().set_initial_training_values(args, dataloader, *others)
        if self.record.resumed_step == max_steps:  # Trainer would take a step before it saw that the run is over
            epochs = max_steps // steps_per_epoch
        return epochs, steps_per_epoch, *rest, max_steps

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

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if self.teacher is None or TARGETS not in inputs:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        count = num_items_in_batch
        if count is None:
            count = self._get_num_items_in_batch([inputs], self.args.device)
        gold_inputs = {name: value for name, value in inputs.items() if name != TARGETS}
        gold_loss, outputs = super().compute_loss(model, gold_inputs, True, count)
        processes = self.args.world_size if self.args.average_tokens_across_devices else 1  # gradients are averaged
        loss = self.teacher.loss(gold_loss, outputs["logits"], inputs[TARGETS], count.clamp(min=1) / processes)
        return (loss, outputs) if return_outputs else loss

    def get_eval_dataloader(self, eval_dataset: Any = None) -> DataLoader[Any]:
        if isinstance(eval_dataset, str):
            eval_dataset = self.eval_dataset[eval_dataset]
        elif eval_dataset is None:
            eval_dataset = self.eval_dataset
        if eval_dataset is None:
            raise InputError("There is nothing to evaluate. Pass an eval_dataset.")
        return self.get_test_dataloader(evaluation_windows(eval_dataset, self.processing_class))

    def get_test_dataloader(self, test_dataset: Any) -> DataLoader[Any]:
        """Every window, the shortest first, whatever the arguments say of sampling and of the last batch."""
        windows = evaluation_windows(test_dataset, self.processing_class, need_gold=False)
        windows.carry(self.added_inputs)
        self._check_memory(windows, training=False)
        loader = DataLoader(
            windows,
            batch_size=self.args.eval_batch_size,
            sampler=windows.by_length(),
            collate_fn=self.data_collator,
            num_workers=self.args.dataloader_num_workers,
        )
        return self.accelerator.prepare(loader)

    def prediction_step(
        self, model: nn.Module, inputs: dict[str, Any], prediction_loss_only: bool, ignore_keys: list[str] | None = None
    ) -> tuple[torch.Tensor, None, None]:
        inputs = self._prepare_inputs(inputs)
        with torch.no_grad(), self.compute_loss_context_manager():
            outputs = model(**inputs)
        if self.evaluation.tagger is not None:
            self.evaluation.tagger.take(outputs, inputs["word_mask"].sum(1).tolist())
        return outputs["loss"].mean(), None, None

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> EvalLoopOutput:
        loop = partial(super().evaluation_loop, dataloader, description, False, ignore_keys, metric_key_prefix)
        return self.evaluation.run(dataloader.dataset, loop, metric_key_prefix)

    def dev_score(self) -> float:
        """What ranks weights by default, with no log and no callback's `on_evaluate`. It is 0 if nothing does."""
        if self.dev_dataset is None or self.args.eval_strategy == "no":
            return 0.0
        metrics = self.evaluation_loop(self.get_eval_dataloader(self.dev_dataset), "Evaluation").metrics or {}
        return metrics.get(f"eval_{name_metric('auto', self.dev_dataset, self.processing_class)}", 0.0)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False, *, push: bool = True) -> None:
        """Write a finished model with its card, or a checkpoint's model. It appears whole or not at all."""
        folder = Path(str(output_dir or self.args.output_dir))
        with saving(folder, self.args) as draft, nullcontext() if _internal_call else merged_model(self):
            super().save_model(str(draft), _internal_call=True)
            if self.args.should_save:
                self.record.save(draft, resumable=_internal_call)
                if _internal_call:
                    self.averaging.save(draft)
                else:
                    self.card.write(folder, draft)
        if push and self.args.push_to_hub and not _internal_call:
            self.push_to_hub("Model save")

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        """Write the card, given the arguments of Trainer's method. Later cards keep what is given here."""
        self.card.describe(*args, **kwargs)
        if self.args.should_save:
            with saving(folder := Path(str(self.args.output_dir)), self.args) as draft:
                self.card.write(folder, draft)

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """Push the weights, code, tokenizer, font and card. `kwargs` go to `create_model_card`."""
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        if not self.is_world_process_zero():
            return None
        if self.hub_model_id is None:
            if private is not None:  # init_hf_repo has no such argument in transformers 5.17
                self.args.hub_private_repo = private
            self.init_hf_repo(token=token)
        self.create_model_card(**kwargs)
        push = self.publisher.push(commit_message, token, revision)
        return push.result() if blocking else push

    # The four overrides of Trainer's private methods. A test checks that each is still there to override.

    def _inner_training_loop(self, batch_size: int | None = None, **kwargs: Any) -> TrainOutput:  # type: ignore[override]
        # Only here are a trial's model and folder known, and has the encoder the weights of a resumed checkpoint.
        if kwargs.get("trial") is not None and batch_size == self.args.train_batch_size:
            folder, resume = Path(self._get_output_dir(kwargs["trial"])), kwargs.get("resume_from_checkpoint")
            start = find_start(folder, resume, overwrite=self.args.overwrite_output_dir)
            clear_checkpoints(self, folder, start, self.record.compare)
        with frozen_encoder(self) if self.args.freeze_encoder or self.two_stages else nullcontext():
            output = super()._inner_training_loop(batch_size, **kwargs)
            if self.dev_dataset is not None and not self.record.scores:
                self.predict(self.dev_dataset, metric_key_prefix="eval")  # for the card, if a past run scored the best
        return output

    def _get_train_sampler(self, train_dataset: Any = None) -> Sampler[int] | None:
        dataset = self.train_windows if train_dataset is None else train_dataset
        if self.args.train_sampling_strategy != "group_by_length":
            return super()._get_train_sampler(dataset)
        return LikeLengthSampler(
            [len(window.row) for window in dataset.windows],
            batch_size=self._train_batch_size * self.args.gradient_accumulation_steps * self.args.world_size,
            seed=self.args.seed if self.args.data_seed is None else self.args.data_seed,
        )

    def _get_num_items_in_batch(self, batch_samples: list[Any], device: torch.device) -> Any:
        units = [{"labels": self.model.loss_units(taught_labels(batch))} for batch in batch_samples]
        return super()._get_num_items_in_batch(units, device)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        self.publisher.push_checkpoint(Path(checkpoint_folder))

    def _check_memory(self, dataset: Any, *, training: bool) -> None:
        if isinstance(dataset, WindowDataset):
            setting = f"per_device_{'train' if training else 'eval'}_batch_size"
            count = 1 if training and self.args.auto_find_batch_size else getattr(self.args, setting)
            rows = heapq.nlargest(count, (window.row for window in dataset.windows), key=len)
            check_memory(self.model, rows, setting=setting, half=self.args.bf16 or self.args.fp16, training=training)


def _stage_trainer(trainer: W2FGNTrainer, model: W2FGNModel) -> W2FGNTrainer:
    """A copy of the trainer that is set up again, so it keeps a subclass's methods and attributes."""
    stage = copy.copy(trainer)
    W2FGNTrainer.__init__(
        stage,
        model,
        first_stage_arguments(trainer.args),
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
