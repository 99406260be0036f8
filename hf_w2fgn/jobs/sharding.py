"""Tagging shared among the processes of `torchrun` or `accelerate launch`.

The first process alone reads and writes. It deals out a stretch of texts and gathers their entities, so the order is
kept, and the others need no shared disk. Only texts and entities travel, over gloo, whatever the devices.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from torch import distributed

from ..core.entities import Entity
from ..core.errors import InputError
from ..core.text_streams import read_ahead

Tagger = Callable[[list[str]], Iterable[Sequence[Entity]]]

PATIENCE = timedelta(days=7)  # one process may have a far longer document. One that dies ends the wait at once.


def follow(tag: Tagger) -> None:
    distributed.init_process_group("gloo", timeout=PATIENCE)
    while (texts := _deal(None)) is not None:
        distributed.gather_object(_attempt(tag, texts))
    distributed.destroy_process_group()


@contextmanager
def leading() -> Iterator[None]:
    """Around `tag_shared`. On leaving, the followers are told to end."""
    distributed.init_process_group("gloo", timeout=PATIENCE)
    try:
        yield
    except (InputError, OSError):  # after any other error they may not be listening, and the launcher ends them
        _dismiss()
        raise
    _dismiss()


def tag_shared(
    tag: Tagger, texts: Iterable[str], look_ahead: int, progress: Callable[[int], object]
) -> Iterator[Sequence[Entity]]:
    count = distributed.get_world_size()
    for chunk in read_ahead(texts, look_ahead * count):
        shares: list[list[int]] = [[] for _ in range(count)]
        loads = [0] * count
        for index in sorted(range(len(chunk)), key=lambda index: -len(chunk[index])):
            shares[lightest := loads.index(min(loads))].append(index)
            loads[lightest] += len(chunk[index])
        results: list[Any] = [None] * count
        distributed.gather_object(
            _attempt(tag, _deal([[chunk[index] for index in share] for share in shares])), results
        )
        found: dict[int, Sequence[Entity]] = {}
        for share, result in zip(shares, results, strict=True):
            if isinstance(result, InputError):
                raise result
            found.update(zip(share, result, strict=True))
        progress(sum(loads))
        yield from (found[index] for index in range(len(chunk)))


def _deal(shares: list[Any] | None) -> Any:
    received = [None]
    distributed.scatter_object_list(received, shares)
    return received[0]


def _attempt(tag: Tagger, texts: list[str]) -> list[Sequence[Entity]] | InputError:
    try:
        return list(tag(texts))
    except InputError as error:
        return error


def _dismiss() -> None:
    _deal([None] * distributed.get_world_size())
    distributed.destroy_process_group()
