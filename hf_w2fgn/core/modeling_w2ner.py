"""W2NER: unified named-entity recognition as word-word relation classification (Li et al. 2022)."""

from functools import partial
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel

from .configuration_w2ner import W2NERConfig
from .decoding_options import Search
from .decoding_outputs import GridOutput
from .device_factors import Factors
from .device_grid_tiles import Grid, Tile, score_band
from .device_operations import DeviceBiLSTM, pad_to, padded_length, with_quick_dropout
from .entities import IGNORE
from .layers_grid import (
    DISTANCE_IDS,
    ChannelDropout,
    ConditionalLayerNorm,
    CoPredictor,
    DilatedConvolutions,
    GridProjection,
    PairEmbedding,
)
from .modeling_w2fgn import W2FGNModel
from .scheme_band import UNBOUNDED, Band
from .scheme_grid import NONE

OUTSIDE = -100.0  # the logit of each class but NONE in a cell that is not computed


class W2NERModel(W2FGNModel):
    config_class = W2NERConfig
    label_axes = 2
    label_weights = {"predictor.biaffine.weight": 1, "predictor.classifier.weight": 1, "predictor.classifier.bias": 1}

    def __init__(self, config: W2NERConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        hidden_size, channels = config.lstm_hidden_size, config.conv_hidden_size
        self.bilstm = DeviceBiLSTM(input_size=self.word_size, hidden_size=hidden_size)
        self.layer_norm = ConditionalLayerNorm(hidden_size=hidden_size)
        self.pairs = PairEmbedding(
            distance_size=config.distance_embedding_size, region_size=config.region_embedding_size
        )
        self.channel_dropout = ChannelDropout(dropout=config.channel_dropout)
        pair_size = config.distance_embedding_size + config.region_embedding_size
        self.projection = GridProjection(input_size=pair_size + hidden_size, channels=channels)
        self.convolutions = DilatedConvolutions(channels=channels, dilations=config.dilations)
        self.predictor = CoPredictor(
            hidden_size=hidden_size,
            biaffine_size=config.biaffine_size,
            cell_size=channels * len(config.dilations),
            mlp_size=config.grid_mlp_size,
            classes=cast(int, config.num_labels),
            dropout=config.output_dropout,
            none_bias=config.none_bias,
        )
        with_quick_dropout(self.predictor)
        self.post_init()

    def score_grid(self, words: Tensor, word_mask: Tensor, band: Band, wanted: Band) -> tuple[Tensor, Tensor]:
        """The paper's network, from [B, L, word_size] vectors to the [N, 3] cells of a band and their [N, K] logits.

        These steps take each word by itself. `score_band` then cuts the grid into tiles, for `score_tile`.
        """
        length = word_mask.shape[1]
        pad = partial(pad_to, padded_length(length, words))
        words = pad(self.bilstm(words, word_mask))  # H
        subjects, objects = self.predictor.sides(words)  # s and o
        pairs = self.layer_norm(words)  # V, by conditional layer normalisation
        embeddings = self.pairs(torch.arange(DISTANCE_IDS, device=words.device))  # distance and region
        cells = self.channel_dropout(Factors(embeddings.expand(words.shape[0], -1, -1), *pairs))
        grid = Grid(cells, subjects, objects, pad(word_mask))
        return score_band(self.score_tile, grid, length, band, wanted, getattr(self.convolutions, "reach", UNBOUNDED))

    def score_tile(self, tile: Tile) -> Tensor:
        """The steps that take pairs of words."""
        cells = self.projection(tile.cells)  # C
        cells = self.convolutions(cells, tile.mask)  # Q
        biaffine = self.predictor.biaffine(tile.subjects, tile.objects)  # y'
        return self.predictor(*tile.scored(biaffine, cells))  # y' + y'', where y'' is an MLP of Q

    def run_head(
        self, words: Tensor, word_mask: Tensor, labels: Tensor | None, unmarked: Tensor | None, search: Search | None
    ) -> GridOutput:
        band = cast(W2NERConfig, self.config).band
        logits: Any
        if search is not None and labels is None:
            wanted = search.band
            if not torch.compiler.is_compiling():
                band = wanted = band.common(Band(*map(int, wanted)))
            cells, logits = self.score_grid(words, word_mask, band, wanted)
            return GridOutput(logits=logits, cells=cells)
        cells, logits = self.score_grid(words, word_mask, band, band)
        places, loss = cells.unbind(1), None
        if labels is not None:
            loss = grid_loss(logits.float(), labels[places], None if unmarked is None else unmarked[places[0]])
        whole = logits.new_full((*word_mask.shape, word_mask.shape[1], logits.shape[1]), OUTSIDE)
        whole[..., NONE] = 0.0
        return GridOutput(loss=cast(Any, loss), logits=whole.index_put_(places, logits))

    def loss_units(self, labels: Tensor) -> Tensor:
        return labels.diagonal(dim1=1, dim2=2) if self.config.loss_normalization == "words" else labels

    def window_bytes(self, words: int, pieces: int, *, itemsize: int, training: bool, whole: bool = True) -> int:
        config: Any = self.config
        cells = words * min(words, sum(config.band) + 1)
        # What the backward pass needs of the convolutions and the MLP.
        kept = training * cells * (config.conv_hidden_size * (1 + 3 * len(config.dilations)) + 2 * config.grid_mlp_size)
        grid = (kept + (words**2 if whole else cells) * config.num_labels) * itemsize + 24 * cells
        return max(grid, super().window_bytes(words, pieces, itemsize=itemsize, training=training))


def grid_loss(logits: Tensor, labels: Tensor, unmarked: Tensor | None) -> Tensor:
    """The summed cross-entropy of N cells. One that is labelled NONE has any of its [N, K] `unmarked` classes."""
    if unmarked is None:
        return functional.cross_entropy(logits, labels, ignore_index=IGNORE, reduction="sum")
    losses = logits.logsumexp(-1) - logits.masked_fill(~unmarked, -torch.inf).logsumexp(-1)
    return (losses * (labels == NONE)).sum() + grid_loss(logits, labels.masked_fill(labels == NONE, IGNORE), None)
