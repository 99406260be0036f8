"""LoRA on the encoder, through peft."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn
from transformers import Trainer
from transformers.utils import is_peft_available

from ..core.errors import InputError
from ..core.modeling_w2fgn import W2FGNModel


def is_adapted(model: nn.Module) -> bool:
    return hasattr(model, "merge_and_unload")


def base_of(model: Any) -> W2FGNModel:
    return model.get_base_model() if is_adapted(model) else model


def add_lora(model: W2FGNModel, rank: int) -> Any:
    """Wrap a model so that adapters on its encoder's linear layers train, with the whole head."""
    if not is_peft_available():
        raise InputError("lora_rank needs peft. In a clone of hf_w2fgn, run: pip install '.[lora]'")
    if is_adapted(model):
        raise InputError("The model already has adapters. Remove lora_rank, or pass the model without them.")
    from peft import LoraConfig, get_peft_model

    targets = [f"encoder.{name}" for name, module in model.encoder.named_modules() if isinstance(module, nn.Linear)]
    return get_peft_model(
        model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets, modules_to_save=model.head_modules())
    )


@contextmanager
def merged_model(trainer: Trainer) -> Iterator[None]:
    """For a moment, give the trainer a copy of its model with the adapters folded into the weights."""
    model: Any = trainer.model  # peft's wrapper, if it has adapters
    try:
        if is_adapted(model):
            trainer.model = copy.deepcopy(model).merge_and_unload()
        yield
    finally:
        trainer.model = model
