"""What a run says on standard error: one bar, one line for each evaluation, and a summary with advice."""

import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from tqdm.auto import tqdm
from transformers import PrinterCallback, ProgressCallback, TrainerControl, TrainerState

from ..scoring.metrics import MEASURES
from ..scoring.thresholds import MIN_DEV_ENTITIES
from ..view.tables import printable
from ..view.terminal import MEASURE_HEADS, aligned, percents
from .corpora.incomplete import HELD_OUT_TERMS, MIN_MENTIONS, is_mostly_listed, measured

FEW_EXAMPLES = 30  # of a type, in the training data
STILL_IMPROVING = 0.002  # the last evaluation's F1 over the best before it
LOG_FILE_SECONDS = 60  # between updates of the bar, where nobody watches it

_HIDDEN = ("loss", "runtime", "per_second", "preparation_time", "epoch", "tokens_seen", "_delta")


class Console(ProgressCallback):
    """Stands in for Trainer's two bars and its dictionaries of logs."""

    def __init__(self) -> None:
        super().__init__()
        self.bar: Any = None
        self.loss: float | None = None

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self.loss = None
        self._open(args, state, "Training", state.max_steps, state.global_step)

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        _log_before_evaluating(args, control)
        if self.bar is not None:
            self.bar.update()

    def on_log(self, args: Any, state: TrainerState, control: Any, logs: Any = None, **kwargs: Any) -> None:
        if self.bar is not None and "loss" in logs:
            self.loss = logs["loss"]
            self.bar.set_postfix_str(f"loss {self.loss:.3g}", refresh=False)

    def on_epoch_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        _log_before_evaluating(args, control)
        if args.eval_strategy == "no" and control.should_save:
            self._say(state, [])

    def on_evaluate(self, args: Any, state: TrainerState, control: Any, metrics: Any = None, **kwargs: Any) -> None:
        if self.bar is None or self.bar.unit != "step":
            self.on_predict(args, state, control)
            return
        shown = [_describe(*item) for item in metrics.items() if not item[0].endswith(_HIDDEN)]
        chosen = metrics.get(f"eval_{str(args.metric_for_best_model).removeprefix('eval_')}")
        if chosen is not None and state.best_metric is not None and chosen != state.best_metric:
            shown += ["(best so far)"] * ((chosen > state.best_metric) == bool(args.greater_is_better))
        self._say(state, ["dev", *shown])

    def on_train_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self.close()

    def on_prediction_step(
        self, args: Any, state: Any, control: Any, eval_dataloader: Any = None, **kwargs: Any
    ) -> None:
        if self.bar is None and sys.stderr.isatty():
            self._open(args, state, "Tagging", len(eval_dataloader), unit="batch")
        if self.bar is not None and self.bar.unit != "step":
            self.bar.update()

    def on_predict(self, args: Any, state: TrainerState, control: Any, metrics: Any = None, **kwargs: Any) -> None:
        if self.bar is not None and self.bar.unit != "step":
            self.close()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None

    def _open(self, args: Any, state: TrainerState, name: str, total: int, done: int = 0, unit: str = "step") -> None:
        self.close()
        if state.is_world_process_zero:
            self.bar = progress_bar(desc=name, total=total, initial=done, disable=args.disable_tqdm)
            self.bar.unit = unit  # a disabled bar keeps none of its options

    def _say(self, state: TrainerState, scores: list[str]) -> None:
        if self.bar is not None:
            parts = [f"Epoch {round(state.epoch or 0, 2):g}/{state.num_train_epochs}", f"step {state.global_step}"]
            parts += [] if self.loss is None else [f"loss {self.loss:.3g}"]
            tqdm.write(printable("  ".join([*parts, *scores])), file=sys.stderr)


def progress_bar(**options: Any) -> tqdm:
    seconds = 0.1 if sys.stderr.isatty() else LOG_FILE_SECONDS
    return tqdm(mininterval=seconds, maxinterval=seconds * 10, dynamic_ncols=True, leave=False, **options)


def install_console(trainer: Any) -> Console:
    """A notebook keeps transformers' own table."""
    console, callbacks = Console(), trainer.callback_handler.callbacks
    for index, callback in enumerate(callbacks):
        if type(callback) in (PrinterCallback, ProgressCallback):
            callbacks[index] = console
            break
    return console


def _log_before_evaluating(args: Any, control: TrainerControl) -> None:
    """So that an evaluation's line has the latest loss."""
    control.should_log |= control.should_evaluate and args.logging_strategy != "no"


def _describe(key: str, value: Any) -> str:
    name = key.removeprefix("eval_")
    if name.endswith((*MEASURES, "held_out_score")):
        return f"{name.replace('f1', 'F1')} {100 * value:.2f}"
    return f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"


