"""What every model does: hold an encoder, and turn its pieces into word vectors."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedModel

from .configuration_w2fgn import W2FGNConfig
from .errors import InputError
from .pipeline_w2fgn import W2FGNPipeline  # noqa: F401  (a checkpoint carries only the files that its model imports)
from .word_layers import pool_pieces

HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


class W2FGNModel(PreTrainedModel):
    config_class: type[W2FGNConfig]
    base_model_prefix = "w2fgn"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _auto_class: Any = "AutoModel"
    # The stock Trainer counts labels, which is not what the loss is divided by. W2FGNTrainer counts `loss_units`.
    accepts_loss_kwargs = False

    def __init__(self, config: W2FGNConfig, encoder: PreTrainedModel | None = None) -> None:
        if config.encoder_config is None or not config.entity_types:
            raise InputError(
                "The config needs an encoder_config and entity_types. To put a new head on a plain encoder, call "
                f"{type(self).__name__}.from_encoder_pretrained(name, entity_types=[...])."
            )
        super().__init__(config)
        self.encoder = AutoModel.from_config(config.encoder_config) if encoder is None else encoder
        config.encoder_config = self.encoder.config
        if getattr(self.encoder, "pooler", None) is not None:
            self.encoder.pooler = None  # it is never used, and unused weights break distributed training

    @classmethod
    def from_encoder_pretrained(
        cls, name_or_path: str | os.PathLike[str], entity_types: Sequence[str], **kwargs: Any
    ) -> Self:
        """Put a new head on a pretrained encoder. `kwargs` are config fields, or Hub arguments such as `revision`."""
        hub = {name: kwargs.pop(name) for name in HUB_ARGUMENTS if name in kwargs}
        if unknown := kwargs.keys() - {field.name for field in dataclasses.fields(cls.config_class)}:
            raise InputError(f"{cls.config_class.__name__} has no field {', '.join(sorted(unknown))}.")
        encoder_config = AutoConfig.from_pretrained(name_or_path, **hub)
        if hasattr(encoder_config, "encoder_config"):
            raise InputError(f"{name_or_path} is not a plain encoder. Load a trained model with from_pretrained.")
        # The config comes first: building it resets the attention implementation of a loaded encoder, which then
        # ignores its padding mask.
        config = cls.config_class(encoder_config=encoder_config, entity_types=list(entity_types), **kwargs)
        encoder, report = AutoModel.from_pretrained(name_or_path, dtype=torch.float32, output_loading_info=True, **hub)
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise InputError(f"{name_or_path} lacks {len(missing)} of the encoder's weights, such as {missing[0]}.")
        return cls(config, encoder).train()

    def _init_weights(self, module: nn.Module) -> None:
        # Each layer keeps its own start. The inherited method would draw every weight from N(0, 0.02).
        if callable(reset := getattr(module, "reset_parameters", None)):
            reset()

    def get_input_embeddings(self) -> nn.Module:
        return self.encoder.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.encoder.set_input_embeddings(value)

    def loss_units(self, labels: Tensor) -> Tensor:
        """The part of `labels` whose entries other than -100 are counted to divide the summed loss."""
        raise NotImplementedError

    def encode_words(
        self, input_ids: Tensor, attention_mask: Tensor | None, piece_to_word: Tensor, length: int, *, layers: int = 1
    ) -> Tensor:
        """[B, P] -> [B, L, E]: the mean of the encoder's last `layers`, max-pooled over each word's pieces."""
        outputs = self.encoder(
            input_ids=input_ids, attention_mask=attention_mask, output_hidden_states=layers > 1, return_dict=True
        )
        states = torch.stack(outputs.hidden_states[-layers:]).mean(0) if layers > 1 else outputs.last_hidden_state
        return pool_pieces(states, piece_to_word, length)
