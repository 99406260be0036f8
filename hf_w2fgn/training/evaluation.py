"""Tagging and scoring a data set with the model in training, and keeping the decoding that the dev data chose."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object
from transformers import EvalPrediction, TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_utils import EvalLoopOutput
from transformers.utils import PROCESSOR_NAME

from ..core.decoding_candidates import Found
from ..core.decoding_options import MIN_FLOOR, MIN_SPAN_SCORE, STORED, Decoding, Search, read_aim
from ..core.documents import Document
from ..core.entities import Entity
from ..core.errors import InputError
from ..core.processing_learning import allowing_both, learn_decoding
from ..core.processing_w2fgn import W2FGNProcessor
from ..core.tagger import Tagger
from ..core.text_batches import Row
from ..core.versions import upgrade_settings
from ..scoring.attributes import end_to_end_f1, score_attributes
from ..scoring.matching import judge_documents
from ..scoring.metrics import MEASURES, score_exact
from ..scoring.relations import score_relations
from ..scoring.significance import f1_interval
from ..scoring.thresholds import MIN_DEV_ENTITIES, tune_decoding
from .checkpoints import read_json
from .corpora.incomplete import (
    HELD_OUT_TERMS,
    PROBABILITIES,
    is_complete,
    is_listed,
    score_held_out,
    tune_on_held_out,
)
from .data.windows import WindowDataset
from .record import Run

logger = logging.getLogger(__name__)


def can_tune(decoding: Decoding, gold: Sequence[Document]) -> bool:
    entities = sum(len(document.entities) for document in gold if not is_listed(document))
    return bool(read_aim(decoding.aim).measure) or entities >= MIN_DEV_ENTITIES


def chosen_on_dev(trainer: Run) -> str:
    """What this run's dev data chose, in words. Its scores are held out only if that is nothing."""
    args, dev = trainer.args, trainer.dev_dataset
    if dev is None or not trainer.state.global_step or args.eval_strategy == "no":
        return ""
    is_tuned = args.tune_decoding and can_tune(trainer.processing_class.decoding(), dev.documents)
    is_picked = args.load_best_model_at_end or args.early_stopping_patience
    return " and ".join(["the checkpoint"] * bool(is_picked) + ["the threshold"] * is_tuned)


class LoopTagger(Tagger):
    """The tagger whose windows reach the model through Trainer's own loop, which knows the devices and the loss."""

    processor: W2FGNProcessor

    def __init__(self, processor: W2FGNProcessor, order: Sequence[int], loop: Callable[[], EvalLoopOutput]) -> None:
        """`loop` takes the windows in this `order`, and gives each batch's outputs to `take`."""
        self.processor, self._order, self._loop = processor, order, loop

    def run_windows(self, rows: Sequence[Row], search: Search, batch_size: int | None) -> Iterator[dict[int, Found]]:
        self._search, self._found = search, list[Found]()
        self.output = self._loop()
        # Several processes fill up their last batches with repeats.
        yield dict(zip(self._order, self._found, strict=False))

    def take(self, outputs: Any, lengths: list[int]) -> None:
        """Decode at once: a corpus's grids would not fit in memory, nor can Trainer pad them."""
        self._found += gather_object(self.processor.find_candidates(outputs, lengths, self._search))


