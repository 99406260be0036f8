"""What a run says on standard error: one bar, and one line for each evaluation."""

import sys
from typing import Any

from tqdm.auto import tqdm
from transformers import (
    PrinterCallback,
    ProgressCallback,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from ..scoring.metrics import MEASURES
from ..view.tables import printable
from .arguments import ranking_score

LOG_FILE_SECONDS = 60  # between updates of the bar, where nobody watches it

_HIDDEN = ("loss", "runtime", "per_second", "preparation_time", "epoch", "tokens_seen", "_delta")


class Console(ProgressCallback):
    """Stands in for Trainer's two bars and its dictionaries of logs."""

    def __init__(self) -> None:
        super().__init__()
        self.bar: Any = None
        self.loss: float | None = None

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.loss = None
        self._open(args, state, "Training", state.max_steps, state.global_step)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        _log_before_evaluating(args, control)
        if self.bar is not None:
            self.bar.update()

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, logs: Any = None, **kwargs: Any
    ) -> None:
        if self.bar is not None and "loss" in logs:
            self.loss = logs["loss"]
            self.bar.set_postfix_str(f"loss {self.loss:.3g}", refresh=False)

    def on_epoch_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        _log_before_evaluating(args, control)
        if args.eval_strategy == "no" and control.should_save:
            self._say(state, [])

    def on_evaluate(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, metrics: Any = None, **kwargs: Any
    ) -> None:
        if self.bar is None or self.bar.unit != "step":
            self.on_predict(args, state, control)
            return
        shown = [_describe(name, value) for name, value in metrics.items() if not name.endswith(_HIDDEN)]
        chosen = ranking_score(args, metrics)
        if chosen is not None and state.best_metric is not None and chosen != state.best_metric:
            shown += ["(best so far)"] * ((chosen > state.best_metric) == bool(args.greater_is_better))
        self._say(state, ["dev", *shown])

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.close()

    def on_prediction_step(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        eval_dataloader: Any = None,
        **kwargs: Any,
    ) -> None:
        if self.bar is None and sys.stderr.isatty():
            self._open(args, state, "Tagging", len(eval_dataloader), unit="batch")
        if self.bar is not None and self.bar.unit != "step":
            self.bar.update()

    def on_predict(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, metrics: Any = None, **kwargs: Any
    ) -> None:
        if self.bar is not None and self.bar.unit != "step":
            self.close()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None

    def _open(
        self, args: TrainingArguments, state: TrainerState, name: str, total: int, done: int = 0, unit: str = "step"
    ) -> None:
        self.close()
        if state.is_world_process_zero:
            self.bar = progress_bar(desc=name, total=total, initial=done, disable=args.disable_tqdm)
            self.bar.unit = unit  # a disabled bar keeps none of its options

    def _say(self, state: TrainerState, scores: list[str]) -> None:
        if self.bar is not None:
            parts = [f"Epoch {round(state.epoch or 0, 2):g}/{state.num_train_epochs}", f"step {state.global_step}"]
            parts += [] if self.loss is None else [f"loss {self.loss:.3g}"]
            # `tqdm.write` walks over all bars, and fails if a push in the background adds one meanwhile.
            self.bar.clear()
            print(printable("  ".join([*parts, *scores])), file=sys.stderr)
            self.bar.refresh()


def progress_bar(**options: Any) -> tqdm:
    seconds = 0.1 if sys.stderr.isatty() else LOG_FILE_SECONDS
    return tqdm(mininterval=seconds, maxinterval=seconds * 10, dynamic_ncols=True, leave=False, **options)


def install_console(callbacks: list[TrainerCallback]) -> Console:
    """A notebook keeps transformers' own table."""
    console = Console()
    for index, callback in enumerate(callbacks):
        if type(callback) in (PrinterCallback, ProgressCallback):
            callbacks[index] = console
            break
    return console


def _log_before_evaluating(args: TrainingArguments, control: TrainerControl) -> None:
    """So that an evaluation's line has the latest loss."""
    control.should_log |= control.should_evaluate and args.logging_strategy != "no"


def _describe(key: str, value: Any) -> str:
    name = key.removeprefix("eval_")
    if name.endswith((*MEASURES, "held_out_score")):
        return f"{name.replace('f1', 'F1')} {100 * value:.2f}"
    return f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
