"""Refusing a batch that cannot fit in memory, before it is allocated."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from .batches import Row, count_pieces
from .errors import InputError

SMALL_BYTES = 1 << 26  # below this, nobody asks how much memory is free
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_memory(model: Any, rows: Sequence[Row], *, setting: str, half: bool = False, training: bool = False) -> None:
    """Only the largest tensors are counted, so a batch that passes may still fail. `setting` names the batch size."""
    words, pieces = max(map(len, rows), default=0), max(map(count_pieces, rows), default=0)
    one = model.window_bytes(words, pieces, itemsize=2 if half else model.dtype.itemsize, training=training)
    if one * len(rows) > SMALL_BYTES and one * len(rows) > (free := free_bytes(model.device)):
        count = 1 if one > free else len(rows)
        raise InputError(
            f"{'A window' if count == 1 else f'A batch of {count} windows'} of {words} words needs at least "
            f"{one * count / 1e9:.1f} GB, and {model.device} has {free / 1e9:.1f} GB free. "
            f"Lower {'window_size' if count == 1 else f'{setting} or window_size'}."
        )


def free_bytes(device: torch.device) -> float:
    """Infinite where it cannot be known: without Linux's files, or on an accelerator other than CUDA."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type != "cpu" or not (meminfo := Path("/proc/meminfo")).exists():
        return float("inf")
    available = [1024 * int(line.split()[1]) for line in meminfo.read_text().splitlines() if "MemAvailable" in line]
    limits = [path.read_text().strip() for path in map(Path, CGROUP_LIMITS) if path.exists()]  # a container's
    return min([float("inf"), *available, *(int(limit) for limit in limits if limit.isdigit())])
