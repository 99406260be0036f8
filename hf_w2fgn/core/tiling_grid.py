"""W2NER's grid in tiles that stay in a cache, with the values of the formulas in `layers_grid`.

A tile is several short sentences, or else a band of one sentence's rows. A band spans only the columns that the wanted
cells need. Shapes: B batch, L words, R rows and W columns of a band, H word width, C channels, K classes.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from .devices import can_tile, extents, is_cpu, length_groups, part_size
from .layers_grid import (
    DISTANCE_IDS,
    ConditionalLayerNorm,
    CoPredictor,
    DilatedConvolutions,
    GridProjection,
    distance_ids,
)
from .options import Search
from .picking import search_cells

TILE_CELLS = 6144
BAND_CELLS = 4096  # each convolution holds a band more, to read ahead
TILE_OVERHEAD = 256  # one more tile costs about as much as so many padded cells


class Band(NamedTuple):
    rows: slice
    columns: slice
    layers: list[Tensor]  # [B, R, W, C] after the projection and after each convolution so far


def is_tiled(model: Any, words: Tensor) -> bool:
    """A layer that a subclass has swapped runs its own `forward`."""
    layers = [model.layer_norm, model.projection, model.convolutions, model.predictor]
    stock = [ConditionalLayerNorm, GridProjection, DilatedConvolutions, CoPredictor]
    return list(map(type, layers)) == stock and can_tile(words, *layers)


def score_grid(model: Any, words: Tensor, word_mask: Tensor) -> Tensor:
    """[B, L, H] -> [B, L, L, K]"""
    logits = model.predictor.score_words(words)
    order, scores = [], []
    for rows, tile in _tiles(model, words, word_mask):
        own = torch.cat([model.predictor.score_cells(torch.cat(band.layers[1:], -1)) for band in tile.bands()], 1)
        margin = words.shape[1] - tile.length
        scores.append(functional.pad(own, (0, 0, 0, margin, 0, margin)) if margin else own)
        order += rows
    cells = torch.cat(scores)
    return logits + (cells if order == sorted(order) else cells[torch.tensor(order).argsort()])


def search_grid(model: Any, words: Tensor, word_mask: Tensor, search: Search) -> tuple[Tensor, Tensor]:
    """What `search_cells` picks from the whole grid, without scoring the cells that it never reads."""
    biaffine = model.predictor.score_words(words)
    found = []
    for rows, tile in _tiles(model, words, word_mask):
        own = biaffine[rows, : tile.length, : tile.length]
        cells, logits = search_cells(lambda wanted: tile.score(wanted) + own[wanted], tile.mask, search)  # noqa: B023
        cells[:, 0] = torch.tensor(rows)[cells[:, 0]]
        found.append((cells, logits))
    return torch.cat([cells for cells, _ in found]), torch.cat([logits for _, logits in found])


def _tiles(model: Any, words: Tensor, word_mask: Tensor) -> Iterator[tuple[list[int], "Tile"]]:
    lengths = extents(word_mask) if is_cpu(words) else [words.shape[1]] * len(words)
    factors = projection_factors(model, words)
    for group in length_groups([length**2 for length in lengths], TILE_OVERHEAD):
        count = max(part_size(TILE_CELLS, words) // lengths[group[-1]] ** 2, 1)
        for rows in (group[start : start + count] for start in range(0, len(group), count)):
            # A list of indices would have to be copied to an accelerator.
            chosen = rows if is_cpu(words) else slice(rows[0], rows[-1] + 1)
            table, *others = (own[chosen] for own in (*factors, word_mask))
            yield rows, Tile(model, table, *(own[:, : lengths[rows[-1]]] for own in others))


def projection_factors(model: Any, words: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The projection's W is linear, so the cells that it reads are never built.

    The table of pairs and V's bias pass through it once, and channel dropout scales the factors.
    """
    projection, (normed, gain, bias) = model.projection, model.layer_norm.factors(words)
    scales = projection.dropout(normed.new_ones(words.shape[0], 1, sum(projection.sizes)))
    (pair_scale, scale), (pair_weight, weight) = (
        own.split(projection.sizes, -1) for own in (scales, projection.linear.weight)
    )
    pairs = model.pairs(torch.arange(DISTANCE_IDS, device=words.device))
    table = functional.linear(pairs * pair_scale, pair_weight, projection.linear.bias)  # [B, 20, C]
    return table, normed, gain * scale, functional.linear(bias * scale, weight)


