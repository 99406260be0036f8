"""The settings of a tiny student's encoder."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig


class TinyEncoderConfig(PreTrainedConfig):
    """Each dilation is a layer. Together they see `sum(dilations)` pieces on each side."""

    model_type = "w2fgn_tiny"

    vocab_size: int = 30522
    hidden_size: int = 128
    dilations: list[int] | tuple[int, ...] = (1, 2, 4, 1)
    dropout: float = 0.2

    @property
    def num_hidden_layers(self) -> int:
        return len(self.dilations)


def read_encoder_config(settings: dict[str, Any]) -> PreTrainedConfig:
    """The tiny encoder is not registered with the Auto classes, since each checkpoint carries its own copy of it."""
    if settings.get("model_type") == TinyEncoderConfig.model_type:
        return TinyEncoderConfig(**settings)
    return AutoConfig.for_model(**settings)
