"""Where a CPU and an accelerator want the same sums done differently.

A CPU is fastest on parts that stay in its cache, and can skip padding for free. An accelerator wants few large
kernels, and shapes that the host knows without waiting for it.
"""

import torch
from torch import Tensor, nn

ACCELERATOR_FACTOR = 64  # how many times larger a part is there


def is_cpu(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu"


def part_size(on_cpu: int, like: Tensor) -> int:
    return on_cpu if is_cpu(like) else on_cpu * ACCELERATOR_FACTOR


def worth_computing(mask: Tensor) -> Tensor:
    """Flat indices into `mask`: on a CPU of its true entries, and elsewhere of all."""
    return mask.flatten().nonzero()[:, 0] if is_cpu(mask) else torch.arange(mask.numel(), device=mask.device)


class Dropout(nn.Dropout):
    """On a CPU one 64-bit draw decides four values. torch's own draws took a third of the grid's training time."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and is_cpu(input)):
            return super().forward(input)
        draws = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        dropped = min(round(self.p * 2**16), 2**16 - 1)
        kept = draws.view(torch.int16)[: input.numel()].view(input.shape) >= dropped - 2**15
        return input * kept.view(torch.uint8).to(input.dtype).mul_(2**16 / (2**16 - dropped))
