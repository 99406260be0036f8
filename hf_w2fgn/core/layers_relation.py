"""The relation head. `scheme_relations.py` has its formula and shapes, and scores a trained model's pairs by it."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization as init

from .entities import IGNORE
from .scheme_relations import DISTANCES


class RelationHead(nn.Module):
    def __init__(self, *, word_size: int, hidden_size: int, kinds: int) -> None:
        super().__init__()
        self.projection = nn.Linear(word_size, 3 * hidden_size)
        self.weights = nn.Parameter(torch.empty(DISTANCES + kinds, hidden_size))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.normal_(self.weights, std=0.02)

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """[B, L, 3H] states, and the weights, which each row repeats."""
        return self.projection(words), self.weights.expand(words.shape[0], -1, -1)


def pair_logits(states: Tensor, weights: Tensor, words: Tensor, pairs: Tensor) -> Tensor:
    """[B, P, R], from [B, N, L] `words` and [B, P, 5] `pairs`."""
    subjects, objects, between = states.float().chunk(3, -1)
    means = words / words.sum(-1, keepdim=True).clamp(min=1)
    sums = functional.pad(between.relu().cumsum(1), (0, 0, 1, 0))
    tables = means @ subjects, means @ objects, sums, sums, weights.float()
    s, o, first, end, distance = (table.take_along_dim(pairs[..., [i]], 1) for i, table in enumerate(tables))
    hidden = s + o + s * o + (end - first).relu().log1p() + distance
    return hidden.relu() @ weights[:, DISTANCES:].float().mT


def relation_loss(states: Tensor, weights: Tensor, words: Tensor, pairs: Tensor, labels: Tensor) -> Tensor:
    """The summed binary cross-entropy, so two entities may have several kinds of relation."""
    logits = pair_logits(states, weights, words, pairs).float()
    return functional.binary_cross_entropy_with_logits(logits, labels.eq(1).float(), labels.ne(IGNORE), reduction="sum")