def summary_lines(trainer: Any, dev_file: str | None) -> Iterator[str]:
    """The end of a run: which weights were kept, their scores, advice, and what to do next."""
    state, scores, folder = trainer.state, trainer.record.scores, str(trainer.args.output_dir)
    epoch = round(state.epoch * trainer.record.step / max(state.global_step, 1), 2)
    best = "the best on held-out terms" if HELD_OUT_TERMS in scores else "the best on the dev data"
    kept = best if trainer.args.load_best_model_at_end else "the last"
    yield f"\nKept the weights of epoch {epoch:g} of {round(state.epoch, 2):g}, {kept}."
    if HELD_OUT_TERMS in scores:
        yield from _held_out_lines(scores[HELD_OUT_TERMS])
    for split, result in measured(scores).items():
        low, high = result["f1_interval"]
        name = "Dev" if split == "validation" else "Test"
        yield f"\n{name} F1 is {100 * result['f1']:.2f} (95% interval {100 * low:.2f} to {100 * high:.2f})."
        yield from _score_table(result, "type", trainer.processing_class.entity_types)
        if "relations" in result:
            yield ""
            yield from _score_table(result["relations"], "relation", trainer.processing_class.relations)
    if advice := list(advice_lines(trainer)):
        yield "\nAdvice:"
        yield from (f"- {line}" for line in advice)
    yield f"\nThe model is in {printable(folder)}. Next:"
    gold = "ANNOTATED_FILE" if HELD_OUT_TERMS in scores else dev_file or "DEV_FILE"
    terms = ["--terms", "TERM_LIST"] * is_mostly_listed(trainer.train_dataset.documents)
    for command in (["evaluate", folder, gold, "--errors", "errors.csv"], ["serve", folder, *terms]):
        yield f"  w2fgn {printable(shlex.join(command))}"


def _held_out_lines(scores: Mapping[str, Any]) -> Iterator[str]:
    yield "\nAccuracy was not measured, because the labels come from a term list and miss entities."
    if scores["listed"] < MIN_MENTIONS:
        yield "The dev documents have too few terms that training never saw, so they chose no epoch and no threshold."
    else:
        yield (
            f"The dev documents have {scores['listed']} mentions of terms that training never saw, and the model finds "
            f"{scores['recall']:.0%} of them."
        )
    yield f"It marks {scores['unlisted']} mentions there that the list lacks, which may be right or wrong."
    yield "To measure accuracy, have a person annotate about 50 documents fully."


def advice_lines(trainer: Any) -> Iterator[str]:
    state, dev = trainer.state, trainer.record.scores.get("validation")
    history = [
        log["eval_f1"]
        for log in takewhile(lambda log: "train_runtime" not in log, state.log_history)
        if "eval_f1" in log
    ]
    if len(history) > 1 and history[-1] > max(history[:-1]) + STILL_IMPROVING:
        yield (
            f"Dev F1 was still rising at the end, from {100 * max(history[:-1]):.2f} to {100 * history[-1]:.2f}. "
            f"Train for longer, such as with --num_train_epochs {2 * state.num_train_epochs}."
        )
    elif dev and not dev["predicted"]:
        yield "The model finds no entities yet. Train for longer, or raise --head_learning_rate."
    counts = Counter(entity.label for entity in trainer.train_dataset.entities())
    types = sorted(trainer.processing_class.entity_types, key=counts.__getitem__)
    if rare := [f"{printable(name)} ({counts[name]})" for name in types if 0 < counts[name] < FEW_EXAMPLES]:
        yield (
            f"These types have fewer than {FEW_EXAMPLES} training examples: {', '.join(rare)}. Annotate more of them, "
            "or merge them with similar types."
        )
    if dev and dev["gold"] < MIN_DEV_ENTITIES:
        yield (
            f"The dev data has only {dev['gold']} entities, so the dev F1 and the choice of epoch are partly luck, "
            f"and the model is not calibrated. Aim for at least {MIN_DEV_ENTITIES}."
        )


def _score_table(scores: Mapping[str, Any], head: str, known: Iterable[str]) -> Iterator[str]:
    """A row for each of the model's types, whether or not the gold has it."""
    by_type = {name: scores["by_type"].get(name, {"gold": 0}) for name in sorted({*known, *scores["by_type"]})}
    rows = [*by_type.items(), ("(all)", scores)]
    cells = ([name, *(percents(row) if row["gold"] else "---"), row["gold"]] for name, row in rows)
    yield from aligned([head, *MEASURE_HEADS, "gold"], cells)
    if unscored := [printable(name) for name, row in by_type.items() if not row["gold"]]:
        yield f"That data has no example of {' or '.join(unscored)}, so it cannot show whether the model finds them."
