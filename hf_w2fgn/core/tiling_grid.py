"""W2NER's grid in parts that stay in a cache. Each part goes through the model's own layers, so the values are those of

    predictor(biaffine, convolutions(projection(cells), mask))

A tile is a few whole sentences. A long sentence is a tile by itself, and is computed in bands of rows.
Shapes: B batch, L words, R rows and W columns of a band, N cells, C channels, K classes.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .devices import extents, is_cpu, length_groups, part_size
from .factors import Cells
from .picking import Limits, pick_cells

TILE_CELLS = 6144
TILE_OVERHEAD = 256  # one more tile costs about as much as so many padded cells
BAND_CELLS = 4096
BAND_ROWS = 24  # at least, since the convolutions also compute the rows within their reach of a band
SCORED_CELLS = 512  # in a search, the co-predictor takes so many at a time
ALL = slice(None)


def score_grid(model: Any, cells: Cells, biaffine: Tensor, word_mask: Tensor) -> Tensor:
    """The [B, L, L, K] logits. Those of padding mean nothing."""
    if torch.compiler.is_compiling():
        return Tile(model, cells, biaffine, word_mask).score_all()
    order, parts = [], []
    for sentences, tile in _tiles(model, cells, biaffine, word_mask):
        margin = word_mask.shape[1] - tile.length
        parts.append(functional.pad(tile.score_all(), (0, 0, 0, margin, 0, margin)))
        order += sentences
    logits = torch.cat(parts)
    return logits if order == sorted(order) else logits[torch.tensor(order).argsort()]


def search_grid(model: Any, cells: Cells, biaffine: Tensor, word_mask: Tensor, limits: Limits) -> tuple[Tensor, Tensor]:
    """What `pick_cells` picks from the whole grid, without scoring the cells that it never reads."""
    if torch.compiler.is_compiling():
        return pick_cells(Tile(model, cells, biaffine, word_mask).score, word_mask, limits)
    found = []
    for sentences, tile in _tiles(model, cells, biaffine, word_mask):
        places, logits = pick_cells(tile.score, tile.word_mask, limits)
        places[:, 0] = torch.tensor(sentences)[places[:, 0]]
        found.append((places, logits))
    return torch.cat([places for places, _ in found]), torch.cat([logits for _, logits in found])


def _tiles(model: Any, cells: Cells, biaffine: Tensor, word_mask: Tensor) -> Iterator[tuple[list[int], "Tile"]]:
    lengths = extents(word_mask) if is_cpu(word_mask) else [word_mask.shape[1]] * len(word_mask)
    most = part_size(TILE_CELLS, word_mask)
    for group in length_groups([length**2 for length in lengths], TILE_OVERHEAD):
        count = max(most // lengths[group[-1]] ** 2, 1)
        for sentences in (group[start : start + count] for start in range(0, len(group), count)):
            # A list of indices would have to be copied to an accelerator.
            chosen = sentences if is_cpu(word_mask) else slice(sentences[0], sentences[-1] + 1)
            words = slice(lengths[sentences[-1]])
            own = cells.part(chosen, words, words), biaffine[chosen, words, words], word_mask[chosen, words]
            yield sentences, Tile(model, *own, in_bands=words.stop**2 > most and hasattr(model.convolutions, "reach"))


class Tile:
    def __init__(self, model: Any, cells: Cells, biaffine: Tensor, word_mask: Tensor, in_bands: bool = False) -> None:
        self.model, self.cells, self.biaffine, self.word_mask = model, cells, biaffine, word_mask
        self.length, self.in_bands = word_mask.shape[1], in_bands
        self._whole: Tensor | None = None  # Q of every cell, which is kept because a search asks twice

    def score_all(self) -> Tensor:
        """[B, L, L, K]"""
        return torch.cat([self.model.predictor(self.biaffine[:, rows], own) for rows, _, own in self._bands()], 1)

    def score(self, wanted: Tensor) -> Tensor:
        """The [N, K] logits of the cells of a [B, L, L] mask."""
        scores = []
        for rows, columns, convolved in self._bands(wanted):
            places = wanted[:, rows, columns].flatten().nonzero()[:, 0]
            sides = self.biaffine[:, rows, columns].flatten(0, 2), convolved.flatten(0, 2)
            for chunk in places.split(SCORED_CELLS) if is_cpu(places) else [places]:
                scores.append(self.model.predictor(*(side.index_select(0, chunk) for side in sides)))
        return torch.cat(scores)

    def _bands(self, wanted: Tensor | None = None) -> Iterator[tuple[slice, slice, Tensor]]:
        """Each band's rows, its columns and its Q. Cells that are not `wanted` may be wrong."""
        if not self.in_bands:
            if self._whole is None:
                self._whole = self._convolve(self.model.projection(self.cells), ALL, ALL)
            yield ALL, ALL, self._whole
            return
        reach, start, above = self.model.convolutions.reach, 0, list[Tensor]()
        height = max(BAND_ROWS, part_size(BAND_CELLS, self.word_mask) // self.length, reach + 1)
        for top in range(0, self.length, height):
            bottom = min(top + height, self.length)
            columns = self._columns(wanted, start, bottom + reach)
            fresh = self.model.projection(self.cells.part(ALL, slice(top, bottom), columns))
            projected = torch.cat([*(rows[:, :, columns] for rows in above), fresh], 1)
            # The last rows wait for the next band, whose first rows they need. No row is projected twice.
            first, stop = bottom - projected.shape[1], bottom - reach * (bottom < self.length)
            convolved = self._convolve(projected, slice(first, bottom), columns)
            yield slice(start, stop), columns, convolved[:, start - first : stop - first]
            above = [functional.pad(projected[:, -2 * reach :], (0, 0, columns.start, self.length - columns.stop))]
            start = stop

    def _columns(self, wanted: Tensor | None, start: int, stop: int) -> slice:
        """Those within reach of a wanted cell of these rows."""
        if wanted is None:
            return slice(0, self.length)
        reach, near = self.model.convolutions.reach, wanted[0, start:stop].any(0).nonzero()[:, 0].tolist()
        return slice(max(near[0] - reach, 0), min(near[-1] + 1 + reach, self.length)) if near else slice(0, 1)

    def _convolve(self, projected: Tensor, rows: slice, columns: slice) -> Tensor:
        if is_cpu(self.word_mask) and self.word_mask.all():
            return self.model.convolutions(projected, None)
        return self.model.convolutions(projected, self.word_mask[:, rows, None] & self.word_mask[:, None, columns])