class Tile:
    def __init__(self, model: Any, table: Tensor, normed: Tensor, gain: Tensor, bias: Tensor, mask: Tensor) -> None:
        self.model, self.table, self.normed, self.gain, self.bias, self.mask = model, table, normed, gain, bias, mask
        self.length = self.height = mask.shape[1]
        self.padded = not (is_cpu(mask) and mask.all())
        self.ids = distance_ids(self.length, mask.device)
        self.reaches = [layer.dilation[0] for layer in model.convolutions.layers]
        if self.length**2 > part_size(TILE_CELLS, mask):
            self.height = max(part_size(BAND_CELLS, mask) // self.length, *self.reaches)
        self._whole: list[Band] = []

    def score(self, wanted: Tensor) -> Tensor:
        """The convolutions' term of the logits, [N, K], for the cells of a [B, L, L] mask."""
        if self.height >= self.length:  # kept, since a search asks twice
            self._whole = self._whole or list(self.bands())
        scores = []
        for band in self._whole or self.bands(wanted[0]):
            places = wanted[:, band.rows, band.columns].flatten().nonzero()[:, 0]
            cells = [layer.flatten(0, 2).index_select(0, places) for layer in band.layers[1:]]
            scores.append(self.model.predictor.score_cells(torch.cat(cells, -1)))
        return torch.cat(scores)

    def bands(self, wanted: Tensor | None = None) -> Iterable[Band]:
        """Each convolution reads one band ahead, so no row is computed twice. Cells not `wanted` may be wrong."""
        spans = [slice(start, min(start + self.height, self.length)) for start in range(0, self.length, self.height)]
        places = ((rows, self._columns(rows, wanted)) for rows in spans)
        bands: Iterable[Band] = (Band(*place, [self._project(*place)]) for place in places)
        for layer in self.model.convolutions.layers:
            bands = self._add_layer(layer, bands)
        return bands

    def _columns(self, rows: slice, wanted: Tensor | None) -> slice:
        if wanted is None:
            return slice(0, self.length)
        halo = sum(self.reaches)
        near = wanted[max(rows.start - halo, 0) : rows.stop + halo].any(0).nonzero()[:, 0].tolist()
        return slice(max(near[0] - halo, 0), min(near[-1] + 1 + halo, self.length)) if near else slice(0, 1)

    def _project(self, rows: slice, columns: slice) -> Tensor:
        """Past C columns it is cheaper to fold W into the rows: (W V)[i, j, c] = (W[c] * norm(h_i)) . gain_j + ..."""
        normed, gain, ids = self.normed[:, rows], self.gain[:, columns], self.ids[rows, columns]
        weight = self.model.projection.linear.weight[:, -gain.shape[-1] :]
        if gain.shape[1] > len(weight):
            folded = (normed[:, :, None] * weight).flatten(1, 2)  # [B, R * C, H]
            cells = (gain @ folded.mT).unflatten(-1, (len(ids), -1)).transpose(1, 2)
        else:
            cells = functional.linear(normed[:, :, None] * gain[:, None], weight)
        if torch.is_grad_enabled():  # the gradient of a lookup this large is far slower than that of a product
            pairs = functional.one_hot(ids.flatten(), DISTANCE_IDS).to(self.table.dtype) @ self.table
        else:
            pairs = self.table.index_select(1, ids.flatten())
        return _gelu(pairs.view(cells.shape).add_(self.bias[:, None, columns]).add_(cells))

    def _add_layer(self, layer: Any, bands: Iterable[Band]) -> Iterator[Band]:
        reach, above = layer.dilation[0], None
        inputs = ((band, self._masked(band)) for band in bands)
        for (band, cells), (following, below) in pairwise(chain(inputs, [cast(Any, (None, None))])):
            if self.height >= self.length:
                outputs = _convolve(layer, cells, (reach, reach))
            else:
                edge = cells.new_zeros(len(cells), reach, *cells.shape[2:])
                top = edge if above is None else _refit(*above, band.columns, reach)
                bottom = edge if below is None else _refit(below[:, :reach], following.columns, band.columns, reach)
                outputs = _convolve(layer, torch.cat([top, cells, bottom], 1), (0, reach))
                above = cells[:, -reach:], band.columns
            yield band._replace(layers=[*band.layers, _gelu(outputs)])

    def _masked(self, band: Band) -> Tensor:
        if not self.padded:
            return band.layers[-1]
        return band.layers[-1] * (self.mask[:, band.rows, None] & self.mask[:, None, band.columns])[..., None]


def _refit(cells: Tensor, columns: slice, target: slice, height: int) -> Tensor:
    """A neighbour's rows over the `target` columns and of this height, with zeros where it has none."""
    start, stop = max(columns.start, target.start), min(columns.stop, target.stop)
    if start >= stop:
        return cells.new_zeros(len(cells), height, target.stop - target.start, cells.shape[-1])
    shared = cells[:, :, start - columns.start : stop - columns.start]
    return functional.pad(shared, (0, 0, start - target.start, target.stop - stop, 0, height - cells.shape[1]))


def _gelu(values: Tensor) -> Tensor:
    """In place where no gradient is wanted: fresh memory for the cells can cost more than the function."""
    return functional.gelu(values) if values.requires_grad else torch.ops.aten.gelu_(values)


def _convolve(layer: nn.Conv2d, cells: Tensor, padding: tuple[int, int]) -> Tensor:
    """A CPU trains it in float32 at least: in bfloat16, torch 2.13 gets the gradient of dilated weights wrong."""
    settings, images = (1, padding, layer.dilation, layer.groups), cells.permute(0, 3, 1, 2)
    if not (is_cpu(cells) and torch.is_grad_enabled()):
        return functional.conv2d(images, layer.weight, layer.bias, *settings).permute(0, 2, 3, 1)
    dtype = torch.promote_types(cells.dtype, torch.float32)
    inputs, weight, bias = (cast(Tensor, own).to(dtype) for own in (images, layer.weight, layer.bias))
    with torch.autocast("cpu", enabled=False):
        return functional.conv2d(inputs, weight, bias, *settings).to(cells.dtype).permute(0, 2, 3, 1)
