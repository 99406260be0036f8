"""Learning how to decode: overlaps and gaps from the training data, calibration and threshold from the dev data."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState
from transformers.utils import PROCESSOR_NAME

from ..core.entities import WordEntity, entity_kinds
from ..core.options import MIN_SPAN_SCORE, Calibration, Decoding
from ..core.processing_w2fgn import W2FGNProcessor
from ..scoring.thresholds import MIN_DEV_ENTITIES, Aim, tune_thresholds
from .checkpoints import read_json
from .data import WindowDataset

TUNED = (*Decoding._fields, "calibration")  # the processor's settings that belong to one checkpoint's weights


def corpus_decoding(train: WindowDataset) -> Decoding:
    """Allow what the corpus has. A discontinuous entity may share words too, so its fragments are tried apart."""
    gaps = any(len(entity["spans"]) > 1 for entities in train.gold for entity in entities)
    fragments = ([{"spans": [span]} for entity in entities for span in entity["spans"]] for entities in train.gold)
    return Decoding(None, any("nested" in entity_kinds(own) for own in fragments), gaps)


def best_settings(dev: WindowDataset, found: Sequence[list[WordEntity]], processor: W2FGNProcessor) -> dict[str, Any]:
    """The calibration, and the threshold with the best F1."""
    if sum(map(len, dev.gold)) < MIN_DEV_ENTITIES:
        return {}
    candidates, decoding = dev.by_document(found), processor.decoding()
    tuned = tune_thresholds(
        dev.documents, candidates, dev.gold, decoding, processor.entity_types, Aim(), MIN_SPAN_SCORE
    )
    return {name: tuned[name] for name in ("calibration", "threshold")}


class Tuner(TrainerCallback):
    """Tunes the processor's settings while a stage trains, and keeps them with the weights that they were tuned for."""

    def __init__(self, *processors: W2FGNProcessor) -> None:
        """The `processors` are the trainer's own copy and the caller's, which are kept alike."""
        self.processors = processors
        self._active = False

    def set(self, **settings: Any) -> None:
        for processor in self.processors:
            for name, value in settings.items():
                setattr(processor, name, value)

    def learn_from(self, train: WindowDataset, args: Any) -> None:
        if args.tune_decoding:
            self.set(**corpus_decoding(train)._asdict(), calibration=list(Calibration()))

    def restore(self, checkpoint: Path, args: Any) -> None:
        if args.tune_decoding:
            saved = read_json(checkpoint / PROCESSOR_NAME)
            self.set(**{"calibration": None} | {name: saved[name] for name in TUNED if name in saved})

    @contextmanager
    def tuning(self, checkpoint: Path | None, args: Any) -> Iterator[None]:
        """Outside this block, evaluating changes nothing."""
        if checkpoint is not None:
            self.restore(checkpoint, args)
        self._active = args.tune_decoding
        try:
            yield
        finally:
            self._active = False

    def reset(self) -> None:
        """Before the dev data is tagged for tuning, so that its scores are the network's own probabilities."""
        if self._active:
            self.set(threshold=None, calibration=list(Calibration()))

    def tune(self, dev: WindowDataset, found: list[list[WordEntity]]) -> list[list[WordEntity]]:
        """`found` has the candidates of each window. Returns them with their calibrated scores."""
        if not self._active:
            return found
        self.set(**best_settings(dev, found, self.processors[0]))
        scale = Calibration(*self.processors[0].calibration or ())
        return [[entity._replace(score=scale.score(entity.score)) for entity in own] for own in found]

    def on_train_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if args.load_best_model_at_end and state.best_model_checkpoint is not None:
            self.restore(Path(state.best_model_checkpoint), args)
            self._active = False
