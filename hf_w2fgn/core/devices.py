"""Where a CPU and an accelerator want the same sums done differently.

A CPU is fastest on parts that stay in its cache, and can skip padding for free. An accelerator wants few large
kernels, and shapes that the host knows without waiting for it. A compiler wants the plain formulas.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from .layers_word import BiLSTM

ACCELERATOR_FACTOR = 64  # how many times larger a part is there


def is_cpu(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu" and not torch.compiler.is_compiling()


def part_size(on_cpu: int, like: Tensor) -> int:
    return on_cpu if is_cpu(like) else on_cpu * ACCELERATOR_FACTOR


def worth_computing(mask: Tensor) -> Tensor:
    """Flat indices into `mask`: on a CPU of its true entries, and elsewhere of all."""
    return mask.flatten().nonzero()[:, 0] if is_cpu(mask) else torch.arange(mask.numel(), device=mask.device)


def extents(mask: Tensor) -> list[int]:
    """How far each row's true entries reach, and at least 1."""
    return (mask.bool() * torch.arange(1, mask.shape[1] + 1)).amax(1).clamp(min=1).tolist()


def length_groups(costs: Sequence[int], overhead: int) -> list[list[int]]:
    """Group the rows' indices by cost. A group is split where that saves more padding than a group's `overhead`."""

    def split(order: list[int]) -> list[list[int]]:
        saving, cut = max(((costs[order[-1]] - costs[row]) * count, count) for count, row in enumerate(order, 1))
        return split(order[:cut]) + split(order[cut:]) if saving > overhead else [order]

    return split(sorted(range(len(costs)), key=costs.__getitem__))


def in_groups(function: Callable[[list[int], int], Tensor], mask: Tensor, overhead: int) -> Tensor:
    """Call `function(rows, length)` on rows of like length, and pad its [rows, length, width] results together."""
    lengths = extents(mask)
    if len(groups := length_groups(lengths, overhead)) == 1:
        return function(list(range(len(mask))), mask.shape[1])
    parts = [function(rows, lengths[rows[-1]]) for rows in groups]
    padded = torch.cat([functional.pad(part, (0, 0, 0, mask.shape[1] - part.shape[1])) for part in parts])
    return padded[torch.tensor([row for rows in groups for row in rows]).argsort()]


class FlatLSTM(nn.LSTM):
    """From Ampere on, cuDNN runs it in bfloat16. torch does not flatten such weights, so each call would copy them."""

    def flatten_parameters(self) -> None:
        weight, known = self._flat_weights[0], torch.backends.cudnn.CUDNN_TENSOR_DTYPES
        runs = weight is not None and weight.is_cuda and torch.cuda.get_device_capability(weight.device)[0] >= 8
        added = {torch.bfloat16} - known if runs else set()
        known |= added
        try:
            super().flatten_parameters()
        finally:
            known -= added


class PackedBiLSTM(BiLSTM):
    """On a CPU it packs the rows. On an accelerator it stays out of autocast, which cuDNN would make float16."""

    lstm_class = FlatLSTM

    def both_ways(self, words: Tensor, word_mask: Tensor) -> Tensor:
        if not is_cpu(words):
            if not (words.is_cuda and torch.is_autocast_enabled("cuda")):
                return super().both_ways(words, word_mask)
            with torch.autocast("cuda", enabled=False):
                return super().both_ways(words.to(self.lstm.weight_ih_l0.dtype), word_mask)  # type: ignore[arg-type]
        lengths = word_mask.sum(1).clamp(min=1)  # packing refuses an empty row
        if torch.is_autocast_enabled("cpu") and (lengths == lengths[0]).all():
            # torch gives float32 rows of one length to oneDNN, and only then casts them, to a type the CPU may lack.
            words = words.to(torch.get_autocast_dtype("cpu"))
        states, _ = self.lstm(pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False))
        return pad_packed_sequence(states, batch_first=True, total_length=words.shape[1])[0]


class SafeConv2d(nn.Conv2d):
    """A CPU trains it in float32 at least: in bfloat16, torch 2.13 gets the gradient of dilated weights wrong."""

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Any) -> Tensor:
        if not (input.is_cpu and torch.is_grad_enabled()):
            return super()._conv_forward(input, weight, bias)
        dtype = torch.promote_types(input.dtype, torch.float32)
        with torch.autocast("cpu", enabled=False):
            return super()._conv_forward(input.to(dtype), weight.to(dtype), bias.to(dtype)).to(input.dtype)


def with_quick_dropout(layer: nn.Module) -> None:
    for name, child in list(layer.named_modules()):
        if type(child) is nn.Dropout:
            layer.set_submodule(name, Dropout(child.p))


class Dropout(nn.Dropout):
    """On a CPU one 64-bit draw decides four values. torch's own draws took a third of the grid's training time."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and is_cpu(input)):
            return super().forward(input)
        draws = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        kept = draws.view(torch.int16)[: input.numel()].view(input.shape) >= dropped - 2**15
        return input * kept.view(torch.uint8).to(input.dtype).mul_(2**16 / (2**16 - dropped))
