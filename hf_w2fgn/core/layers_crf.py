"""A linear-chain CRF over BMES tags, in which an illegal sequence has no probability.

Shapes: B batch, L words, T tags. Real words come first in each row. `transitions[i, j]` scores tag j after tag i. It
is [T + 1, T + 1]: the last row scores a sentence's first tag, and the last column its last.
"""

import math

import torch
from torch import Tensor, nn
from transformers import initialization as init

from .entities import IGNORE
from .lattice import OUTSIDE, legal_transitions

RANGE = 60.0  # a tag that scores further below a word's best counts as this far below, so that no sum underflows
ILLEGAL = 1e-100  # the weight of an illegal transition. At 0, illegal labels would give a NaN gradient


class CRF(nn.Module):
    """P(y) is in proportion to exp(sum_t emissions[t, y_t] + transitions[y_t-1, y_t]), over the legal sequences."""

    def __init__(self, *, tags: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(tags + 1, tags + 1))

    def reset_parameters(self) -> None:
        init.zeros_(self.transitions)

    def forward(
        self, emissions: Tensor, labels: Tensor | None, mask: Tensor, unmarked: Tensor | None = None
    ) -> tuple[Tensor | None, Tensor]:
        """-log P(labels) for each row, in at least float32, and the transitions.

        A word labelled -100 has any tag. One labelled O has any of its row's [B, T] `unmarked` tags.
        """
        if labels is None:
            return None, self.transitions
        tags, labels = torch.arange(emissions.shape[-1], device=labels.device), labels[..., None]
        allowed = (labels == tags) | (labels == IGNORE)
        if unmarked is not None:
            allowed = allowed | ((labels == OUTSIDE) & unmarked[:, None])
        both = torch.cat([emissions, emissions.masked_fill(~allowed, -math.inf)])
        every_path, labelled_paths = log_partition(both, self.transitions, mask.repeat(2, 1)).chunk(2)
        dtype = torch.promote_types(emissions.dtype, torch.float32)
        return (every_path - labelled_paths).to(dtype).to(emissions.device), self.transitions


def log_partition(emissions: Tensor, transitions: Tensor, mask: Tensor) -> Tensor:
    """The forward algorithm, [B]. It runs on rescaled probabilities in float64, so a word is one matrix product."""
    device = torch.device("cpu") if emissions.is_mps else emissions.device  # Apple's GPUs have no float64
    emissions, transitions, mask = emissions.to(device).double(), transitions.to(device).double(), mask.to(device)
    legal = torch.as_tensor(legal_transitions(len(transitions) - 1)).to(device, non_blocking=True)
    steps = transitions.clamp(-RANGE, RANGE).exp() * legal + ILLEGAL
    tops = emissions.detach().amax(-1, keepdim=True)
    weights = (emissions - tops).clamp(min=-RANGE).exp() * emissions.isneginf().logical_not()
    inner, reached, shares, sums = steps[:-1, :-1].contiguous(), steps[-1, :-1], [], []
    for weight in weights.unbind(1):
        paths = reached * weight
        sums.append(paths.sum(-1, keepdim=True))
        shares.append(paths / sums[-1])
        reached = shares[-1] @ inner
    lengths = mask.sum(1)
    endings = (torch.stack(shares, 1) @ steps[:-1, -1]).gather(1, (lengths - 1).clamp(min=0)[:, None])[:, 0]
    return ((torch.stack(sums, 1).log() + tops)[..., 0] * mask).sum(1) + endings.log() * (lengths > 0)
