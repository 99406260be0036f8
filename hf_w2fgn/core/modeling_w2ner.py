"""W2NER: unified named-entity recognition as word-word relation classification (Li et al. 2022)."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.modeling_outputs import TokenClassifierOutput
from transformers.utils import can_return_tuple

from .configuration_w2ner import W2NERConfig
from .errors import InputError
from .grid import IGNORE
from .grid_layers import ConditionalLayerNorm, CoPredictor, DilatedConvolutions, GridProjection, PairEmbedding
from .modeling_w2fgn import W2FGNModel
from .word_layers import BiLSTM

# Outside training the grid runs in bands of about this many cells, and of at least this many rows.
BAND_CELLS = 1 << 15
MIN_BAND_ROWS = 32


class W2NERModel(W2FGNModel):
    config_class = W2NERConfig

    def __init__(self, config: W2NERConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        config.validate_settings()  # from_pretrained sets overrides after the config is built
        hidden_size, channels = config.lstm_hidden_size, config.conv_hidden_size
        self.dropout = nn.Dropout(config.word_dropout)
        self.bilstm = BiLSTM(input_size=config.encoder_config.hidden_size, hidden_size=hidden_size)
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

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        piece_to_word: Tensor | None = None,
        word_mask: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: object,
    ) -> TokenClassifierOutput:
        """Return [B, L, L, classes] logits and, given [B, L, L] labels, the loss.

        `piece_to_word` [B, P] holds each piece's word, or -1; `word_mask` [B, L] is 1 at real words.
        `num_items_in_batch` replaces the loss's divisor, for a batch that is part of a larger one.
        """
        if piece_to_word is None or word_mask is None:
            raise InputError(
                "W2NER needs piece_to_word and word_mask, which its processor makes and a tokenizer does not. Use "
                'AutoProcessor, load_pipeline(name) or pipeline("token-classification", model=name, '
                "trust_remote_code=True)."
            )
        if kwargs:
            raise TypeError(f"W2NER takes no {', '.join(kwargs)}.")
        layers = 4 if self.config.use_last_four_layers else 1
        words = self.encode_words(input_ids, attention_mask, piece_to_word, word_mask.shape[1], layers=layers)
        logits = self.score_grid(self.bilstm(self.dropout(words), word_mask), word_mask.bool())
        if labels is None:
            return TokenClassifierOutput(logits=logits)
        total = functional.cross_entropy(
            logits.flatten(0, 2).float(), labels.flatten(), ignore_index=IGNORE, reduction="sum"
        )
        count = self.loss_units(labels).ne(IGNORE).sum() if num_items_in_batch is None else num_items_in_batch
        return TokenClassifierOutput(loss=total / torch.as_tensor(count).clamp(min=1).reshape(()), logits=logits)

    def loss_units(self, labels: Tensor) -> Tensor:
        return labels.diagonal(dim1=1, dim2=2) if self.config.loss_normalization == "words" else labels

    def score_grid(self, words: Tensor, word_mask: Tensor) -> Tensor:
        """[B, L, H] -> [B, L, L, classes]. A band reads as many rows beyond its own as the convolutions reach."""
        batch, length, _ = words.shape
        band = self.projection(self.pairs(), *self.layer_norm(words))
        height = length if self.training else max(MIN_BAND_ROWS, BAND_CELLS // (batch * length))
        scores = []
        for start in range(0, length, height):
            rows = slice(max(0, start - self.convolutions.reach), start + height + self.convolutions.reach)
            cells = self.convolutions(band(rows), word_mask[:, rows, None] & word_mask[:, None, :])
            scores.append(self.predictor.score_cells(cells[:, start - rows.start :][:, :height]))
        return self.predictor.score_words(words) + torch.cat(scores, 1)
