"""Learning how to decode: overlaps and gaps from the training data, and the threshold from the dev data."""

from collections.abc import Sequence
from typing import Any

from ..core.entities import WordEntity, entity_kinds
from ..core.options import Decoding
from ..core.processing_w2fgn import W2FGNProcessor
from ..scoring.significance import micro_f1
from .checkpoints import saved_threshold
from .data import WindowDataset
from .publishing import PublishingTrainer

MIN_DEV_ENTITIES = 100  # on fewer, the best threshold is mostly chance
THRESHOLDS = [step / 10 for step in range(1, 10)]


def corpus_decoding(train: WindowDataset) -> Decoding:
    """Allow what the corpus has. A discontinuous entity may share words too, so its fragments are tried apart."""
    gaps = any(len(entity["spans"]) > 1 for entities in train.gold for entity in entities)
    fragments = ([{"spans": [span]} for entity in entities for span in entity["spans"]] for entities in train.gold)
    return Decoding(None, any("nested" in entity_kinds(own) for own in fragments), gaps)


def best_threshold(dev: WindowDataset, found: Sequence[list[WordEntity]], untuned: Decoding) -> float | None:
    """The threshold with the best F1. Of equals, the nearest to that of the `untuned` decoding."""
    if sum(map(len, dev.gold)) < MIN_DEV_ENTITIES:
        return None
    candidates = [untuned.threshold, *sorted(THRESHOLDS, key=lambda own: abs(own - (untuned.threshold or 0)))]
    return max(candidates, key=lambda own: micro_f1(dev.merge(found, untuned._replace(threshold=own)), dev.gold))


class TuningTrainer(PublishingTrainer):
    """Keeps the threshold with the weights that it was tuned for."""

    processing_class: W2FGNProcessor
    eval_dataset: Any
    _processors: Sequence[W2FGNProcessor]  # the trainer's own copy, and the caller's
    _tuning = False

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: Any = None) -> None:
        super()._load_from_checkpoint(resume_from_checkpoint, model)
        if self.args.tune_decoding:
            self._set_threshold(saved_threshold(resume_from_checkpoint))

    def _load_best_model(self) -> None:
        super()._load_best_model()
        if self.args.tune_decoding:
            self._set_threshold(saved_threshold(str(self.state.best_model_checkpoint)))

    def _tune(self, dataset: WindowDataset, found: Sequence[list[WordEntity]]) -> None:
        """Only while training, and only on the dev data, or the first of several."""
        dev = next(iter(self.eval_dataset.values())) if isinstance(self.eval_dataset, dict) else self.eval_dataset
        if self._tuning and dataset is dev:
            self._set_threshold(None)
            self._set_threshold(best_threshold(dataset, found, self.processing_class.decoding()))

    def _set_decoding(self, decoding: Decoding) -> None:
        for processor in self._processors:
            processor.threshold, processor.allow_overlaps, processor.allow_gaps = decoding

    def _set_threshold(self, threshold: float | None) -> None:
        self._set_decoding(self.processing_class.decoding()._replace(threshold=threshold))
