"""Where a CPU and an accelerator want the same sums done differently.

A CPU is fastest on parts that stay in its cache, and can skip padding for free. An accelerator wants few large
kernels, and shapes that the host knows without waiting for it. A compiler wants the plain formulas.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers_word import BiLSTM
from .text_batches import size_step

ACCELERATOR_FACTOR = 64  # how many times larger a part is there
LEAST_STEP = 16  # between the lengths that it gets
SHUT, SHUTTING_INPUTS = -1000.0, 8  # a weight that closes any gate. Eight such inputs keep the rows aligned


def is_cpu(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu" and not torch.compiler.is_compiling()


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """CUDA takes its copy at once, so the host need not wait. Apple's MPS may read the tensor after it is freed."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def part_size(on_cpu: int, like: Tensor) -> int:
    return on_cpu if is_cpu(like) else on_cpu * ACCELERATOR_FACTOR


def padded_length(length: int, like: Tensor) -> int:
    """An accelerator gets one of a few lengths, since it plans anew for each shape."""
    if is_cpu(like) or torch.compiler.is_compiling():
        return length
    return length + -length % max(size_step(length), LEAST_STEP)


def pad_to(length: int, tensor: Tensor) -> Tensor:
    """Along axis 1."""
    missing = length - tensor.shape[1]
    return functional.pad(tensor, (0, 0) * (tensor.ndim - 2) + (0, missing)) if missing else tensor


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """On Hopper, torch prefers it, and it plans for seconds at each new length. The next choice is nearly as fast."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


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


def in_groups(function: Callable[[list[int], slice], Tensor], mask: Tensor, overhead: int) -> Tensor:
    """Call `function(rows, positions)` on rows of like length, and pad its [rows, length, width] results together."""
    lengths = extents(mask)
    if len(groups := length_groups(lengths, overhead)) == 1:
        return function(list(range(len(mask))), slice(None))
    parts = [function(rows, slice(lengths[rows[-1]])) for rows in groups]
    padded = torch.cat([pad_to(mask.shape[1], part) for part in parts])
    return padded[torch.tensor([row for rows in groups for row in rows]).argsort()]


class DeviceLSTM(nn.LSTM):
    """With packed rows, a GPU would wait for their lengths, and a CPU's backward pass grow with their square."""

    def forward(self, input: Any, hx: Any = None, word_mask: Tensor | None = None) -> Any:
        """With a `word_mask`, it returns only the states, which are zero at padding."""
        if word_mask is None:
            return super().forward(input, hx)
        if is_cpu(input):
            # torch gives float32 rows to oneDNN, and only then casts them, to a type that the CPU may lack.
            dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else input.dtype
            return self._each_way_alone(input.to(dtype), word_mask)
        if not input.is_cuda:
            return self._with_shut_gates(input, word_mask)
        # Autocast would give cuDNN float16 whatever was asked for, and float32 is no slower, a word at a time.
        with torch.autocast("cuda", enabled=False):
            return self._with_shut_gates(input.to(cast(Any, self.weight_ih_l0).dtype), word_mask)

    def _each_way_alone(self, words: Tensor, word_mask: Tensor) -> Tensor:
        backward = ((word_mask.sum(1, keepdim=True) - 1 - torch.arange(words.shape[1])) % words.shape[1])[..., None]
        left, right = map(self._run, (words, words.take_along_dim(backward, 1)), cast(Any, self.all_weights))
        return torch.cat([left, right.take_along_dim(backward, 1)], -1) * word_mask[..., None]

    def _with_shut_gates(self, words: Tensor, word_mask: Tensor) -> Tensor:
        """One call for both directions. More inputs, which are 1 at padding, shut every gate, so the state stays 0."""
        ways: Any = self.all_weights
        matrices = [
            matrix for way in ways for matrix in (functional.pad(way[0], (0, SHUTTING_INPUTS), value=SHUT), way[1])
        ]
        parts = [*matrices, *(bias for way in ways for bias in way[2:])]
        # In one buffer and in this order, cuDNN takes them as they are.
        buffer = torch.cat([part.flatten() for part in parts])
        parts = list(map(Tensor.view_as, buffer.split([part.numel() for part in parts]), parts))
        is_padding = word_mask.logical_not()[..., None].expand(-1, -1, SHUTTING_INPUTS)
        return self._run(torch.cat([words, is_padding], -1), [parts[index] for index in (0, 1, 4, 5, 2, 3, 6, 7)])

    def _run(self, words: Tensor, weights: list[Tensor]) -> Tensor:
        ways = len(weights) // 4
        start = (words.new_zeros(ways, words.shape[0], self.hidden_size),) * 2
        return torch.lstm(words, start, weights, True, 1, 0.0, torch.is_grad_enabled(), ways == 2, True)[0]

    def flatten_parameters(self) -> None:
        """cuDNN never sees the weights themselves, so they need not share memory."""


class DeviceBiLSTM(BiLSTM):
    lstm_class = DeviceLSTM

    def both_ways(self, words: Tensor, word_mask: Tensor) -> Tensor:
        return self.lstm(words, word_mask=word_mask)


class DilatedConv2d(nn.Conv2d):
    """3x3, with as much padding as dilation. A CPU trains it as plain convolutions over every d-th row and column.

    There torch 2.13 takes twice as long for the gradient of dilated weights, and gets it wrong in bfloat16. With the
    channels last, CUDA would take cuDNN's kernels, which are half as fast and plan for a second at each new shape.
    """

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Any) -> Tensor:
        if (d := self.dilation[0]) == 1 or not (is_cpu(input) and torch.is_grad_enabled()):
            return super()._conv_forward(input.contiguous() if input.is_cuda else input, weight, bias)
        batch, _, rows, columns = input.shape
        padded = functional.pad(input.permute(0, 2, 3, 1), (0, 0, 0, -columns % d, 0, -rows % d))
        apart = padded.unflatten(2, (-1, d)).unflatten(1, (-1, d)).permute(0, 2, 4, 1, 3, 5).flatten(0, 2)
        outputs = functional.conv2d(apart.permute(0, 3, 1, 2), weight, bias, padding=1, groups=self.groups)
        together = outputs.unflatten(0, (batch, d, d)).permute(0, 4, 1, 5, 2, 3).flatten(3, 4).flatten(1, 2)
        return together[:, :rows, :columns].permute(0, 3, 1, 2)


def with_quick_dropout(layer: nn.Module) -> None:
    for name, child in list(layer.named_modules()):
        if type(child) is nn.Dropout:
            layer.set_submodule(name, Dropout(child.p))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return quick_dropout(input, self.p) if self.training and self.p and is_cpu(input) else super().forward(input)


def quick_dropout(input: Tensor, rate: float) -> Tensor:
    """One 64-bit draw decides four values. On a CPU, torch's own draws take up to a third of training's time."""
    draws = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    dropped = min(round(rate * 2**16), 2**16 - 1)
    kept = draws.view(torch.int16)[: input.numel()].view(input.shape) >= dropped - 2**15
    return input * kept.view(torch.uint8).to(input.dtype).mul_(2**16 / (2**16 - dropped))
