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
        """The ids of the lists and dictionaries through which it reaches a copy."""
        return {
            id(container)
            for value, path in _contents(callback)
            if isinstance(value, Tensor) and value.shape in shapes and id(value) not in weights
            for container in path
        }

    if holder := next(filter(holders, callbacks), None):
        raise InputError(
            f"{type(holder).__name__} already holds a copy of weights, but the first stage trains another model and "
            "changes the encoder. Take the copy in on_train_begin, or set joint_training=True."
        )
    containers = (value for callback in callbacks for value, _ in _contents(callback) if isinstance(value, dict | list))
    before = {id(container): (container, copy.copy(container)) for container in containers}
    yield
    for container, contents in [before[key] for callback in callbacks for key in holders(callback) if key in before]:
        container.clear()
        (container.update if isinstance(container, dict) else container.extend)(contents)


def _contents(root: Any) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each thing that `root` holds, once, with the lists and dictionaries on the way to it."""
    level, seen = [(root, tuple[Any, ...]())], set()
    for _ in range(DEPTH):
        level, earlier = [], level
        for value, path in earlier:
            if id(value) in seen or isinstance(value, Trainer | ModuleType | type):
                continue
            seen.add(id(value))
            if isinstance(value, nn.Module):
                value = tuple(value.parameters())
            elif not isinstance(value, Tensor | dict | list | tuple):
                value = getattr(value, "__dict__", None)
            yield value, path
            if isinstance(value, dict | list | tuple):
                inner = path if isinstance(value, tuple) else (*path, value)
                level += [(entry, inner) for entry in (value.values() if isinstance(value, dict) else value)]
