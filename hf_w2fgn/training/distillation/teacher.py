"""A teacher's soft outputs: computed once, kept only where they matter, and mixed into the student's loss.

Shapes: B batch, L words, C classes. A cell is a pair of words in W2NER, and a word in FGN. Class 0 is "no entity".
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor
from torch.nn import functional
from transformers import TrainingArguments

from ...core.modeling_w2fgn import W2FGNModel
from ...core.processing_w2fgn import W2FGNProcessor
from ...core.text_batches import Row
from ...core.text_windows import plan_windows
from ..data.states import ArrayFile, hash_weights, stored_outputs
from ..data.windows import WindowDataset
from ..flags import DistillArguments, recorded_values, rules_of

MIN_PROBABILITY = 0.01  # a cell whose other classes add up to less is kept as a certain class 0
CELLS_PER_WORD = 8  # at most so many are kept, the likeliest first


class Teacher:
    """The loss is (1 - weight) * the gold's loss + weight * temperature^2 * KL(teacher || student), over the cells."""

    def __init__(self, model: W2FGNModel, processor: W2FGNProcessor, options: DistillArguments) -> None:
        self.model, self.processor = model.eval(), processor.adapt_to(model.config)
        self.weight, self.temperature = options.teacher_weight, options.temperature
        self.settings = recorded_values(options, rules_of(options))
        self.fingerprint = hash_weights(model.state_dict().items())

    @contextmanager
    def teaching(self, dataset: WindowDataset, args: TrainingArguments, accelerator: Accelerator) -> Iterator[None]:
        """Give the training windows the teacher's outputs."""
        axes = self.model.label_axes
        rows = self.processor.tokenize([[word.text for word in window.row] for window in dataset.windows])
        key, width = (self.fingerprint, self.temperature), axes + self.model.config.num_labels
        self.model.to(args.device)
        with stored_outputs(args, accelerator, key, rows, self.cells, width, "teacher") as file:
            self.model.cpu()
            dataset.targets = SoftTargets(file, axes)
            try:
                yield
            finally:
                dataset.targets = None

    def cells(self, rows: list[Row]) -> list[np.ndarray]:
        """For each row, one line for each cell that matters: its place, and then its C probabilities."""
        axes, found = self.model.label_axes, [list[Tensor]() for _ in rows]
        parts = [(index, *part) for index, row in enumerate(rows) for part in self._parts(row)]
        read = self.probabilities([rows[index][part.start : part.stop] for index, part, _ in parts])
        for (index, part, (low, high)), probabilities in zip(parts, read, strict=True):
            probabilities = probabilities[(slice(len(part)),) * axes]
            places = (probabilities[..., 0] < 1 - MIN_PROBABILITY).nonzero()
            lines = torch.cat([places + part.start, probabilities[tuple(places.T)]], 1)
            middles = lines[:, :axes].mean(1)
            found[index].append(lines[(low <= middles) & (middles < high)])
        return [
            lines[lines[:, axes].argsort()[: CELLS_PER_WORD * len(row)]].cpu().numpy()
            for lines, row in zip(map(torch.cat, found), rows, strict=True)
        ]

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

    def _parts(self, row: Row) -> Iterator[tuple[range, tuple[float, float]]]:
        """A student's window may be too long in the teacher's subword tokens. Each part judges half of an overlap."""
        limits = {"size": len(row), "overlap": min(self.processor.window_overlap, len(row) // 2)}
        parts = plan_windows([len(word.pieces) for word in row], (), room=self.processor.room, **limits)
        cuts = [0, *((left.stop + right.start - 1) / 2 for left, right in pairwise(parts)), len(row)]
        return zip(parts, pairwise(cuts), strict=True)


class SoftTargets:
    """Each window's probabilities in full, from the cells that were kept."""

    def __init__(self, file: ArrayFile, axes: int) -> None:
        self.file, self.axes = file, axes

    def first(self, words: int, index: int) -> np.ndarray:
        """For so many words from the start of a window."""
        cells = self.file[index]
        cells = cells[(cells[:, : self.axes] < words).all(1)]
        targets = np.zeros((*[words] * self.axes, cells.shape[1] - self.axes), np.float32)
        targets[..., 0] = 1
        targets[tuple(cells[:, : self.axes].astype(np.int64).T)] = cells[:, self.axes :]
        return targets
