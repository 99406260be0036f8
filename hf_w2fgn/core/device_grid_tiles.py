"""A band of W2NER's grid, in tiles that stay in a cache. The model scores each, and gets the whole grid's values.

A tile is a few short sentences, or some rows of a long one. Its columns are worked out on the host, from shapes alone.
Shapes: B batch, L words, R rows of S cells each, N cells, K classes.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .device_factors import Cells, Factors
from .device_operations import extents, is_cpu, length_groups, part_size, to_device
from .layers_grid import distance_ids
from .scheme_band import UNBOUNDED, Band

TILE_CELLS = 8192
TILE_OVERHEAD = 256  # one more tile costs about as much as so many padded cells
TILE_ROWS = 48  # at least, since a tile also computes the rows within the convolutions' reach of its own
ALL = slice(None)
KEPT_LAYOUTS = 128


class Grid(NamedTuple):
    """What the tiles need of each word."""

    factors: Factors
    subjects: Tensor  # the two [B, L, size] sides of the biaffine term
    objects: Tensor
    word_mask: Tensor

    def part(self, sentences: list[int] | slice, words: slice) -> "Grid":
        return Grid(self.factors.part(sentences, words, words), *(tensor[sentences, words] for tensor in self[1:]))


class Tile(NamedTuple):
    """Some rows of the grid, with the cells around them that the convolutions read."""

    cells: Cells
    mask: Tensor | None  # [B, R, S]: the cells of two real words. None if all are
    subjects: Tensor
    objects: Tensor
    layout: "Layout"

    def scored(self, biaffine: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Of a value for each subject and object, and of one for each cell, the N that this tile scores."""
        return _take(biaffine, self.layout.biaffine_slots), _take(cells, self.layout.slots)


def score_band(
    score_tile: Callable[[Tile], Tensor], grid: Grid, end: int, band: Band, wanted: Band, reach: int
) -> tuple[Tensor, Tensor]:
    """The [N, 3] cells that both bands hold, and their [N, K] logits. Those of padding mean nothing, or are left out.

    No cell has a word from `end` on, and a cell's logits depend on none beyond `reach`. `band` shapes the tiles, so it
    must have plain numbers. In an export's graph, `wanted` has tensors.
    """
    (batch, length), device, cells, logits = grid.word_mask.shape, grid.word_mask.device, [], []
    is_graph = torch.compiler.is_compiling()
    parts = [(grid, torch.arange(batch), 0, length)] if is_graph else _split(grid, band, reach)
    for part, sentences, top, bottom in parts:
        words = part.word_mask.shape[1]
        sizes = words, top, bottom, end if is_graph else min(end, words), band, wanted, reach
        layout = _moved(_lay_out(*sizes), device) if is_graph else _kept_layout(device, *sizes)
        logits.append(score_tile(_cut_tile(part, slice(top, bottom), layout)))
        owners = to_device(sentences, device)[:, None, None].expand(-1, layout.pairs.shape[0], 1)
        cells.append(torch.cat([owners, layout.pairs.expand(owners.shape[0], -1, 2)], 2).flatten(0, 1))
    return torch.cat(cells), torch.cat(logits)


def _ring_width(band: Band, reach: int) -> int:
    """The band's diagonals, twice the reach on each side of them, and the reach at each end of a row."""
    return band.below + band.above + 1 + 6 * reach