class Evaluation(TrainerCallback):
    """While a stage trains, each evaluation of the dev data tunes the decoding, which stays with those weights."""

    def __init__(self, trainer: Run, *processors: W2FGNProcessor) -> None:
        """The `processors` are the trainer's own copy and the caller's, which are kept alike."""
        self.trainer, self.processors = trainer, processors
        self.tagger: LoopTagger | None = None  # while a data set is tagged
        self._tunes = False

    def run(self, dataset: WindowDataset, loop: Callable[[], EvalLoopOutput], prefix: str) -> EvalLoopOutput:
        tagger = self.tagger = LoopTagger(self.processors[0], dataset.by_length(), loop)
        is_estimate = dataset.is_listed and dataset is self.trainer.dev_dataset
        try:
            found, metrics = self._estimate(tagger, dataset) if is_estimate else (self._tag(tagger, dataset), {})
        finally:
            self.tagger = None
        predictions: Any = [[entity.to_dict() for entity in entities] for entities in found]
        if not dataset.annotated or dataset.is_listed:
            metrics = {f"{prefix}_{name}": value for name, value in metrics.items()}
            return tagger.output._replace(predictions=predictions, metrics=metrics)
        gold: Any = [[entity.to_dict() for entity in document.entities] for document in dataset.documents]
        metrics = self._score(found, dataset, prefix)
        if self.trainer.extra_metrics is not None:
            last_batch = {"compute_result": True} if self.trainer.args.batch_eval_metrics else {}
            metrics |= self.trainer.extra_metrics(EvalPrediction(predictions, gold), **last_batch)
        metrics = (tagger.output.metrics or {}) | {f"{prefix}_{name}": value for name, value in metrics.items()}
        return tagger.output._replace(predictions=predictions, label_ids=gold, metrics=metrics)

    def _tag(self, tagger: Tagger, dataset: WindowDataset) -> list[list[Entity]]:
        decoding, texts, gold = tagger.processor.decoding(), dataset.texts, dataset.documents
        aim = read_aim(decoding.aim)
        if self._tunes and dataset is self.trainer.dev_dataset and can_tune(decoding, gold):
            floor = MIN_FLOOR if aim.min_recall else MIN_SPAN_SCORE
            decoding, found, _ = tune_decoding(tagger, texts, gold, decoding, aim, floor)
            self.store(decoding)
        else:
            found = tagger.forward(texts, decoding.search)
        return tagger.postprocess(found, decoding)

    def _estimate(self, tagger: Tagger, dataset: WindowDataset) -> tuple[list[list[Entity]], dict[str, float]]:
        """With only a term list's labels for dev data, the terms that training never saw stand in for gold."""
        decoding, train = tagger.processor.decoding(), self.trainer.train_dataset
        known = train.terms if train else ()
        found = tagger.forward(
            dataset.texts, Search.of(decoding.allow_gaps, PROBABILITIES[0]) if self._tunes else decoding.search
        )
        if self._tunes:
            self.store(decoding := tune_on_held_out(found, dataset.documents, known, decoding))
        scores = self.trainer.record.scores[HELD_OUT_TERMS] = score_held_out(found, dataset.documents, known, decoding)
        return tagger.postprocess(found, decoding), {f"held_out_{name}": scores[name] for name in ("recall", "score")}

    def _score(self, found: list[list[Entity]], dataset: WindowDataset, prefix: str) -> dict[str, float]:
        judged, is_dev = judge_documents(found, dataset.documents), dataset is self.trainer.dev_dataset
        scores, names = score_exact(judged), self.processors[0].attributes
        if names:
            scores["attributes"] = score_attributes(judged, names)
        if self.processors[0].relations:
            scores["relations"] = score_relations([doc.predicted for doc in judged], [doc.gold for doc in judged])
        if is_dev or prefix == "test":
            scores["f1_interval"] = f1_interval(judged)
            self.trainer.record.scores["validation" if is_dev else "test"] = scores
        metrics = {name: scores[name] for name in MEASURES}
        if names:
            metrics |= {f"attribute_{name}_f1": row["f1"] for name, row in scores["attributes"].items()}
            metrics["end_to_end_f1"] = end_to_end_f1(judged, names)
        if relations := scores.get("relations"):
            metrics |= {f"relation_{name}": relations[name] for name in MEASURES}
            metrics["end_to_end_f1"] = (metrics.get("end_to_end_f1", scores["f1"]) + relations["f1"]) / 2
        return metrics

    def begin(self, train: WindowDataset) -> None:
        """Start from the decoding that the training data shows. A model that was tuned for an aim keeps it."""
        stored, learned = self.processors[0].decoding(), learn_decoding(train.documents)
        if (aim := read_aim(stored.aim)).measure and self.trainer.args.eval_strategy == "no":
            raise InputError(
                f"This model is tuned for a {aim.measure} of {aim.least:.1%}. To meet that again, training must "
                "evaluate dev data. Give it some, or drop the aim with `w2fgn tune`."
            )
        is_known = (any(is_complete(doc, name) for doc in train.documents) for name in self.processors[0].entity_types)
        if stored.decoding_rule == "threshold" and not all(is_known):
            learned = allowing_both(learned, stored)  # the data cannot show how a trained model's other types nest
        if aim.min_recall and stored.allow_overlaps and stored.nested_types is None:  # it may need them all
            learned = learned._replace(allow_overlaps=True, nested_types=None)
        self.store(learned._replace(aim=stored.aim))

    def report_aim(self) -> None:
        """Say so if the finished model misses its aim on the dev data."""
        aim, scores = read_aim(self.processors[0].aim), self.trainer.record.scores.get("validation")
        if aim.measure and scores and scores[aim.measure] < aim.least:
            logger.warning(
                "The model is tuned for a %s of %.1f%%, and reaches only %.1f%% on the dev data.",
                *(aim.measure, 100 * aim.least, 100 * scores[aim.measure]),
            )

    def store(self, decoding: Decoding) -> None:
        for processor in self.processors:
            processor.store(decoding)

    def restore(self, checkpoint: Path) -> None:
        if self.trainer.args.tune_decoding:
            saved = upgrade_settings(read_json(checkpoint / PROCESSOR_NAME))
            self.store(Decoding(**{name: saved[name] for name in STORED}))

    @contextmanager
    def tuning(self, checkpoint: Path | None) -> Iterator[None]:
        """Outside this block, evaluating changes nothing."""
        if checkpoint is not None:
            self.restore(checkpoint)
        self._tunes = self.trainer.args.tune_decoding
        try:
            yield
        finally:
            self._tunes = False

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if args.load_best_model_at_end and state.best_model_checkpoint is not None:
            self.restore(Path(state.best_model_checkpoint))
            self._tunes = False
