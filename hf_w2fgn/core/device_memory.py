"""A model's memory: holding its weights there, and refusing a batch that cannot fit before it is allocated."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from .errors import InputError
from .text_batches import Row, count_pieces

SMALL_BYTES = 1 << 26  # below this, nobody asks how much memory is free
# For cgroups v2 and v1: a container's limit, what it uses, and the entries of memory.stat for the page cache in that.
CGROUP = Path("/sys/fs/cgroup")
CGROUP_FILES = [
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
]


def own_weights(model: torch.nn.Module) -> None:
    """Loaded weights are a map of their file, so writing to that would change the model, or end the process."""
    for weight in (*model.parameters(), *model.buffers()):
        if weight.is_cpu:
            weight.data = weight.data.clone()


def check_memory(model: Any, rows: Sequence[Row], *, setting: str, half: bool = False, **use: bool) -> None:
    """Only the largest tensors are counted, so a batch that passes may still fail.

    `setting` names the batch size, and `use` goes to the model's `window_bytes`.
    """
    words, pieces = max(map(len, rows), default=0), max(map(count_pieces, rows), default=0)
    one = model.window_bytes(words, pieces, itemsize=2 if half else model.dtype.itemsize, **use)
    if one * len(rows) > SMALL_BYTES and one * len(rows) > (free := free_bytes(model.device)):
        count = 1 if one > free else len(rows)
        raise InputError(
            f"{'A window' if count == 1 else f'A batch of {count} windows'} of {words} words needs at least "
            f"{one * count / 1e9:.1f} GB, and {model.device} has {free / 1e9:.1f} GB free. "
            f"Lower {'window_size' if count == 1 else f'{setting} or window_size'}."
        )


def free_bytes(device: torch.device) -> float:
    """Infinite where it cannot be known: without psutil, or on an accelerator other than CUDA."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type != "cpu":
        return math.inf
    try:
        import psutil  # a checkpoint's own code also runs without it
    except ImportError:
        return _container_room()
    return min(psutil.virtual_memory().available, _container_room())


def _container_room() -> float:
    """Its limit, less what is in use. The kernel gives up the page cache before it refuses memory."""
    for limit, usage, cache in CGROUP_FILES:
        with suppress(OSError, ValueError):  # there is no such cgroup, or its limit is "max"
            room = int((CGROUP / limit).read_text()) - int((CGROUP / usage).read_text())
            counts = dict(map(str.split, (CGROUP / limit).with_name("memory.stat").read_text().splitlines()))
            return max(room + sum(int(counts.get(name, 0)) for name in cache), 0)
    return math.inf
