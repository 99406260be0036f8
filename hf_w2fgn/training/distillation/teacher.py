"""A teacher's soft outputs: computed once, kept only where they matter, and mixed into the student's loss.

Shapes: B batch, L words, C classes. A cell is a pair of words in W2NER, and a word in FGN. Class 0 is "no entity".
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...core.batches import Row
from ...core.processing_w2fgn import W2FGNProcessor
from ..data import WindowDataset
from ..states import ArrayFile, hash_weights, stored_outputs

logger = logging.getLogger(__name__)

MIN_PROBABILITY = 0.01  # a cell whose other classes add up to less is kept as a certain class 0
CELLS_PER_WORD = 8  # at most so many are kept, the likeliest first


class Teacher:
    """The loss is (1 - weight) * the gold's loss + weight * temperature^2 * KL(teacher || student), over the cells."""

    def __init__(self, model: Any, processor: W2FGNProcessor, *, weight: float, temperature: float) -> None:
        self.model, self.processor = model.eval(), processor.adapt_to(model.config)
        self.weight, self.temperature = weight, temperature
        self.fingerprint = hash_weights(model.state_dict().items())

    @property
    def settings(self) -> dict[str, float]:
        return {"teacher_weight": self.weight, "temperature": self.temperature}

    @contextmanager
    def teaching(self, trainer: Any) -> Iterator[None]:
        """Give the trainer's training windows the teacher's outputs."""
        dataset, axes = trainer.train_dataset, self.model.label_axes
        rows = self._rows(dataset)
        key, width = (self.fingerprint, self.temperature), axes + self.model.config.num_labels
        self.model.to(trainer.args.device)
        with stored_outputs(trainer, key, rows, self.cells, width, "teacher") as file:
            self.model.cpu()
            dataset.targets = SoftTargets(file, list(map(len, rows)), axes)
            try:
                yield
            finally:
                dataset.targets = None

    def cells(self, rows: list[Row]) -> list[np.ndarray]:
        """For each row, one line for each cell that matters: its place, and then its C probabilities."""
        found = []
        for row, own in zip(rows, self.probabilities(rows), strict=True):
            own = own[(slice(len(row)),) * self.model.label_axes]
            places = (own[..., 0] < 1 - MIN_PROBABILITY).nonzero()
            kept = torch.cat([places, own[tuple(places.T)]], 1)
            found.append(kept[kept[:, places.shape[1]].argsort()[: CELLS_PER_WORD * len(row)]].cpu().numpy())
        return found

    def probabilities(self, rows: list[Row]) -> Tensor:
        """[B, L, L, C] or [B, L, C], softened by the temperature. A CRF gives each word's marginals."""
        inputs = self.processor.collate(rows).to(self.model.device)
        logits = self.model.marginal_logits(self.model(**inputs), inputs["word_mask"])
        return (logits / self.temperature).softmax(-1)

    def loss(self, gold_loss: Tensor, logits: Tensor, targets: Tensor, divisor: Tensor) -> Tensor:
        """`targets` are zero at padding. `divisor` is what the gold's summed loss was divided by."""
        student = (logits.float() / self.temperature).log_softmax(-1)
        soft = functional.kl_div(student, targets, reduction="sum") * self.temperature**2 / divisor
        return (1 - self.weight) * gold_loss + self.weight * soft

    def _rows(self, dataset: WindowDataset) -> list[Row]:
        """The student's windows in the teacher's subword tokens, each as far as the teacher can read."""
        rows = [
            row[: (np.cumsum([len(word.pieces) for word in row]) <= self.processor.room).sum()]
            for row in self.processor.tokenize([[word.text for word in window.row] for window in dataset.windows])
        ]
        if cut := sum(len(row) < len(window.row) for row, window in zip(rows, dataset.windows, strict=True)):
            logger.warning(
                "%d windows are too long for the teacher, so it teaches only their first words. Lower window_size.", cut
            )
        return rows


class SoftTargets:
    """Each window's probabilities in full, from the cells that were kept."""

    def __init__(self, file: ArrayFile, read: list[int], axes: int) -> None:
        """`read` says how many words of each window the teacher read."""
        self.file, self.read, self.axes = file, read, axes

    def first(self, words: int, index: int) -> np.ndarray:
        """For so many words from the start of a window."""
        cells = self.file[index]
        cells = cells[(cells[:, : self.axes] < words).all(1)]
        targets = np.zeros((*[words] * self.axes, cells.shape[1] - self.axes), np.float32)
        targets[..., 0][(slice(self.read[index]),) * self.axes] = 1
        targets[tuple(cells[:, : self.axes].astype(np.int64).T)] = cells[:, self.axes :]
        return targets
