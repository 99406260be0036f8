"""A corpus as windows, and windows as batches. Labels and glyphs are built for each batch, never for the corpus."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset, Sampler
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ...core.documents import Document, read_documents, types_in
from ...core.entities import Entity, WordEntity, locate_entities
from ...core.errors import InputError
from ...core.processing_w2fgn import W2FGNProcessor
from ...core.scheme_attributes import Attributes, learn_attributes
from ...core.scheme_relations import Held, hold_entities, learn_relations
from ...core.text_batches import Row
from ...core.text_windows import Windowing, windows_judging, windows_touching
from ...scoring.coverage import report_coverage
from ..corpora.incomplete import count_terms, is_complete, is_listed, open_types
from .columns import Column
from .variants import PERIOD, from_capitals, without_final_stop

TARGETS = "teacher_targets"  # in a batch, but not an input of the model
POOL_BATCHES = 50  # windows are sorted by length within random pools of this many batches


class Window(NamedTuple):
    row: Row
    entities: list[WordEntity]  # counted from the window's start, as are the masked ones
    masked: list[WordEntity]  # what is seen of entities that cannot be taught here, and must not be taught as none
    judged: list[WordEntity]  # the entities whose attributes are taught here: a cue may lie anywhere in their sentence
    held: Held  # and those whose relations are
    open_types: Sequence[bool] = ()  # for each type, whether its entities may be unmarked
    states: np.ndarray | None = None  # a frozen encoder's word vectors
    targets: np.ndarray | None = None  # a teacher's probabilities
    annotated: bool = True  # if not, its entities are unknown, and only a teacher has something to say
    columns: Mapping[str, np.ndarray] = {}  # the user's own


class WindowDataset(Dataset[Window]):
    """The windows of a corpus, as the pipeline would make them, with the gold entities of each."""

    states: Any = None  # indexed as `variants` is
    targets: Any = None  # indexed as `windows` is: a teacher reads only the plain form
    columns: Mapping[str, Column] = {}
    epoch = 0

    def __init__(
        self,
        corpus: Iterable[Any],
        processor: W2FGNProcessor,
        *,
        unlabeled: Sequence[str] = (),
        windowing: Windowing | None = None,
    ) -> None:
        self.documents = [document.without_cues() for document in read_documents(corpus)]
        self._attributes = {*(processor.attributes or ())}
        self.annotated = all(document.annotated for document in self.documents)
        self.is_listed = bool(self.documents) and all(map(is_listed, self.documents))
        self.documents += [Document(text, annotated=False) for text in unlabeled]
        self.texts = processor.make_windows([doc.text for doc in self.documents], windowing or processor.windowing())
        self.windows = [
            window._replace(open_types=types)
            for index, types in enumerate(open_types(self.documents, processor.entity_types))
            for window in self._windows_of(index, processor.entity_types)
        ]
        self.variants = list(self.windows)  # and after them, each other form in which a window is read
        self._turns: dict[tuple[int, int], int] = {}  # by a window and its turn, the variant that is read then

    def vary(self, processor: W2FGNProcessor) -> None:
        """From now on, each window is read in its other forms in some epochs."""
        fixes = processor.layout_fixes
        stopped = self.windows if "final_stop" in fixes else []
        shorter = [without_final_stop(window.row, window.entities + window.masked) for window in stopped]
        recased = from_capitals(self.texts, processor) if "all_caps" in fixes else []
        for turn, rows in enumerate([shorter, recased]):
            for index, row in enumerate(rows):
                if row is not None:
                    self._turns[index, turn] = len(self.variants)
                    self.variants.append(self.windows[index]._replace(row=row))

    def carry(self, names: Iterable[str]) -> None:
        """From now on, each window has its part of those of these columns that the corpus has."""
        present = [name for name in names if any(name in document.fields for document in self.documents)]
        self.columns = {name: self.columns.get(name) or Column.of(name, self.documents, self.texts) for name in present}

    @cached_property
    def terms(self) -> Counter[str]:
        return count_terms(self.documents)

    def entities(self) -> Iterator[Entity]:
        return (entity for document in self.documents for entity in document.entities)

    def taught(self) -> Iterator[WordEntity]:
        return (entity for window in self.windows for entity in window.entities)

    def by_length(self) -> list[int]:
        return sorted(range(len(self)), key=lambda index: len(self.windows[index].row))

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> Window:
        variant = self._turns.get((index, (index + self.epoch) % PERIOD), index)
        window = self.variants[variant]
        return window._replace(
            states=None if self.states is None else self.states[variant],
            targets=None if self.targets is None else self.targets.first(len(window.row), index),
            columns={name: column.of_window(index, len(window.row)) for name, column in self.columns.items()},
        )

    def _windows_of(self, index: int, types: Sequence[str]) -> list[Window]:
        document, text = self.documents[index], self.texts[index]
        # Of any other entity, nobody is known to have marked the attributes or the relations.
        complete = (entity for entity in document.entities if is_complete(document, entity.label))
        windows = [
            Window(text.window_row(number), [], [], [], held, annotated=document.annotated)
            for number, held in enumerate(hold_entities(complete, text.words, text.windows))
        ]
        has_attributes = self._attributes.isdisjoint(document.cued_attributes)  # nobody checked what cues decided
        exact, inexact = locate_entities(document.entities, text.words)
        for entities, teachable in ((exact, True), (inexact, False)):
            for entity in entities:
                for number in windows_touching(text.windows, entity):
                    span = text.windows[number]
                    seen = entity._replace(words=tuple(word - span.start for word in entity.words if word in span))
                    if teachable and len(seen.words) == len(entity.words) and entity.label in types:
                        windows[number].entities.append(seen)
                        is_judged = number in windows_judging(text.windows, text.sentences, entity)
                        if is_judged and has_attributes and is_complete(document, entity.label):
                            windows[number].judged.append(seen)
                    elif seen.words:
                        windows[number].masked.append(seen)
        return windows


def training_windows(corpus: Any, processor: W2FGNProcessor, unlabeled: Sequence[str] = ()) -> WindowDataset:
    if isinstance(corpus, WindowDataset):
        return corpus
    # In training no window grows to hold a sentence, since the gradients take far more memory.
    windowing = Windowing(processor.window_size, processor.window_overlap)
    dataset = WindowDataset(corpus, processor, unlabeled=unlabeled, windowing=windowing)
    types = types_in(dataset.documents)
    if not types:
        raise InputError("The training data has no entities, so there is nothing to learn. Check its labels.")
    if not dataset.annotated:
        raise InputError('A training row has no "entities". Give [] for a text that has none.')
    if new := sorted(types - set(processor.entity_types)):
        raise InputError(
            f"The training data has entity types that the model lacks: {new}. Give the whole list as entity_types "
            "to from_pretrained, for both the model and the processor."
        )
    _check_attributes(dataset, processor.attributes or {})
    if absent := sorted((processor.relations or {}).keys() - (learn_relations(dataset.entities()) or {}).keys()):
        raise InputError(
            f"The training data has no relations of the kinds {absent}, so the model would unlearn them. Add data "
            "that has them, or pass --relations to learn only those of the data, or --no_relations for none."
        )
    report_coverage(dataset.texts, dataset.documents, processor, "training")
    if not any(processor.scheme.partition(window.entities)[0] for window in dataset.windows):
        raise InputError("None of the training entities can be learned, for the reasons above.")
    dataset.vary(processor)
    return dataset


class TellEpoch(TrainerCallback):
    def on_epoch_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        kwargs["train_dataloader"].dataset.epoch = int(state.epoch or 0)


def _check_attributes(dataset: WindowDataset, known: Attributes) -> None:
    """An attribute that an entity lacks is taught as absent, so data without it would untrain it."""
    seen = learn_attributes(known, dataset.entities()) or {}
    for name, values in seen.items():
        if new := [value for value in values if value not in known[name]]:
            raise InputError(
                f"The attribute {name} has values that the model lacks: {new}. Name it in --attributes again."
            )


def evaluation_windows(corpus: Any, processor: W2FGNProcessor, *, need_gold: bool = True) -> Any:
    """For a dict of corpora, a dict of them."""
    if isinstance(corpus, dict):
        return {name: evaluation_windows(split, processor) for name, split in corpus.items()}
    if isinstance(corpus, WindowDataset):
        return corpus
    dataset = WindowDataset(corpus, processor)
    if need_gold and not (dataset.annotated and any(dataset.entities())):
        raise InputError('The dev data has no entities, or a row has no "entities", so it cannot be scored.')
    report_coverage(dataset.texts, dataset.documents, processor, "evaluation")
    return dataset


def taught_labels(batch: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """The batch's labels, with -100 only where neither the gold nor a teacher has anything to teach."""
    return batch["labels"].masked_fill(batch[TARGETS].sum(-1) > 0, 0) if TARGETS in batch else batch["labels"]


class LikeLengthSampler(Sampler[int]):
    """Batches of like length in random order.

    The order depends only on the seed and the epoch, so a resumed run goes on with the batches it had not reached.
    transformers' own sampler draws from the global generator, and runs from long to short within each pool.
    """

    def __init__(self, lengths: Sequence[int], *, batch_size: int, seed: int) -> None:
        self.lengths = lengths
        self.batch_size = batch_size
        self.seed = seed
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        generator = random.Random(f"{self.seed} {self.epoch}")
        order = generator.sample(range(len(self)), len(self))
        # A small corpus still gets several pools, or its batches would be the same in every epoch.
        pool_size = self.batch_size * max(1, min(POOL_BATCHES, len(self) // (4 * self.batch_size)))
        batches = [
            batch
            for pool in _chunks(order, pool_size)
            for batch in _chunks(sorted(pool, key=self.lengths.__getitem__), self.batch_size)
        ]
        full = len(self) // self.batch_size  # a short batch stays last, or it would shift all after it
        for batch in generator.sample(batches[:full], full) + batches[full:]:
            yield from batch


def _chunks(items: list[int], size: int) -> list[list[int]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
