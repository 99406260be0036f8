"""W2NER: unified named-entity recognition as word-word relation classification (Li et al. 2022)."""

from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.modeling_outputs import TokenClassifierOutput

from .configuration_w2ner import W2NERConfig
from .entities import IGNORE
from .grid_layers import (
    DISTANCE_IDS,
    ConditionalLayerNorm,
    CoPredictor,
    DilatedConvolutions,
    GridProjection,
    PairEmbedding,
)
from .modeling_w2fgn import W2FGNModel
from .word_layers import BiLSTM

# Outside training the grid runs in bands of about this many cells, and of at least this many rows.
BAND_CELLS = 1 << 15
MIN_BAND_ROWS = 32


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

    def score_grid(self, words: Tensor, word_mask: Tensor) -> Tensor:
        """[B, L, H] -> [B, L, L, classes]. A band reads as many rows beyond its own as the convolutions reach."""
        batch, length, _ = words.shape
        band = self.projection(self.pairs(torch.arange(DISTANCE_IDS, device=words.device)), *self.layer_norm(words))
        height = length if self.training else max(MIN_BAND_ROWS, BAND_CELLS // (batch * length))
        scores = []
        for start in range(0, length, height):
            rows = slice(max(0, start - self.convolutions.reach), start + height + self.convolutions.reach)
            cells = self.convolutions(band(rows), word_mask[:, rows, None] & word_mask[:, None, :])
            scores.append(self.predictor.score_cells(cells[:, start - rows.start :][:, :height]))
        return self.predictor.score_words(words) + torch.cat(scores, 1)
