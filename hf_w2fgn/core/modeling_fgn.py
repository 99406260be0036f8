"""FGN: the fusion glyph network for Chinese named-entity recognition (Xuan, Bao and Jiang 2020)."""

import copy
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from .configuration_fgn import FGNConfig
from .decoding_options import Search
from .decoding_outputs import CRFOutput
from .device_operations import DeviceBiLSTM
from .layers_crf import CRF, log_partition
from .modeling_w2fgn import W2FGNModel


class FGNModel(W2FGNModel):
    config_class = FGNConfig
    label_axes = 1
    label_weights = {"classifier.weight": 1, "classifier.bias": 1, "crf.transitions": 2}

    def __init__(self, config: FGNConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        size, tags = self.word_size, cast(int, config.num_labels)
        self.bilstm = None
        if config.use_bilstm:
            self.bilstm = DeviceBiLSTM(input_size=size, hidden_size=config.lstm_hidden_size, sum_directions=True)
            size = config.lstm_hidden_size
        self.classifier = nn.Linear(size, tags)
        self.crf = CRF(tags=tags)
        self.post_init()

    def run_head(
        self, words: Tensor, word_mask: Tensor, labels: Tensor | None, unmarked: Tensor | None, search: Search | None
    ) -> CRFOutput:
        logits = self.classifier(words if self.bilstm is None else self.bilstm(words, word_mask))
        losses, transitions = self.crf(logits, labels, word_mask, unmarked)
        return CRFOutput(
            loss=None if losses is None else losses.sum(),
            logits=logits,
            transitions=transitions.expand(words.shape[0], -1, -1),
        )

    def marginal_logits(self, outputs: Any, word_mask: Tensor) -> Tensor:
        emissions = outputs["logits"].detach().float().requires_grad_()
        with torch.enable_grad():  # the marginals are the gradient of log Z
            total = log_partition(emissions, outputs["transitions"][0].detach(), word_mask).sum()
        return torch.autograd.grad(total, emissions)[0].clamp(min=1e-30).log()

    def first_stage(self) -> Self | None:
        if self.fusion is None and self.bilstm is None:
            return None
        config = cast(FGNConfig, copy.deepcopy(self.config))
        config.use_glyphs = config.use_bilstm = False
        return type(self)(config, self.encoder)
