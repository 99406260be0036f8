"""The layers of W2NER's grid (Li et al. 2022, arXiv 2112.10070).

Shapes: B batch, L words, H word width, C channels, K classes. Cell (i, j) is row i, column j.

A layer with its own starting values sets them in `reset_parameters` on the module that owns the parameter, because
transformers initialises each module by itself and never through its parent.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import initialization as init

from .device_factors import Cells, FactoredLinear, Factors
from .device_operations import DilatedConv2d
from .scheme_grid import NONE

DISTANCE_IDS = 20


class ZeroLinear(nn.Linear):
    def reset_parameters(self) -> None:
        init.zeros_(self.weight)


class ConditionalLayerNorm(nn.Module):
    """V[i, j] = (g + Wg h_j) * norm(h_i) + (b + Wb h_j), as its three [B, L, H] factors. `Factors` holds them."""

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


def distance_ids(distance: Tensor) -> Tensor:
    """The id of each d = i - j: min(floor(log2 |d|) + 1, 9), plus 9 where d < 0, and 19 where d = 0."""
    buckets = (torch.arange(257)[:, None] >= 2 ** torch.arange(9)).sum(-1)
    return (buckets[distance.abs().clamp(max=256)] + 9 * (distance < 0)).masked_fill(distance == 0, 19)


class PairEmbedding(nn.Module):
    """[distance embedding; region embedding] for each distance id, whose sign gives the region: 2 if i >= j, else 1."""

    def __init__(self, *, distance_size: int, region_size: int) -> None:
        super().__init__()
        self.distance = nn.Embedding(DISTANCE_IDS, distance_size)
        self.region = nn.Embedding(3, region_size)

    def forward(self, ids: Tensor) -> Tensor:
        regions = 2 - ((ids > 9) & (ids < 19)).long()
        return torch.cat([self.distance(ids), self.region(regions)], -1)


class ChannelDropout(nn.Module):
    """Drops a channel from all the cells of a sentence."""

    def __init__(self, *, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)

    def forward(self, cells: Factors) -> Factors:
        channels = cells.pairs.shape[-1] + cells.gain.shape[-1]
        return cells.scaled(self.dropout(cells.normed.new_ones(cells.normed.shape[0], 1, channels)))


class GridProjection(nn.Module):
    """A 1x1 convolution and GELU: G[i, j] = GELU(W [pair(i, j); V[i, j]] + c), which is [B, L, L, C]."""

    def __init__(self, *, input_size: int, channels: int) -> None:
        super().__init__()
        self.linear = FactoredLinear(input_size, channels)

    def forward(self, cells: Cells) -> Tensor:
        return functional.gelu(self.linear(cells))


class DilatedConvolutions(nn.Module):
    """Depthwise 3x3 convolutions with GELU, each fed by the one before: [B, L, L, C] -> Q, [B, L, L, nC]."""

    def __init__(self, *, channels: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.reach = sum(dilations)  # a cell's Q depends on no cell more rows or columns away
        self.layers = nn.ModuleList(
            DilatedConv2d(channels, channels, 3, padding=dilation, dilation=dilation, groups=channels)
            for dilation in dilations
        )

    def forward(self, cells: Tensor, mask: Tensor | None) -> Tensor:
        outputs = [cells.permute(0, 3, 1, 2)]
        for layer in self.layers:
            # Padded cells are zeroed before every layer, so that they look like the border of a sentence alone.
            outputs.append(functional.gelu(layer(outputs[-1] if mask is None else outputs[-1] * mask[:, None])))
        return torch.cat(outputs[1:], 1).permute(0, 2, 3, 1)


class MLP(nn.Module):
    def __init__(self, *, input_size: int, output_size: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(input_size, output_size)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.dropout(functional.gelu(self.linear(self.dropout(inputs))))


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
    """logits[i, j] = Biaffine(MLP(h_i), MLP(h_j)) + Linear(MLP(Q[i, j]))."""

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

    def forward(self, biaffine: Tensor, cells: Tensor) -> Tensor:
        """[N, K] from `biaffine` and [N, nC] -> [N, K], for any cells."""
        return biaffine + self.classifier(self.cell_mlp(cells))

    def sides(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """What `biaffine` takes: [B, L, H] -> two [B, L, size]."""
        return self.row_mlp(words), self.column_mlp(words)
