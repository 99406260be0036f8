"""A linear-chain CRF over BMES tags, in which an illegal sequence has no probability.

Shapes: B batch, L words, T tags. Real words come first in each row. `transitions[i, j]` scores tag j after tag i. It
is [T + 1, T + 1]: the last row scores a sentence's first tag, and the last column its last.
"""

import math

import torch
from torch import Tensor, nn
from transformers import initialization as init

from .entities import IGNORE
from .scheme_tags import legal_transitions

IMPOSSIBLE = -1e4  # the loss's stand-in for log 0, whose gradient would be NaN


class CRF(nn.Module):
    """P(y) is in proportion to exp(sum_t emissions[t, y_t] + transitions[y_t-1, y_t]), over the legal sequences."""

    def __init__(self, *, tags: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(tags + 1, tags + 1))

    def reset_parameters(self) -> None:
        init.zeros_(self.transitions)

    def forward(self, emissions: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
        """-log P(labels) for each row, in at least float32. A real word labelled -100 may have any tag."""
        # Normalising each word changes no probability, and keeps the sums of a long sentence small.
        emissions = emissions.log_softmax(-1, dtype=torch.promote_types(emissions.dtype, torch.float32))
        transitions = _constrain(self.transitions.to(emissions.dtype), IMPOSSIBLE)
        tags = torch.arange(emissions.shape[-1], device=labels.device)
        ruled_out = (labels[..., None] != tags) & (labels != IGNORE)[..., None]
        both = torch.cat([emissions, emissions.masked_fill(ruled_out, IMPOSSIBLE)])
        last = _forward_scores(both, transitions, mask.repeat(2, 1))[-1]
        every_path, labelled_paths = (last + transitions[:-1, -1]).logsumexp(-1).chunk(2)
        return every_path - labelled_paths


class Lattice:
    """Inference for one batch, on the CPU in float64."""

    def __init__(self, emissions: Tensor, transitions: Tensor, lengths: list[int]) -> None:
        self.emissions = emissions.detach().cpu().double()
        self.transitions = _constrain(transitions.detach().cpu().double(), -math.inf)
        self.mask = torch.arange(emissions.shape[1]) < torch.tensor(lengths)[:, None]

    def viterbi(self) -> Tensor:
        """The likeliest sequence of each row, [B, L]. Padding repeats the last tag."""
        best = self.transitions[-1, :-1] + self.emissions[:, 0]
        stay = torch.arange(best.shape[-1])
        pointers = []
        for word in range(1, self.emissions.shape[1]):
            scores, previous = (best[:, :, None] + self.transitions[:-1, :-1]).max(1)
            real = self.mask[:, word, None]
            best = torch.where(real, scores + self.emissions[:, word], best)
            pointers.append(torch.where(real, previous, stay))
        path = [(best + self.transitions[:-1, -1]).argmax(-1, keepdim=True)]
        for previous in reversed(pointers):
            path.append(previous.gather(1, path[-1]))
        return torch.cat(path[::-1], 1)

    def stretch_scores(self, path: Tensor) -> tuple[Tensor, Tensor]:
        """Two [B, L] terms such that log P(words i to j have the tags of a legal `path`) = opening[i] + closing[j]."""
        before = torch.stack(_forward_scores(self.emissions, self.transitions, self.mask), 1)
        after = torch.stack(_backward_scores(self.emissions, self.transitions, self.mask), 1)
        total = (before[:, -1] + self.transitions[:-1, -1]).logsumexp(-1, keepdim=True)
        before, after, steps = (scores.gather(2, path[..., None])[..., 0] for scores in (before, after, self.emissions))
        steps[:, 1:] += self.transitions[path[:, :-1], path[:, 1:]]
        so_far = steps.cumsum(1)
        return before - so_far - total, after + so_far


def _constrain(transitions: Tensor, fill: float) -> Tensor:
    legal = torch.as_tensor(legal_transitions(len(transitions) - 1)).to(transitions.device, non_blocking=True)
    return transitions.masked_fill(~legal, fill)


def _forward_scores(emissions: Tensor, transitions: Tensor, mask: Tensor) -> list[Tensor]:
    """For each word, the [B, T] log-sum over the paths up to it and its tag. Padding repeats the last real word's."""
    first, *rest = emissions.unbind(1)
    steps, scores = transitions[:-1, :-1], [transitions[-1, :-1] + first]
    for emission, real in zip(rest, mask[:, 1:, None].unbind(1), strict=True):
        scores.append(torch.where(real, (scores[-1][:, :, None] + steps).logsumexp(1) + emission, scores[-1]))
    return scores


def _backward_scores(emissions: Tensor, transitions: Tensor, mask: Tensor) -> list[Tensor]:
    """For each word, the [B, T] log-sum over the paths from its tag to the end."""
    scores = [transitions[:-1, -1].expand(len(emissions), -1)]
    for word in range(emissions.shape[1] - 1, 0, -1):
        ahead = (transitions[:-1, :-1] + (emissions[:, word] + scores[-1])[:, None]).logsumexp(2)
        scores.append(torch.where(mask[:, word, None], ahead, scores[-1]))
    return scores[::-1]
