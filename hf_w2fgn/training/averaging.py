"""Ending a run on the mean of its weights, which scores better on new text than the epoch that the dev data picks."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import TrainerCallback, TrainerControl, TrainerState

from .arguments import ranking_score
from .checkpoints import MEAN_NAME

logger = logging.getLogger(__name__)

LEAST_STEPS = 500  # a shorter run is still learning in its second half
SAMPLES = 50  # about so many steps go into the mean. It stays on the host, so each costs a GPU a copy of the weights
CLEAR_LEAD = 0.03  # the share of its own dev score by which an earlier checkpoint must beat the end, to be kept


def averaged_steps(max_steps: int) -> range:
    """They are evenly spaced over the second half of a run, from its last step back."""
    return range(max_steps, max_steps // 2, -max(max_steps // 2 // SAMPLES, 1))


def averages(args: Any, state: TrainerState) -> bool:
    if args.average_weights is None:
        return state.max_steps >= LEAST_STEPS and args.eval_strategy != "no"
    return args.average_weights


@dataclass
class WeightMean:
    """The mean over some steps of the weights that a model trains."""

    steps: list[int] = field(default_factory=list)
    weights: dict[str, Tensor] = field(default_factory=dict)

    def follow(self, model: nn.Module, state: TrainerState) -> None:
        """Call it after each step."""
        if state.global_step in averaged_steps(state.max_steps):
            self.steps.append(state.global_step)
            for name, weight in _trained_weights(model):
                self.weights.setdefault(name, weight).lerp_(weight, 1 / len(self.steps))


class Averaging(TrainerCallback):
    """The last step leaves the mean in the model, so Trainer scores and saves it as it does any other weights.

    The mean lags behind a model that is still learning, so the last weights stay if they have the higher `dev_score`.
    """

    def __init__(self, dev_score: Callable[[], float]) -> None:
        self.dev_score = dev_score
        self.checkpoint: Path | None = None  # that the stage resumes from
        self._mean = WeightMean()
        self._is_unscored = False

    def is_mean(self, step: int) -> bool:
        """Whether the weights of this step were replaced by the mean."""
        return not self._mean.weights and self._mean.steps[-1:] == [step]

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._mean, self._is_unscored = WeightMean(), False
        if self.checkpoint is None or not averages(args, state):
            return
        path = self.checkpoint / MEAN_NAME
        saved = WeightMean(**torch.load(path, weights_only=True)) if path.exists() else WeightMean()
        if state.global_step == state.max_steps or (saved.weights and saved.steps[0] > state.max_steps // 2):
            self._mean = saved
        elif state.global_step >= averaged_steps(state.max_steps)[-1]:
            logger.warning("%s has no mean of the weights for this run, so it starts here.", self.checkpoint)

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if averages(args, state):
            self._mean.follow(kwargs["model"], state)
            if state.global_step == state.max_steps:
                self._end(kwargs["model"])

    def _end(self, model: nn.Module) -> None:
        last, last_score = dict(_trained_weights(model)), self.dev_score()
        model.load_state_dict(self._mean.weights, strict=False)
        self._mean, self._is_unscored = WeightMean(self._mean.steps), True
        if self.dev_score() < last_score:
            model.load_state_dict(last, strict=False)
            self._mean = WeightMean()

    def on_evaluate(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        """The best of many noisy scores is too high. Once it is forgotten, Trainer takes the end's as the best."""
        score = ranking_score(args, kwargs["metrics"])
        if self._is_unscored and score is not None and (best := state.best_metric) is not None:
            self._is_unscored = False
            if (best - score if args.greater_is_better else score - best) <= CLEAR_LEAD * abs(best):
                state.best_metric = state.best_global_step = state.best_model_checkpoint = None

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._is_unscored = False
        if self._mean.weights:  # it stopped early
            self._mean = WeightMean()

    def save(self, checkpoint: Path) -> None:
        if self._mean.steps:
            torch.save(vars(self._mean), checkpoint / MEAN_NAME)


def _trained_weights(model: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Copies, on the host."""
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            yield name, weight.detach().to("cpu", torch.float32, copy=True)
