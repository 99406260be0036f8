"""The layers of W2NER's grid (Li et al. 2022, arXiv 2112.10070).

Shapes: B batch, L words, R rows of a band, H word width, C channels, K classes. Cell (i, j) is row i, column j.

A layer with its own starting values sets them in `reset_parameters` on the module that owns the parameter, because
transformers initialises each module by itself and never through its parent.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization as init

from .devices import Dropout, is_cpu
from .scheme_grid import NONE

DISTANCE_IDS = 20


def _gelu(values: Tensor) -> Tensor:
    """In place where no gradient is wanted: fresh memory for the cells can cost more than the function."""
    return functional.gelu(values) if values.requires_grad else torch.ops.aten.gelu_(values)


class ZeroLinear(nn.Linear):
    def reset_parameters(self) -> None:
        init.zeros_(self.weight)


class ConditionalLayerNorm(nn.Module):
    """V[i, j] = (g + Wg h_j) * norm(h_i) + (b + Wb h_j), returned as its three [B, L, H] factors."""

    def __init__(self, *, hidden_size: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(hidden_size))
        self.bias = nn.Parameter(torch.zeros(hidden_size))
        self.gain_projection = ZeroLinear(hidden_size, hidden_size, bias=False)
        self.bias_projection = ZeroLinear(hidden_size, hidden_size, bias=False)

    def reset_parameters(self) -> None:
        init.ones_(self.gain)
        init.zeros_(self.bias)

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        normed = functional.layer_norm(words, words.shape[-1:], eps=1e-12)
        return normed, self.gain + self.gain_projection(words), self.bias + self.bias_projection(words)


def distance_ids(length: int, device: torch.device | None = None) -> Tensor:
    """[L, L] ids of d = i - j: min(floor(log2 |d|) + 1, 9), plus 9 where d < 0, and 19 where d = 0."""
    positions = torch.arange(length, device=device)
    distance = positions[:, None] - positions
    bucket = torch.bucketize(distance.abs(), 2 ** torch.arange(9, device=device), right=True)
    return (bucket + 9 * (distance < 0)).masked_fill(distance == 0, 19)


class PairEmbedding(nn.Module):
    """[distance embedding; region embedding] for each distance id, whose sign gives the region: 2 if i >= j, else 1."""

    def __init__(self, *, distance_size: int, region_size: int) -> None:
        super().__init__()
        self.distance = nn.Embedding(DISTANCE_IDS, distance_size)
        self.region = nn.Embedding(3, region_size)

    def forward(self, ids: Tensor) -> Tensor:
        regions = 2 - ((ids > 9) & (ids < 19)).long()
        return torch.cat([self.distance(ids), self.region(regions)], -1)


class GridProjection(nn.Module):
    """Channel dropout, a 1x1 convolution and GELU: G[i, j] = GELU(W dropout([pair(i, j); V[i, j]]) + c).

    W is linear, so the cells that it reads are never built. The pair table and V's bias pass through it once, and
    dropout scales the factors. Past C words it is cheaper still to fold W into the rows:
    (W V)[i, j, c] = (W[c] * norm(h_i)) . gain_j + (W bias_j)[c], with [B, R, C, H] in place of [B, R, L, H].
    """

    def __init__(self, *, pair_size: int, hidden_size: int, channels: int, dropout: float) -> None:
        super().__init__()
        self.sizes = [pair_size, hidden_size]
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(pair_size + hidden_size, channels)

    def forward(self, pairs: Tensor, normed: Tensor, gain: Tensor, bias: Tensor, height: int) -> Iterator[Tensor]:
        """Yield the [B, R, L, C] cells of each band of `height` rows."""
        batch, length, _ = normed.shape
        pair_scale, scale = self.dropout(normed.new_ones(batch, 1, sum(self.sizes))).split(self.sizes, -1)
        pair_weight, weight = self.linear.weight.split(self.sizes, -1)
        table = functional.linear(pairs * pair_scale, pair_weight, self.linear.bias)  # [B, 20, C]
        column_bias = functional.linear(bias * scale, weight)[:, None]  # [B, 1, L, C]
        gain = gain * scale
        for rows, ids in zip(normed.split(height, 1), distance_ids(length, normed.device).split(height), strict=True):
            if length > len(weight):
                folded = (rows[:, :, None] * weight).flatten(1, 2)  # [B, R * C, H]
                cells = (gain @ folded.mT).unflatten(-1, (len(ids), -1)).transpose(1, 2)
            else:
                cells = functional.linear(rows[:, :, None] * gain[:, None], weight)
            # A product with one-hot rows, because the gradient of a lookup this large is far slower.
            chosen = functional.one_hot(ids.flatten(), DISTANCE_IDS).to(table.dtype)
            yield _gelu(((chosen @ table).view(cells.shape) + column_bias).add_(cells))


def _convolve(layer: nn.Conv2d, cells: Tensor, padding: tuple[int, int]) -> Tensor:
    """A CPU trains it in float32 at least: in bfloat16, torch 2.13 gets the gradient of dilated weights wrong."""
    settings = (1, padding, layer.dilation, layer.groups)
    if not (is_cpu(cells) and torch.is_grad_enabled()):
        return functional.conv2d(cells, layer.weight, layer.bias, *settings)
    dtype = torch.promote_types(cells.dtype, torch.float32)
    inputs, weight, bias = (cast(Tensor, own).to(dtype) for own in (cells, layer.weight, layer.bias))
    with torch.autocast("cpu", enabled=False):
        return functional.conv2d(inputs, weight, bias, *settings).to(cells.dtype)


class DilatedConvolutions(nn.Module):
    """Depthwise 3x3 convolutions with GELU, each fed by the one before: bands of [B, R, L, C] -> Q, [B, R, L, nC].

    Each layer reads one band ahead, so no row is computed twice. Only the last band may be lower than a dilation.
    """

    def __init__(self, *, channels: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation, groups=channels)
            for dilation in dilations
        )

    def forward(self, bands: Iterable[Tensor], masks: Sequence[Tensor]) -> Iterator[Tensor]:
        stacks: Iterable[list[Tensor]] = ([band] for band in bands)
        for layer in self.layers:
            stacks = self._add_layer(layer, stacks, masks)
        return (torch.cat(stack[1:], -1) for stack in stacks)

    @staticmethod
    def _add_layer(layer: Any, stacks: Iterable[list[Tensor]], masks: Sequence[Tensor]) -> Iterator[list[Tensor]]:
        """To each band's stack of cells, add the layer's output for the last of them."""
        reach = layer.dilation[0]
        # Padded cells are zeroed before every layer, so that they look like the border of a sentence alone.
        inputs = ((stack, stack[-1] * mask[..., None]) for stack, mask in zip(stacks, masks, strict=True))
        above, end = None, cast(Any, ([], None))
        for (stack, cells), (_, below) in pairwise(chain(inputs, [end])):
            if len(masks) == 1:
                outputs = _convolve(layer, cells.permute(0, 3, 1, 2), (reach, reach))
            else:
                edge = cells.new_zeros(len(cells), reach, *cells.shape[2:])
                below = edge if below is None else torch.cat([below[:, :reach], edge[:, below.shape[1] :]], 1)
                rows = torch.cat([edge if above is None else above, cells, below], 1).permute(0, 3, 1, 2)
                outputs = _convolve(layer, rows, (0, reach))
                above = cells[:, -reach:]
            yield [*stack, _gelu(outputs.permute(0, 2, 3, 1))]


class MLP(nn.Module):
    def __init__(self, *, input_size: int, output_size: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.linear = nn.Linear(input_size, output_size)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.dropout(_gelu(self.linear(self.dropout(inputs))))


class Biaffine(nn.Module):
    """y[i, j] = [s_i; 1]' U [t_j; 1]: two [B, L, size] -> [B, L, L, K]."""

    def __init__(self, *, size: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(classes, size + 1, size + 1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.xavier_normal_(self.weight)

    def forward(self, rows: Tensor, columns: Tensor) -> Tensor:
        rows, columns = (functional.pad(side, (0, 1), value=1.0) for side in (rows, columns))
        projected = functional.linear(columns, self.weight.flatten(0, 1)).unflatten(-1, self.weight.shape[:2])
        return torch.einsum("bis,bjks->bijk", rows, projected)


class CellClassifier(nn.Linear):
    """A linear layer that starts in favour of NONE."""

    def __init__(self, *, input_size: int, classes: int, none_bias: float) -> None:
        self.none_bias = none_bias
        super().__init__(input_size, classes)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        start = self.bias.detach().clone()
        start[NONE] += self.none_bias
        init.copy_(self.bias, start)


class CoPredictor(nn.Module):
    """logits[i, j] = Biaffine(MLP(h_i), MLP(h_j)) + Linear(MLP(Q[i, j])).

    Q comes in bands, so each term is a method of its own.
    """

    def __init__(
        self,
        *,
        hidden_size: int,
        biaffine_size: int,
        cell_size: int,
        mlp_size: int,
        classes: int,
        dropout: float,
        none_bias: float,
    ) -> None:
        super().__init__()
        self.row_mlp = MLP(input_size=hidden_size, output_size=biaffine_size, dropout=dropout)
        self.column_mlp = MLP(input_size=hidden_size, output_size=biaffine_size, dropout=dropout)
        self.biaffine = Biaffine(size=biaffine_size, classes=classes)
        self.cell_mlp = MLP(input_size=cell_size, output_size=mlp_size, dropout=dropout)
        self.classifier = CellClassifier(input_size=mlp_size, classes=classes, none_bias=none_bias)

    def score_words(self, words: Tensor) -> Tensor:
        return self.biaffine(self.row_mlp(words), self.column_mlp(words))

    def score_cells(self, cells: Tensor) -> Tensor:
        return self.classifier(self.cell_mlp(cells))
