"""W2NER: unified named-entity recognition as word-word relation classification (Li et al. 2022)."""

from dataclasses import dataclass
from typing import Any, cast

from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.modeling_outputs import TokenClassifierOutput

from .batches import Features
from .configuration_w2ner import W2NERConfig
from .devices import PackedBiLSTM, is_cpu, with_quick_dropout
from .entities import IGNORE
from .layers_grid import (
    ConditionalLayerNorm,
    CoPredictor,
    DilatedConvolutions,
    GridProjection,
    PairEmbedding,
    distance_ids,
)
from .modeling_w2fgn import W2FGNModel
from .options import Search
from .picking import to_arrays
from .tiling_grid import is_tiled, score_grid, search_grid


@dataclass
class GridOutput(TokenClassifierOutput):
    """`logits` are [B, L, L, classes]."""

    attribute_logits: Tensor | None = None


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
        with_quick_dropout(self.predictor)
        self.post_init()

    def run_head(self, words: Tensor, word_mask: Tensor, labels: Tensor | None) -> GridOutput:
        logits: Any = self.score_grid(self.bilstm(words, word_mask), word_mask)
        if labels is None:
            return GridOutput(logits=logits)
        loss: Any = functional.cross_entropy(
            logits.flatten(0, 2).float(), labels.flatten(), ignore_index=IGNORE, reduction="sum"
        )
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

    def score_grid(self, words: Tensor, word_mask: Tensor) -> Tensor:
        """[B, L, H] -> [B, L, L, classes]"""
        return score_grid(self, words, word_mask) if is_tiled(self, words) else self.plain_grid(words, word_mask)

    def plain_grid(self, words: Tensor, word_mask: Tensor) -> Tensor:
        """The paper's network, on the whole grid at once."""
        cells = self.projection(self.pairs(distance_ids(words.shape[1], words.device)), self.layer_norm(words))
        return self.predictor(words, self.convolutions(cells, word_mask[:, :, None] & word_mask[:, None, :]))

    def pick(self, inputs: dict[str, Tensor], search: Search) -> Features:
        """A CPU skips the cells that decoding never reads, unless a subclass or a hook expects to see `forward`."""
        word_mask = inputs["word_mask"].bool()
        watched = (
            type(self) is not W2NERModel or "forward" in vars(self) or self._forward_hooks or self._forward_pre_hooks
        )
        if watched or not (is_cpu(word_mask) and is_tiled(self, word_mask)):
            return super().pick(inputs, search)
        words = self.encode_words(inputs["input_ids"], inputs["attention_mask"], inputs["piece_to_word"], word_mask)
        words = self.add_glyphs(words, word_mask, inputs.get("glyphs"), inputs.get("glyph_to_word"))
        cells, logits = search_grid(self, self.bilstm(words, word_mask), word_mask, search)
        return to_arrays({"cells": cells, "logits": logits} | self.score_attributes(words))
