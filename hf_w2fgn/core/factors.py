"""The grid's input as its factors. Multiplied out, it would be the network's largest tensor by far.

Shapes: B batch, R rows and W columns of the grid, H word width, P pair width, C channels.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Cells(NamedTuple):
    """x[i, j] = [pairs[ids[i, j]]; gain[j] * normed[i] + bias[j]]. It stands for a [B, R, W, P + H] tensor."""

    ids: Tensor  # [R, W]
    pairs: Tensor  # [B, distance ids, P]
    normed: Tensor  # [B, R, H]
    gain: Tensor  # [B, W, H]
    bias: Tensor  # [B, W, H]

    def part(self, sentences: list[int] | slice, rows: slice, columns: slice) -> "Cells":
        """x[sentences, rows, columns]"""
        gain, bias = self.gain[sentences, columns], self.bias[sentences, columns]
        return Cells(self.ids[rows, columns], self.pairs[sentences], self.normed[sentences, rows], gain, bias)

    def scaled(self, scales: Tensor) -> "Cells":
        """x * scales, which are [B, 1, P + H]."""
        pair, word = scales.split([self.pairs.shape[-1], self.gain.shape[-1]], -1)
        return self._replace(pairs=self.pairs * pair, gain=self.gain * word, bias=self.bias * word)


class FactoredLinear(nn.Linear):
    """A linear layer on cells: -> [B, R, W, C]. Each pair and each column's bias passes through it only once."""

    def forward(self, cells: Cells) -> Tensor:  # type: ignore[override]
        pair_weight, weight = self.weight.split([cells.pairs.shape[-1], cells.gain.shape[-1]], -1)
        table, ids = functional.linear(cells.pairs, pair_weight, self.bias), cells.ids.flatten()
        if torch.is_grad_enabled():  # the gradient of a lookup this large is far slower than that of a product
            pairs = functional.one_hot(ids, table.shape[1]).to(table.dtype) @ table
        else:
            pairs = table.index_select(1, ids)
        sums = pairs.unflatten(1, cells.ids.shape).add_(functional.linear(cells.bias, weight)[:, None])
        return sums.add_(_products(cells.normed, cells.gain, weight))


def _products(normed: Tensor, gain: Tensor, weight: Tensor) -> Tensor:
    """W (gain[j] * normed[i]). Past C columns it is cheaper to fold W into the rows: (W[c] * normed[i]) . gain[j]."""
    if torch.compiler.is_compiling() or gain.shape[1] > len(weight):
        folded = (normed[:, :, None] * weight).flatten(1, 2)  # [B, R * C, H]
        return (gain @ folded.mT).unflatten(-1, (-1, len(weight))).transpose(1, 2)
    return functional.linear(normed[:, :, None] * gain[:, None], weight)
