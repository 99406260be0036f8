"""How many windows share a batch."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .batches import Row, count_pieces

# A batch's padded pieces and logits. A CPU gains nothing from more, and loses its cache.
CPU_BUDGET = 1024, 1 << 22
ACCELERATOR_BUDGET = 16384, 1 << 26
PADDING_SHARE = 1 / 16  # of the budget; past that, another batch costs less than the padding


def budget(device: torch.device) -> tuple[int, int]:
    return CPU_BUDGET if device.type == "cpu" else ACCELERATOR_BUDGET


def plan_batches(rows: Sequence[Row], model: Any, batch_size: int | None) -> Iterator[list[int]]:
    """Yield the indices of rows of like length: `batch_size` of them, or as many as the budget holds."""
    most_pieces, most_logits = budget(model.device)
    sizes = [(count_pieces(row) + 2, len(row)) for row in rows]
    batch: list[int] = []
    longest = real = 0
    for index in sorted(range(len(rows)), key=sizes.__getitem__):
        pieces, words = sizes[index]
        longest, real, count = max(longest, words), real + pieces, len(batch) + 1
        full = (
            count * pieces > min(most_pieces, real + most_pieces * PADDING_SHARE)
            or count * longest**model.label_axes * model.config.num_labels > most_logits
        )
        if batch and (full if batch_size is None else count > batch_size):
            yield batch
            batch, longest, real = [], words, pieces
        batch.append(index)
    if batch:
        yield batch
