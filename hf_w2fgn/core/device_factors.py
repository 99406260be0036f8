"""The grid's input as its factors. Multiplied out, it would be the network's largest tensor by far.

Shapes: B batch, R rows of S cells each, W words that are some cell's column, H word width, P pair width, C channels.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from .device_operations import is_cpu

CACHED_CELLS = 512  # the products of so many cells stay in a CPU's cache


class Factors(NamedTuple):
    """x[i, j] = [pairs[distance id]; gain[j] * normed[i] + bias[j]]"""

    pairs: Tensor  # [B, distance ids, P]
    normed: Tensor  # [B, R, H]
    gain: Tensor  # [B, W, H]
    bias: Tensor  # [B, W, H]

    def part(self, sentences: list[int] | slice, rows: slice, columns: slice) -> "Factors":
        gain, bias = self.gain[sentences, columns], self.bias[sentences, columns]
        return Factors(self.pairs[sentences], self.normed[sentences, rows], gain, bias)

    def scaled(self, scales: Tensor) -> "Factors":
        """x * scales, which are [B, 1, P + H]."""
        pair, word = scales.split([self.pairs.shape[-1], self.gain.shape[-1]], -1)
        return self._replace(pairs=self.pairs * pair, gain=self.gain * word, bias=self.bias * word)


class Cells(NamedTuple):
    """Some cells of x. It stands for a [B, R, S, P + H] tensor."""

    factors: Factors
    ids: Tensor  # [R, S] distance ids
    columns: Tensor | None = None  # [R, S] indices into the W words. Without them, each row has all in order

    def part(self, rows: slice) -> "Cells":
        factors = self.factors._replace(normed=self.factors.normed[:, rows])
        return Cells(factors, self.ids[rows], None if self.columns is None else self.columns[rows])

    def spread(self, values: Tensor) -> Tensor:
        """Give each cell its column's values: [B, W, X] -> [B, R or 1, S, X]."""
        if self.columns is None:
            return values[:, None]
        starts = torch.arange(values.shape[0], device=values.device) * values.shape[1]
        places = (starts[:, None, None] + self.columns).flatten()
        return values.flatten(0, 1).index_select(0, places).unflatten(0, (-1, *self.columns.shape))


class FactoredLinear(nn.Linear):
    """A linear layer on cells: -> [B, R, S, C]. Each pair and each column's bias passes through it only once."""

    def forward(self, cells: Cells) -> Tensor:  # type: ignore[override]
        pairs, normed, gain, bias = cells.factors
        pair_weight, weight = self.weight.split([pairs.shape[-1], gain.shape[-1]], -1)
        table, ids = functional.linear(pairs, pair_weight, self.bias), cells.ids.flatten()
        if torch.is_grad_enabled():  # the gradient of a lookup this large is far slower than that of a product
            sums = functional.one_hot(ids, table.shape[1]).to(table.dtype) @ table
        else:
            sums = table.index_select(1, ids)
        sums = sums.unflatten(1, cells.ids.shape).add_(cells.spread(functional.linear(bias, weight)))
        if cells.columns is None and (torch.compiler.is_compiling() or gain.shape[1] > len(weight)):
            # Past C columns it is cheaper to fold W into the rows: (W[c] * normed[i]) . gain[j]
            folded = (normed[:, :, None] * weight).flatten(1, 2)  # [B, R * C, H]
            return sums.add_((gain @ folded.mT).unflatten(-1, (-1, len(weight))).transpose(1, 2))
        if torch.is_grad_enabled():  # making the products again is cheap, and keeping them would double the memory
            return sums.add_(checkpoint(_products, cells, weight, use_reentrant=False, preserve_rng_state=False))
        if not is_cpu(sums):
            return sums.add_(_products(cells, weight))
        step = max(CACHED_CELLS // (len(sums) * sums.shape[2]), 1)
        for rows in (slice(top, top + step) for top in range(0, sums.shape[1], step)):
            sums[:, rows] += _products(cells.part(rows), weight)
        return sums


def _products(cells: Cells, weight: Tensor) -> Tensor:
    return functional.linear(cells.factors.normed[:, :, None] * cells.spread(cells.factors.gain), weight)
