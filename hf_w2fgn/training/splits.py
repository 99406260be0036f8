"""A user's training and evaluation data as windows, checked and reported on."""

from typing import Any

from ..core.errors import InputError
from ..core.processing_w2fgn import W2FGNProcessor
from ..scoring.coverage import report_coverage
from .data import WindowDataset


def training_windows(corpus: Any, processor: W2FGNProcessor) -> WindowDataset:
    if isinstance(corpus, WindowDataset):
        return corpus
    dataset = WindowDataset(corpus, processor)
    types = {entity["entity_group"] for entities in dataset.gold for entity in entities}
    if not types:
        raise InputError("The training data has no entities, so there is nothing to learn. Check its labels.")
    if not dataset.annotated:
        raise InputError('A training row has no "entities". Give [] for a text that has none.')
    if new := sorted(types - set(processor.entity_types)):
        raise InputError(
            f"The training data has entity types that the model lacks: {new}. Give the whole list as entity_types "
            "to from_pretrained, for both the model and the processor."
        )
    report_coverage(dataset.documents, dataset.gold, processor, "training")
    if not any(processor.scheme.partition(window.entities)[0] for window in dataset.windows):
        raise InputError("None of the training entities can be learned, for the reasons above.")
    return dataset


def evaluation_windows(corpus: Any, processor: W2FGNProcessor, *, need_gold: bool = True) -> Any:
    """The windows in order of length; for a dict of corpora, a dict of them."""
    if isinstance(corpus, dict):
        return {name: evaluation_windows(split, processor) for name, split in corpus.items()}
    if isinstance(corpus, WindowDataset):
        return corpus
    dataset = WindowDataset(corpus, processor)
    if need_gold and not (dataset.annotated and any(dataset.gold)):
        raise InputError('The dev data has no entities, or a row has no "entities", so it cannot be scored.')
    dataset.windows.sort(key=lambda window: len(window.row))
    report_coverage(dataset.documents, dataset.gold, processor, "evaluation")
    return dataset
