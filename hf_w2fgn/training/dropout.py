"""The encoder's dropout on a CPU. With torch's own, a step on long windows takes a third longer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from ..core.device_operations import quick_dropout, with_quick_dropout

NAME = "w2fgn"
FAMILIES = ("bert", "distilbert", "electra", "roberta", "xlm-roberta")  # their attention is the plain formula


def attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, *, dropout: float, scaling: float, **options: Any
) -> tuple[Tensor, None]:
    """A CPU has no fused kernel for attention with dropout, and torch's fallback ignores autocast."""
    if not dropout or module.is_causal:
        return sdpa_attention_forward(module, query, key, value, mask, dropout=dropout, scaling=scaling, **options)
    scores = (query * scaling) @ key.mT
    if mask is not None:
        scores = scores + ~mask * scores.new_tensor(torch.finfo(scores.dtype).min)
    return (quick_dropout(scores.softmax(-1), dropout) @ value).transpose(1, 2).contiguous(), None


@contextmanager
def quick_encoder(encoder: PreTrainedModel, device: torch.device) -> Iterator[None]:
    config = encoder.config
    if device.type != "cpu" or config._attn_implementation != "sdpa" or config.model_type not in FAMILIES:
        yield
        return
    AttentionInterface.register(NAME, attention)
    AttentionMaskInterface.register(NAME, sdpa_mask)
    with_quick_dropout(encoder)
    encoder.set_attn_implementation(NAME)
    try:
        yield
    finally:
        encoder.set_attn_implementation("sdpa")
