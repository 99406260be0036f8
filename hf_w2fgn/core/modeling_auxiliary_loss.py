"""The loss of the attribute and relation heads, which must train them whatever loss a user computes from the logits."""

from typing import Any

import torch
from torch import Tensor

from .errors import InputError


def finish_loss(outputs: Any, auxiliary: list[Tensor], count: Tensor | int, *, training: bool) -> None:
    """Add the other heads' summed losses to that of the entities, if there is one. Each is divided by `count`."""
    count = torch.as_tensor(count).clamp(min=1).reshape(())
    if "loss" in outputs:
        outputs["loss"] = outputs["loss"] / count
    if auxiliary:
        added = torch.stack(auxiliary).sum() / count
        if training:  # in an evaluation, Trainer would gather it with the logits
            outputs["logits"], added = _tie_to_logits(outputs["logits"], added)
            outputs["auxiliary_loss"] = added
        if "loss" in outputs:
            outputs["loss"] = outputs["loss"] + added


@torch.compiler.disable  # a compiled graph takes a gradient that is left out for zero
def _tie_to_logits(logits: Tensor, loss: Tensor) -> tuple[Tensor, Tensor]:
    """Pass both on. If a backward pass through the logits leaves the loss out, it is added."""
    return _Tied.apply(logits, loss)


class _Tied(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, loss: Tensor) -> tuple[Tensor, Tensor]:
        context.set_materialize_grads(False)
        context.weight = None if logits.dtype == torch.float16 else torch.ones_like(loss)
        return logits.clone(), loss.clone()

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Tensor | None, Tensor]:
        of_logits, of_loss = gradients
        if of_loss is None and context.weight is None:  # a gradient scaler multiplies the user's loss, unseen from here
            raise InputError(
                "In float16, your own loss must include outputs.auxiliary_loss, or the attributes and relations are "
                "not learned. Add it, or train in bfloat16."
            )
        return of_logits, context.weight if of_loss is None else of_loss
