"""LoRA on the encoder, through peft."""

import copy
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn
from transformers.utils import is_peft_available

from ..core.errors import InputError

logger = logging.getLogger(__name__)


def is_adapted(model: Any) -> bool:
    return hasattr(model, "merge_and_unload")


def add_lora(model: Any, rank: int) -> Any:
    """Wrap a model so that adapters on its encoder's linear layers train, with the whole head."""
    if not is_peft_available():
        raise InputError("lora_rank needs peft. In a clone of hf_w2fgn, run: pip install '.[lora]'")
    if is_adapted(model):
        raise InputError("The model already has adapters. Remove lora_rank, or pass the model without them.")
    from peft import LoraConfig, get_peft_model

    targets = [f"encoder.{name}" for name, module in model.encoder.named_modules() if isinstance(module, nn.Linear)]
    return get_peft_model(
        model, LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets, modules_to_save=head_modules(model))
    )


def head_modules(model: Any) -> list[str]:
    return [name for name, module in model.named_children() if name != "encoder" and list(module.parameters())]


def check_head_trains(model: Any) -> None:
    """peft freezes all that it is not told of, and a frozen random head would fail in silence."""
    if not is_adapted(model):
        return
    base = model.get_base_model()
    names = head_modules(base)
    if not any(weight.requires_grad for name in names for weight in getattr(base, name).parameters()):
        logger.warning("peft has frozen the head. Unless it is already trained, set modules_to_save=%s.", names)


@contextmanager
def merged_model(trainer: Any) -> Iterator[None]:
    """For a moment, give the trainer a copy of its model with the adapters folded into the weights."""
    model = trainer.model
    try:
        if is_adapted(model):
            trainer.model = copy.deepcopy(model).merge_and_unload()
        yield
    finally:
        trainer.model = model
