"""A linear-chain CRF over BMES tags, in which an illegal sequence has no probability.

Shapes: B batch, L words, T tags. Real words come first in each row. `transitions[i, j]` scores tag j after tag i. It
is [T + 1, T + 1]: the last row scores a sentence's first tag, and the last column its last.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization as init

from .decoding_lattice import OUTSIDE, RANGE, legal_transitions
from .device_operations import is_cpu, to_device
from .entities import IGNORE

ILLEGAL = 1e-60  # the weight of an illegal transition. With far less, illegal labels would give a NaN gradient
MAX_SCANNED_TAGS = 65  # 16 types. A scan keeps [T, T] values for each word, which up to here is less than BERT does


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
    legal = to_device(torch.as_tensor(legal_transitions(len(transitions) - 1)), device)
    steps = transitions.clamp(-RANGE, RANGE).exp() * legal + ILLEGAL
    tops = emissions.detach().amax(-1, keepdim=True)
    weights = (emissions - tops).clamp(min=-RANGE).exp() * emissions.isneginf().logical_not()
    sum_paths = _word_by_word if is_cpu(weights) or weights.shape[-1] > MAX_SCANNED_TAGS else _by_scan
    return sum_paths(weights, steps, mask) + (tops[..., 0] * mask).sum(1)


def _word_by_word(weights: Tensor, steps: Tensor, mask: Tensor) -> Tensor:
    """log sum_y prod_t steps[y_t-1, y_t] weights[t, y_t], in the fewest multiplications."""
    inner, reached, shares, sums = steps[:-1, :-1].contiguous(), steps[-1, :-1], [], []
    for weight in weights.unbind(1):
        paths = reached * weight
        sums.append(paths.sum(-1, keepdim=True))
        shares.append(paths / sums[-1])
        reached = shares[-1] @ inner
    lengths = mask.sum(1)
    endings = (torch.stack(shares, 1) @ steps[:-1, -1]).gather(1, (lengths - 1).clamp(min=0)[:, None])[:, 0]
    return (torch.cat(sums, 1).log() * mask).sum(1) + endings.log() * (lengths > 0)


def _by_scan(weights: Tensor, steps: Tensor, mask: Tensor) -> Tensor:
    """The same in log2(L) rounds, each of which multiplies the matrices of neighbouring stretches of words.

    The sentence's edge is one more tag. It fills the places after the last word, and follows itself at no cost.
    """
    batch, length, tags = weights.shape
    spare = (1 << length.bit_length()) - length
    at_edge = functional.pad(mask.logical_not(), (0, spare), value=True)[..., None]
    weights = torch.cat([functional.pad(weights * mask[..., None], (0, 0, 0, spare)), at_edge], -1)
    steps = steps.clone()
    steps[tags, tags].fill_(1.0)
    stretches, scales = (steps * weights[:, :, None]).flatten(0, 1), []
    for _ in range(length.bit_length()):
        products = torch.bmm(*stretches.unflatten(0, (-1, 2)).unbind(1))
        largest = products.detach().amax((1, 2), keepdim=True)
        stretches = products / largest
        scales.append(largest.view(batch, -1))
    return stretches[:, tags, tags].log() + torch.cat(scales, 1).log().sum(1)
