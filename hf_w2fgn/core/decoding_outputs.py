"""What each head returns, and the few of its values that decoding needs, chosen on the device.

Shapes: B batch, L words, N cells, K classes. A cell is given by its row of the batch, i and j.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.modeling_outputs import TokenClassifierOutput
from transformers.utils import ModelOutput

from .decoding_options import Search
from .scheme_grid import FIRST_THW, NNW, NONE


@dataclass
class GridOutput(TokenClassifierOutput):
    """`logits` are [B, L, L, K]. Given a `search`, a model returns [N, 3] `cells` and their [N, K] `logits`."""

    attribute_logits: Tensor | None = None
    cells: Tensor | None = None
    relation_states: Tensor | None = None
    relation_weights: Tensor | None = None
    slice_attentions: Tensor | None = None
    auxiliary_loss: Tensor | None = None

    def pick(self, word_mask: Tensor, search: Search) -> dict[str, Tensor]:
        """The cells in which a class that decoding reads there scores more than NONE + `margin`."""
        cells, logits = self.cells, self["logits"].detach()
        if cells is None:
            positions = torch.arange(word_mask.shape[1], device=word_mask.device)
            cells = search.band.holds(positions[:, None] - positions).expand(logits.shape[:3])
            cells = (cells & (logits[..., NNW:].amax(-1) > logits[..., NONE] + search.margin)).nonzero()
            logits = logits[cells.unbind(1)]
        rows, i, j = cells.unbind(1)
        useful = torch.where(i < j, logits[:, NNW], logits[:, FIRST_THW:].amax(-1))
        likely = (useful > logits[:, NONE] + search.margin) & word_mask[rows, i] & word_mask[rows, j]
        return {"cells": cells[likely], "logits": logits[likely]} | _of_other_heads(self)


@dataclass
class CRFOutput(ModelOutput):
    """`logits` are the [B, L, tags] emissions. Decoding also needs the `transitions`, which each row repeats."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    transitions: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    attribute_logits: Tensor | None = None
    relation_states: Tensor | None = None
    relation_weights: Tensor | None = None
    slice_attentions: Tensor | None = None
    auxiliary_loss: Tensor | None = None

    def pick(self, word_mask: Tensor, search: Search) -> dict[str, Tensor]:
        return {"logits": self["logits"], "transitions": self["transitions"][0]} | _of_other_heads(self)


def _of_other_heads(outputs: ModelOutput) -> dict[str, Tensor]:
    found = {name: tensor for name, tensor in outputs.items() if name.startswith(("attribute_", "relation_"))}
    return {name: tensor[0] if name == "relation_weights" else tensor for name, tensor in found.items()}


def pick_outputs(outputs: Mapping[str, Any], lengths: Sequence[int], search: Search) -> dict[str, np.ndarray]:
    """What decoding needs of a model's whole outputs."""
    logits = outputs["logits"]
    word_mask = (torch.arange(logits.shape[1]) < torch.tensor(lengths)[:, None]).to(logits.device)
    return pick_arrays(outputs, word_mask, search)


def pick_arrays(outputs: Any, word_mask: Tensor, search: Search) -> dict[str, np.ndarray]:
    """Bring an output's `pick` to the host. A user's plain dict is read as the output that has its shape."""
    if not hasattr(outputs, "pick"):
        kind = GridOutput if outputs["logits"].ndim == 4 else CRFOutput
        outputs = kind(**{field.name: outputs.get(field.name) for field in fields(kind)})
    on_host = {name: tensor.detach().cpu() for name, tensor in outputs.pick(word_mask, search).items()}
    return {
        name: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy() for name, tensor in on_host.items()
    }
