"""Tagging and scoring a data set with the model in training, and keeping the decoding that the dev data chose."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object
from transformers import EvalPrediction, TrainerCallback, TrainerControl, TrainerState
from transformers.trainer_utils import EvalLoopOutput
from transformers.utils import PROCESSOR_NAME

from ..core.batches import Row
from ..core.decoding import MIN_SPAN_SCORE, STORED, Decoding, Search
from ..core.documents import Document
from ..core.entities import Entity, WordEntity, entity_kinds
from ..core.processing_w2fgn import W2FGNProcessor
from ..core.tagger import Tagger
from ..core.versions import upgrade_settings
from ..scoring.attributes import score_attributes
from ..scoring.matching import judge_documents
from ..scoring.metrics import MEASURES, score_exact
from ..scoring.significance import f1_interval
from ..scoring.thresholds import MIN_DEV_ENTITIES, Aim, tune_decoding
from .checkpoints import read_json
from .data import WindowDataset


def corpus_decoding(documents: Sequence[Document]) -> Decoding:
    """Allow what the corpus has. A discontinuous entity may share words too, so its fragments are tried apart."""
    gaps = any(len(entity.spans) > 1 for document in documents for entity in document.entities)
    fragments = ([Entity(own.label, (span,)) for own in each.entities for span in own.spans] for each in documents)
    return Decoding("threshold", None, any("nested" in entity_kinds(own) for own in fragments), gaps)


class LoopTagger(Tagger):
    """The tagger whose windows reach the model through Trainer's own loop, which knows the devices and the loss."""

    processor: W2FGNProcessor

    def __init__(self, processor: W2FGNProcessor, order: Sequence[int], loop: Callable[[], EvalLoopOutput]) -> None:
        """`loop` takes the windows in this `order`, and gives each batch's outputs to `take`."""
        self.processor, self._order, self._loop = processor, order, loop

    def run_windows(
        self, rows: Sequence[Row], search: Search, batch_size: int | None
    ) -> Iterator[dict[int, list[WordEntity]]]:
        self._search, self._found = search, list[list[WordEntity]]()
        self.output = self._loop()
        # Several processes fill up their last batches with repeats.
        yield dict(zip(self._order, self._found, strict=False))

    def take(self, outputs: Any, lengths: list[int]) -> None:
        """Decode at once: a corpus's grids would not fit in memory, nor can Trainer pad them."""
        self._found += gather_object(self.processor.find_candidates(outputs, lengths, self._search))


class Evaluation(TrainerCallback):
    """While a stage trains, each evaluation of the dev data tunes the decoding, which stays with those weights."""

    def __init__(self, trainer: Any, *processors: W2FGNProcessor) -> None:
        """The `processors` are the trainer's own copy and the caller's, which are kept alike."""
        self.trainer, self.processors = trainer, processors
        self.tagger: LoopTagger | None = None  # while a data set is tagged
        self._tunes = False

    def run(self, dataset: WindowDataset, loop: Callable[[], EvalLoopOutput], prefix: str) -> EvalLoopOutput:
        tagger = self.tagger = LoopTagger(self.processors[0], dataset.by_length(), loop)
        try:
            found = self._tag(tagger, dataset)
        finally:
            self.tagger = None
        predictions: Any = [[entity.to_dict() for entity in own] for own in found]
        if not dataset.annotated:
            return tagger.output._replace(predictions=predictions, metrics={})
        gold: Any = [[entity.to_dict() for entity in document.entities] for document in dataset.documents]
        metrics = self._score(found, dataset, prefix)
        if self.trainer.extra_metrics is not None:
            last_batch = {"compute_result": True} if self.trainer.args.batch_eval_metrics else {}
            metrics |= self.trainer.extra_metrics(EvalPrediction(predictions, gold), **last_batch)
        metrics = (tagger.output.metrics or {}) | {f"{prefix}_{name}": value for name, value in metrics.items()}
        return tagger.output._replace(predictions=predictions, label_ids=gold, metrics=metrics)

    def _tag(self, tagger: Tagger, dataset: WindowDataset) -> list[list[Entity]]:
        decoding, texts, gold = tagger.processor.decoding(), dataset.texts, dataset.documents
        if self._tunes and dataset is self.trainer.dev_dataset and len(list(dataset.entities())) >= MIN_DEV_ENTITIES:
            decoding, found, _ = tune_decoding(tagger, texts, gold, decoding, Aim(), MIN_SPAN_SCORE)
            self.store(decoding)
        else:
            found = tagger.forward(texts, decoding.search)
        return tagger.postprocess(found, decoding)

    def _score(self, found: list[list[Entity]], dataset: WindowDataset, prefix: str) -> dict[str, float]:
        judged, is_dev = judge_documents(found, dataset.documents), dataset is self.trainer.dev_dataset
        scores, attributes = score_exact(judged), score_attributes(judged)
        if is_dev or prefix == "test":
            scores["f1_interval"] = f1_interval(judged)
            self.trainer.record.scores["validation" if is_dev else "test"] = scores
        return {name: scores[name] for name in MEASURES} | {
            f"attribute_{name}_f1": attributes.get(name, {"f1": 0.0})["f1"]
            for name in self.processors[0].attributes or ()
        }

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

    def on_train_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if args.load_best_model_at_end and state.best_model_checkpoint is not None:
            self.restore(Path(state.best_model_checkpoint))
            self._tunes = False
