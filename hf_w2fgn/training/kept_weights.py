"""Callbacks that keep copies of a model's weights, as one that averages them does, in a run of two models."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from torch import Tensor, nn
from transformers import Trainer

from ..core.errors import InputError

DEPTH = 6  # of attributes and entries, in which a callback is searched


@contextmanager
def forgetting_weights(callbacks: list[Any], *models: nn.Module) -> Iterator[None]:
    """The copies that a callback takes in this block are gone after it, so it takes the next model's afresh."""
    weights = {id(weight): weight for model in models for weight in model.parameters()}
    shapes = {weight.shape for weight in weights.values() if weight.ndim > 1}

    def holders(callback: Any) -> set[int]:
        """The lists and dictionaries through which it reaches a copy."""
        return {
            id(container)
            for value, path in _contents(callback)
            if isinstance(value, Tensor) and value.shape in shapes and id(value) not in weights
            for container in path
        }

    for callback in filter(holders, callbacks):
        raise InputError(
            f"{type(callback).__name__} already holds a copy of weights, but the first stage trains another model and "
            "changes the encoder. Take the copy in on_train_begin, or set joint_training=True."
        )
    before = {id(part): (part, copy.copy(part)) for _, path in _contents(callbacks) for part in path}
    yield
    for container, contents in (before[key] for callback in callbacks for key in holders(callback) & before.keys()):
        container.clear()
        container.update(contents) if isinstance(container, dict) else container.extend(contents)


def _contents(value: Any, path: tuple[Any, ...] = (), depth: int = DEPTH) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each thing that a value holds, with the lists and dictionaries on the way to it."""
    if isinstance(value, nn.Module):
        value = tuple(value.parameters())
    elif not isinstance(value, Tensor | Trainer | ModuleType | type | dict | list | tuple):
        value = getattr(value, "__dict__", None)
    if isinstance(value, dict | list):
        path = (*path, value)
    yield value, path
    if depth and isinstance(value, dict | list | tuple):
        for entry in list(value.values() if isinstance(value, dict) else value):
            yield from _contents(entry, path, depth - 1)
