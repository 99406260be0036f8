"""Which of a launcher's processes this is. `torchrun` and `accelerate launch` both set these variables."""

import os


def is_shared() -> bool:
    return "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_follower() -> bool:
    return is_shared() and int(os.environ["RANK"]) > 0


def own_device(device: str | None) -> str | None:
    """Give each process of a machine its own GPU, unless the user has named one."""
    import torch

    if device in (None, "cuda") and torch.cuda.is_available():
        return f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
    return device
