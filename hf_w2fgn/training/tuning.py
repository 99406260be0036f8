"""Learning how to decode: overlaps and gaps from the training data, and the threshold from the dev data."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from transformers import TrainerCallback, TrainerControl, TrainerState
from transformers.utils import PROCESSOR_NAME

from ..core.entities import WordEntity, entity_kinds
from ..core.options import Decoding
from ..core.processing_w2fgn import W2FGNProcessor
from ..scoring.significance import micro_f1
from .checkpoints import read_json
from .data import WindowDataset

TUNED = Decoding._fields  # the processor's settings that belong to one checkpoint's weights
MIN_DEV_ENTITIES = 100  # on fewer, the best threshold is mostly chance
THRESHOLDS = [step / 10 for step in range(1, 10)]


def corpus_decoding(train: WindowDataset) -> Decoding:
    """Allow what the corpus has. A discontinuous entity may share words too, so its fragments are tried apart."""
    gaps = any(len(entity["spans"]) > 1 for entities in train.gold for entity in entities)
    fragments = ([{"spans": [span]} for entity in entities for span in entity["spans"]] for entities in train.gold)
    return Decoding(None, any("nested" in entity_kinds(own) for own in fragments), gaps)


def best_threshold(dev: WindowDataset, found: Sequence[list[WordEntity]], untuned: Decoding) -> float | None:
    """The threshold with the best F1. If two tie, the one nearer to the `untuned` decoding's wins."""
    if sum(map(len, dev.gold)) < MIN_DEV_ENTITIES:
        return None
    usual = cast(float | None, untuned.threshold)  # an untuned one is the same for every type
    candidates = [usual, *sorted(THRESHOLDS, key=lambda own: abs(own - (usual or 0)))]
    return max(candidates, key=lambda own: micro_f1(dev.merge(found, untuned._replace(threshold=own)), dev.gold))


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
            self.set(**corpus_decoding(train)._asdict())

    def restore(self, checkpoint: Path, args: Any) -> None:
        if args.tune_decoding:
            saved = read_json(checkpoint / PROCESSOR_NAME)
            self.set(**{name: saved[name] for name in TUNED if name in saved})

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

    def tune(self, dev: WindowDataset, found: Sequence[list[WordEntity]]) -> None:
        """`found` has the entities of each window, at any score."""
        if self._active:
            self.set(threshold=None)
            self.set(threshold=best_threshold(dev, found, self.processors[0].decoding()))

    def on_train_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if args.load_best_model_at_end and state.best_model_checkpoint is not None:
            self.restore(Path(state.best_model_checkpoint), args)
            self._active = False
