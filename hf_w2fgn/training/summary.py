"""What a run says at its end: the scores of the weights that it kept, and advice."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from ..scoring.thresholds import MIN_DEV_ENTITIES
from ..view.tables import printable
from ..view.terminal import MEASURE_HEADS, aligned, percents
from .averaging import averages
from .corpora.incomplete import HELD_OUT_TERMS, MIN_MENTIONS, is_mostly_listed, measured
from .evaluation import chosen_on_dev
from .record import Run

FEW_EXAMPLES = 30  # of a type, in the training data
STILL_IMPROVING = 0.002  # the last evaluation's F1 over the best before it


def summary_lines(trainer: Run, dev_file: str | None) -> Iterator[str]:
    """The end of a run: which weights were kept, their scores, advice, and what to do next."""
    state, scores, folder = trainer.state, trainer.record.scores, str(trainer.args.output_dir)
    epoch = round(state.epoch * trainer.record.step / max(state.global_step, 1), 2)
    best = "the best on held-out terms" if HELD_OUT_TERMS in scores else "the best on the dev data"
    is_end = averages(trainer.args, state) and trainer.record.step == state.max_steps
    kept = best if trainer.args.load_best_model_at_end and not is_end else "the last"
    if trainer.record.is_mean:
        yield "\nKept the mean of the weights over the second half of the run."
    else:
        yield f"\nKept the weights of epoch {epoch:g} of {round(state.epoch, 2):g}, {kept}."
    if HELD_OUT_TERMS in scores:
        yield from _held_out_lines(scores[HELD_OUT_TERMS])
    for split, result in measured(scores).items():
        low, high = result["f1_interval"]
        name = "Dev" if split == "validation" else "Test"
        yield f"\n{name} F1 is {100 * result['f1']:.2f} (95% interval {100 * low:.2f} to {100 * high:.2f})."
        if split == "validation" and (chosen := chosen_on_dev(trainer)):
            yield f"That data chose {chosen}, so it is not held out."
        yield from _score_table(result, "type", trainer.processing_class.entity_types)
        if "attributes" in result:
            yield f"\nAttributes, on the {result['correct']} entities that match"
            yield from _rows_table(result["attributes"].items(), "attribute")
        if "relations" in result:
            yield ""
            yield from _score_table(result["relations"], "relation", trainer.processing_class.relations or ())
    if advice := list(advice_lines(trainer)):
        yield "\nAdvice:"
        yield from (f"- {line}" for line in advice)
    yield f"\nThe model is in {printable(folder)}. Next:"
    gold = "ANNOTATED_FILE" if HELD_OUT_TERMS in scores else dev_file or "DEV_FILE"
    terms = ["--terms", "TERM_LIST"] * is_mostly_listed(trainer.train_windows.documents)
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


def advice_lines(trainer: Run) -> Iterator[str]:
    state, dev = trainer.state, trainer.record.scores.get("validation")
    history = [
        log["eval_f1"]
        for log in takewhile(lambda log: "train_runtime" not in log, state.log_history)
        if "eval_f1" in log
    ]
    if not trainer.record.is_mean and len(history) > 1 and history[-1] > max(history[:-1]) + STILL_IMPROVING:
        yield (
            f"Dev F1 was still rising at the end, from {100 * max(history[:-1]):.2f} to {100 * history[-1]:.2f}. "
            f"Train for longer, such as with --num_train_epochs {2 * state.num_train_epochs}."
        )
    elif dev and not dev["predicted"]:
        yield "The model finds no entities yet. Train for longer, or raise --head_learning_rate."
    processor, entities = trainer.processing_class, list(trainer.train_windows.entities())
    if rare := _rare(processor.entity_types, (entity.label for entity in entities)):
        yield (
            f"These types have fewer than {FEW_EXAMPLES} training examples: {rare}. Annotate more of them, "
            "or merge them with similar types."
        )
    taught = {
        "attributes": (name for entity in entities for name in entity.set_attributes),
        "relations": (relation.type for entity in entities for relation in entity.relations),
    }
    for head, examples in taught.items():
        if rare := _rare(getattr(processor, head) or (), examples):
            yield f"These {head} have fewer than {FEW_EXAMPLES} training examples: {rare}. Annotate more of them."
    attributes = (dev or {}).get("attributes", {})
    if failed := [printable(name) for name, row in attributes.items() if row["gold"] and not row["correct"]]:
        yield f"The model got no dev example of {' or '.join(failed)} right, so do not rely on that column."
    if dev and dev["gold"] < MIN_DEV_ENTITIES:
        yield (
            f"The dev data has only {dev['gold']} entities, so the dev F1 and the choice of epoch are partly luck, "
            f"and the model is not calibrated. Aim for at least {MIN_DEV_ENTITIES}."
        )


def _rare(names: Iterable[str], examples: Iterable[str]) -> str:
    counts = Counter(examples)
    rarest_first = sorted(names, key=counts.__getitem__)
    return ", ".join(f"{printable(name)} ({counts[name]})" for name in rarest_first if 0 < counts[name] < FEW_EXAMPLES)


def _score_table(scores: Mapping[str, Any], head: str, known: Iterable[str]) -> Iterator[str]:
    """A row for each of the model's types, whether or not the gold has it."""
    by_type = {name: scores["by_type"].get(name, {"gold": 0}) for name in sorted({*known, *scores["by_type"]})}
    return _rows_table([*by_type.items(), ("(all)", scores)], head)


def _rows_table(rows: Collection[tuple[str, Mapping[str, Any]]], head: str) -> Iterator[str]:
    cells = ([name, *(percents(row) if row["gold"] else "---"), row["gold"]] for name, row in rows)
    yield from aligned([head, *MEASURE_HEADS, "gold"], cells)
    if unscored := [printable(name) for name, row in rows if not row["gold"] and name != "(all)"]:
        yield f"That data has no example of {' or '.join(unscored)}, so it cannot show whether the model finds them."