def _split(grid: Grid, band: Band, reach: int) -> Iterator[tuple[Grid, Tensor, int, int]]:
    """Each tile's sentences, their places in the batch, its first row and its end."""
    batch, padded = grid.word_mask.shape
    lengths = extents(grid.word_mask) if is_cpu(grid.word_mask) else [padded] * batch
    most, widths = part_size(TILE_CELLS, grid.word_mask), [min(length, _ring_width(band, reach)) for length in lengths]
    for group in length_groups([length * width for length, width in zip(lengths, widths, strict=True)], TILE_OVERHEAD):
        count = max(most // (lengths[group[-1]] * widths[group[-1]]), 1)
        for sentences in (group[start : start + count] for start in range(0, len(group), count)):
            length, width = lengths[sentences[-1]], widths[sentences[-1]]
            # A list of indices would have to be copied to an accelerator.
            chosen = sentences if is_cpu(grid.word_mask) else slice(sentences[0], sentences[-1] + 1)
            part, tiles = grid.part(chosen, slice(length)), max(length // max(TILE_ROWS, most // width, reach), 1)
            for number in range(tiles):
                yield part, torch.tensor(sentences), length * number // tiles, length * (number + 1) // tiles


class Layout(NamedTuple):
    """Where a tile's cells lie. It is the same for all sentences of one length."""

    rows: slice  # those that are computed: the tile's own, and those within the convolutions' reach
    near: slice  # likewise the columns
    columns: slice  # those in which the tile's own rows meet the band
    ids: Tensor  # [R, S] distance ids
    words: Tensor  # [R, S] or [1, S]: each cell's column, counted within `near`
    is_ring: bool
    inside: Tensor  # whether that column exists
    pairs: Tensor  # [N, 2]: i and j of the cells that are scored
    slots: Tensor  # [N]: their places among the R * S cells
    biaffine_slots: Tensor  # and among the tile's own rows times `columns`


def _lay_out(length: int, top: int, bottom: int, end: int, band: Band, wanted: Band, reach: int) -> Layout:
    rows = columns = near = slice(0, length)
    if not torch.compiler.is_compiling():
        around = partial(_around, length, top, bottom)
        rows, columns = around(reach, reach), around(band.below, band.above)
        near = around(band.below + reach, band.above + reach)
    i, j = torch.arange(rows.start, rows.stop)[:, None], torch.arange(near.start, near.stop)[None]
    scored = (i >= top) & (i < bottom)
    width = _ring_width(band, reach)
    if is_ring := width < UNBOUNDED and (torch.compiler.is_compiling() or width < j.shape[1]):
        j, is_first = _ring(i, j, band, reach)
        scored = scored & is_first
    inside = (j >= near.start) & (j < near.stop)
    scored = scored & inside & (i < end) & (j < end)
    slots = (scored & band.holds(i - j) & wanted.holds(i - j)).flatten().nonzero()[:, 0]
    pairs = torch.stack([side.expand(i.shape[0], j.shape[1]).flatten()[slots] for side in (i, j)], 1)
    biaffine_slots = (pairs[:, 0] - top) * (columns.stop - columns.start) + pairs[:, 1] - columns.start
    words = (j - near.start) * inside
    return Layout(rows, near, columns, distance_ids(i - j), words, is_ring, inside, pairs, slots, biaffine_slots)


def _moved(layout: Layout, device: torch.device) -> Layout:
    return Layout._make(to_device(field, device) if isinstance(field, Tensor) else field for field in layout)


@lru_cache(KEPT_LAYOUTS)
@torch.inference_mode(False)  # training may use it later
def _kept_layout(device: torch.device, *sizes: Any) -> Layout:
    return _moved(_lay_out(*sizes), device)


def _cut_tile(grid: Grid, rows: slice, at: Layout) -> Tile:
    cells = Cells(grid.factors.part(ALL, at.rows, at.near), at.ids, at.words if at.is_ring else None)
    mask = grid.word_mask[:, at.rows, None] & grid.word_mask[:, at.near][:, at.words] & at.inside
    is_full = is_cpu(mask) and mask.all()
    return Tile(cells, None if is_full else mask, grid.subjects[:, rows], grid.objects[:, at.columns], at)


def _around(length: int, top: int, bottom: int, before: int, after: int) -> slice:
    return slice(max(top - before, 0), min(bottom + after, length))


def _take(values: Tensor, places: Tensor) -> Tensor:
    """The same N cells of each sentence: [B, R, S, X] -> [B * N, X]."""
    starts = torch.arange(values.shape[0], device=values.device) * (values.shape[1] * values.shape[2])
    return values.flatten(0, 2).index_select(0, (starts[:, None] + places).flatten())


def _ring(i: Tensor, j: Tensor, band: Band, reach: int) -> tuple[Tensor, Tensor]:
    """The [R, S] columns of rows that hold only the band, and whether each is no repeat.

    Column j stands at place j modulo a period, in every row. So neighbours in the grid stay neighbours, and plain
    convolutions give the whole grid's values. Each end of a row repeats the other, since they are neighbours too.
    A graph has one form for all lengths, so columns that are fewer than a ring's stay as they are.
    """
    width = _ring_width(band, reach)
    period, first = width - 2 * reach, i - band.below - 2 * reach
    places = torch.arange(torch.sym_min(width, j.shape[1]))
    is_short = j[:, -1:] - j[:, :1] < width
    ring = first + (places - first) % period
    return torch.where(is_short, j[:, :1] + places, ring), is_short | ((places >= reach) & (places < reach + period))
