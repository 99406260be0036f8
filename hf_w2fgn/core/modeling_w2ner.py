"""W2NER: unified named-entity recognition as word-word relation classification (Li et al. 2022)."""

from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.modeling_outputs import TokenClassifierOutput

from .configuration_w2ner import W2NERConfig
from .devices import part_size
from .entities import IGNORE
from .layers_grid import (
    DISTANCE_IDS,
    ConditionalLayerNorm,
    CoPredictor,
    DilatedConvolutions,
    GridProjection,
    PairEmbedding,
)
from .layers_word import BiLSTM
from .modeling_w2fgn import W2FGNModel

# The grid runs in tiles of about so many cells: several whole sentences, or else a band of one sentence's rows.
TILE_CELLS = 6144
BAND_CELLS = 4096  # each convolution holds a band more, to read ahead


class W2NERModel(W2FGNModel):
    config_class = W2NERConfig
    label_axes = 2
    label_weights = {"predictor.biaffine.weight": 1, "predictor.classifier.weight": 1, "predictor.classifier.bias": 1}

    def __init__(self, config: W2NERConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        hidden_size, channels = config.lstm_hidden_size, config.conv_hidden_size
        self.bilstm = BiLSTM(input_size=self.word_size, hidden_size=hidden_size)
        self.layer_norm = ConditionalLayerNorm(hidden_size=hidden_size)
        self.pairs = PairEmbedding(
            distance_size=config.distance_embedding_size, region_size=config.region_embedding_size
        )
        self.projection = GridProjection(
            pair_size=config.distance_embedding_size + config.region_embedding_size,
            hidden_size=hidden_size,
            channels=channels,
            dropout=config.channel_dropout,
        )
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
        self.post_init()

    def run_head(self, words: Tensor, word_mask: Tensor, labels: Tensor | None) -> TokenClassifierOutput:
        logits: Any = self.score_grid(self.bilstm(words, word_mask), word_mask)
        if labels is None:
            return TokenClassifierOutput(logits=logits)
        loss: Any = functional.cross_entropy(
            logits.flatten(0, 2).float(), labels.flatten(), ignore_index=IGNORE, reduction="sum"
        )
        return TokenClassifierOutput(loss=loss, logits=logits)

    def loss_units(self, labels: Tensor) -> Tensor:
        return labels.diagonal(dim1=1, dim2=2) if self.config.loss_normalization == "words" else labels

    def window_bytes(self, words: int, pieces: int, *, itemsize: int, training: bool) -> int:
        config: Any = self.config
        values = 2 * cast(int, config.num_labels)  # the two terms of the logits
        if training:  # what the backward pass needs of the convolutions and the MLP
            values += config.conv_hidden_size * (1 + 3 * len(config.dilations)) + 2 * config.grid_mlp_size
        grid = words**2 * (values * itemsize + 8)  # with the distance ids
        return max(grid, super().window_bytes(words, pieces, itemsize=itemsize, training=training))

    def score_grid(self, words: Tensor, word_mask: Tensor) -> Tensor:
        """[B, L, H] -> [B, L, L, classes]"""
        length = height = words.shape[1]
        sentences = part_size(TILE_CELLS, words) // length**2
        if not sentences:
            sentences, height = 1, max(part_size(BAND_CELLS, words) // length, *self.config.dilations)
        pairs = self.pairs(torch.arange(DISTANCE_IDS, device=words.device))
        scores = []
        for mask, *factors in zip(*(own.split(sentences) for own in (word_mask, *self.layer_norm(words))), strict=True):
            masks = (mask[:, :, None] & mask[:, None, :]).split(height, 1)
            bands = self.convolutions(self.projection(pairs, *factors, height), masks)
            scores.append(torch.cat([self.predictor.score_cells(cells) for cells in bands], 1))
        return torch.cat(scores).add_(self.predictor.score_words(words))
