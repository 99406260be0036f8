"""The few outputs of a network that decoding needs, chosen on the device.

Shapes: B batch, L words, N cells, K classes. A cell is given by its row of the batch, i and j.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .options import Search
from .scheme_grid import FIRST_THW, NNW, NONE

Scorer = Callable[[Tensor], Tensor]  # from a [B, L, L] mask to the [N, K] logits of its cells, in row-major order


def pick_cells(
    score: Scorer, word_mask: Tensor, gaps: Tensor | bool, margin: Tensor | float, max_length: Tensor | int
) -> tuple[Tensor, Tensor]:
    """The [N, 3] cells in which a useful class scores more than NONE + `margin`, and their logits.

    THW cells lie in the lower triangle. An NNW cell matters only between the head and the tail of one of those.
    """
    positions = torch.arange(word_mask.shape[1], device=word_mask.device)
    below, real = positions[:, None] - positions, word_mask[:, :, None] & word_mask[:, None, :]
    wanted = real & (below >= 0) & (below < max_length)
    logits = score(wanted)
    likely = logits[:, FIRST_THW:].amax(-1) > logits[:, NONE] + margin
    cells, logits = wanted.nonzero()[likely], logits[likely]
    if gaps is False:
        return cells, logits
    # [b, i, j] counts the candidates whose head is at most i and whose tail is at least j.
    around = torch.zeros_like(real, dtype=torch.int32)
    around[cells[:, 0], cells[:, 2], cells[:, 1]] = 1
    around = around.cumsum(1, dtype=torch.int32).flip(2).cumsum(2, dtype=torch.int32).flip(2)
    wanted = (around > 0) & (below < 0) & gaps
    links = score(wanted)
    likely = links[:, NNW] > links[:, NONE] + margin
    return torch.cat([cells, wanted.nonzero()[likely]]), torch.cat([logits, links[likely]])


def search_cells(score: Scorer, word_mask: Tensor, search: Search) -> tuple[Tensor, Tensor]:
    longest = min(search.max_length or word_mask.shape[1], word_mask.shape[1])
    return pick_cells(score, word_mask, search.gaps, search.margin, longest)


def pick_outputs(outputs: Mapping[str, Any], lengths: Sequence[int], search: Search) -> dict[str, np.ndarray]:
    """What decoding needs of a model's whole outputs."""
    logits = outputs["logits"].detach()
    whole = {name: outputs[name] for name in ["attribute_logits"] if name in outputs}
    if "transitions" in outputs:
        return to_arrays(whole | {"logits": logits, "transitions": outputs["transitions"][0]})
    word_mask = (torch.arange(logits.shape[1]) < torch.tensor(lengths)[:, None]).to(logits.device)
    cells, logits = search_cells(logits.__getitem__, word_mask, search)
    return to_arrays(whole | {"cells": cells, "logits": logits})


def to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    on_host = {name: tensor.detach().cpu() for name, tensor in tensors.items()}
    return {name: (own.float() if own.dtype == torch.bfloat16 else own).numpy() for name, own in on_host.items()}
