"""W2NER: unified named-entity recognition as word-word relation classification (Li et al. 2022)."""

from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel

from .configuration_w2ner import W2NERConfig
from .devices import PackedBiLSTM, with_quick_dropout
from .entities import IGNORE
from .factors import Cells
from .layers_grid import (
    DISTANCE_IDS,
    ChannelDropout,
    ConditionalLayerNorm,
    CoPredictor,
    DilatedConvolutions,
    GridProjection,
    PairEmbedding,
    distance_ids,
)
from .modeling_w2fgn import W2FGNModel
from .picking import GridOutput, Limits
from .scheme_grid import NONE
from .tiling_grid import score_grid, search_grid


class W2NERModel(W2FGNModel):
    config_class = W2NERConfig
    label_axes = 2
    label_weights = {"predictor.biaffine.weight": 1, "predictor.classifier.weight": 1, "predictor.classifier.bias": 1}

    def __init__(self, config: W2NERConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        hidden_size, channels = config.lstm_hidden_size, config.conv_hidden_size
        self.bilstm = PackedBiLSTM(input_size=self.word_size, hidden_size=hidden_size)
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

    def run_head(
        self, words: Tensor, word_mask: Tensor, labels: Tensor | None, unmarked: Tensor | None, limits: Limits | None
    ) -> GridOutput:
        words = self.bilstm(words, word_mask)
        biaffine = self.predictor.score_words(words)
        pairs = self.pairs(torch.arange(DISTANCE_IDS, device=words.device)).expand(words.shape[0], -1, -1)
        cells = self.channel_dropout(Cells(distance_ids(words.shape[1], words.device), pairs, *self.layer_norm(words)))
        # Part by part, both compute predictor(biaffine, convolutions(projection(cells), mask)).
        logits: Any
        if limits is not None and labels is None:
            places, logits = search_grid(self, cells, biaffine, word_mask, limits)
            return GridOutput(logits=logits, cells=places)
        logits = score_grid(self, cells, biaffine, word_mask)
        if labels is None:
            return GridOutput(logits=logits)
        loss: Any = grid_loss(logits.float(), labels, unmarked)
        return GridOutput(loss=loss, logits=logits)

    def loss_units(self, labels: Tensor) -> Tensor:
        return labels.diagonal(dim1=1, dim2=2) if self.config.loss_normalization == "words" else labels

    def window_bytes(self, words: int, pieces: int, *, itemsize: int, training: bool) -> int:
        config: Any = self.config
        values = 2 * cast(int, config.num_labels)  # the two terms of the logits
        if training:  # what the backward pass needs of the convolutions and the MLP
            values += config.conv_hidden_size * (1 + 3 * len(config.dilations)) + 2 * config.grid_mlp_size
        grid = words**2 * (values * itemsize + 8)  # with the distance ids
        return max(grid, super().window_bytes(words, pieces, itemsize=itemsize, training=training))


def grid_loss(logits: Tensor, labels: Tensor, unmarked: Tensor | None) -> Tensor:
    """The summed cross-entropy. A cell labelled NONE has any of its row's [B, K] `unmarked` classes."""
    if unmarked is None:
        return functional.cross_entropy(logits.flatten(0, 2), labels.flatten(), ignore_index=IGNORE, reduction="sum")
    losses = logits.logsumexp(-1) - logits.masked_fill(~unmarked[:, None, None], -torch.inf).logsumexp(-1)
    return (losses * (labels == NONE)).sum() + grid_loss(logits, labels.masked_fill(labels == NONE, IGNORE), None)
