"""An encoder with no attention: embeddings under residual convolutions. Shapes: B batch, P pieces, E width."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from .configuration_tiny import TinyEncoderConfig
from .device_operations import Dropout


class ResidualConvolution(nn.Module):
    """x + ReLU(W [n_t-d, n_t, n_t+d]), where n is x, normalised. As a linear layer, it has int8 and LoRA."""

    def __init__(self, *, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm, self.linear, self.dropout = nn.LayerNorm(width), nn.Linear(3 * width, width), Dropout(dropout)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        middle, reach = self.norm(states) * mask, 2 * self.dilation
        padded = functional.pad(middle, (0, 0, self.dilation, self.dilation))
        around = torch.cat([padded[:, :-reach], middle, padded[:, reach:]], -1)
        return states + self.dropout(self.linear(around).relu())


class TinyEncoder(PreTrainedModel):
    config_class = TinyEncoderConfig
    _supports_sdpa = True  # the model above it asks for this, and it has nothing to change

    def __init__(self, config: TinyEncoderConfig) -> None:
        super().__init__(config)
        width, dropout = config.hidden_size, config.dropout
        self.embed_tokens, self.dropout = nn.Embedding(config.vocab_size, width), Dropout(dropout)
        self.layers = nn.ModuleList(
            ResidualConvolution(width=width, dilation=dilation, dropout=dropout) for dilation in config.dilations
        )
        self.norm = nn.LayerNorm(width)
        self.post_init()

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **unused: object,
    ) -> BaseModelOutput:
        states = [self.dropout(self.embed_tokens(input_ids) if inputs_embeds is None else inputs_embeds)]
        mask = 1 if attention_mask is None else attention_mask[..., None].to(states[0].dtype)
        for layer in self.layers:
            states.append(layer(states[-1], mask))
        states[-1] = self.norm(states[-1])
        return BaseModelOutput(states[-1], tuple(states) if output_hidden_states else None)
