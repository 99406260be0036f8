"""Which pretrained models can serve as the encoder, how many pieces each reads, and which of its layers are of use."""

import copy
import os
from typing import Any

import torch
from transformers import MODEL_MAPPING, AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel

from .errors import InputError
from .modeling_tiny import TinyEncoder

USUAL_POSITIONS = 512  # for an encoder that states no limit
MAX_LAYER_RATIO = 10  # between the sizes of two layers' outputs. BERT's is about 2, and ModernBERT's over 100


def load_encoder_config(name_or_path: str | os.PathLike[str], **hub_arguments: Any) -> PreTrainedConfig:
    """Refuse, before any weights are fetched, a model that does not turn piece ids into one vector a piece."""
    try:
        config = AutoConfig.from_pretrained(name_or_path, trust_remote_code=False, **hub_arguments)
    except ValueError as error:
        raise InputError(f"{name_or_path} is not an encoder that transformers knows: {error}") from error
    if hasattr(config, "encoder_config"):
        raise InputError(f"{name_or_path} is not a plain encoder. Load a trained model with from_pretrained.")
    if config.is_encoder_decoder:
        reason = "it is an encoder-decoder, which needs a target text too"
    elif type(config) not in MODEL_MAPPING or not hasattr(config, "vocab_size") or not hasattr(config, "hidden_size"):
        reason = "it does not read text alone, piece by piece"
    else:
        return config
    raise InputError(f"{name_or_path} ({config.model_type}) cannot be the encoder: {reason}. Choose one such as BERT.")


def new_encoder(config: Any) -> Any:
    return TinyEncoder(config) if is_tiny(config) else AutoModel.from_config(config)


def is_tiny(config: PreTrainedConfig) -> bool:
    return config.model_type == TinyEncoder.config_class.model_type


def position_limit(config: PreTrainedConfig, encoder: PreTrainedModel | None = None) -> int:
    """How many pieces the encoder has positions for. RoBERTa's family counts them from past its padding id."""
    positions = getattr(config, "max_position_embeddings", 0)
    if positions <= 0:
        return USUAL_POSITIONS
    if encoder is None:
        with torch.device("meta"):
            encoder = AutoModel.from_config(copy.deepcopy(config))
    embeddings = getattr(encoder, "embeddings", None)
    padding = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    return positions if padding is None else positions - padding - 1


def has_even_layers(encoder: PreTrainedModel) -> bool:
    """Whether its last four layers can be averaged. Where only the last is normalised, the others drown it."""
    ids = torch.arange(1, 9, device=encoder.device)[None] * encoder.config.vocab_size // 10
    with torch.no_grad():
        layers = encoder(input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True).hidden_states
    sizes = [layer.square().mean().sqrt().item() for layer in layers[-4:]]
    return max(sizes) <= MAX_LAYER_RATIO * sizes[-1]


def recomputes_activations(encoder: PreTrainedModel) -> bool:
    """Whether its layers run again in the backward pass. transformers 5 has renamed the property."""
    is_renamed = hasattr(PreTrainedModel, "is_activation_checkpointing")
    return encoder.training and getattr(encoder, f"is_{'activation' if is_renamed else 'gradient'}_checkpointing")
