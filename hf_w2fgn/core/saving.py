"""What the installed package adds to a checkpoint's own code. Without the package, there is nothing here."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

# Each is called with the folder, the model's config and the repository's id.
BEFORE_PUSH: list[Callable[[Any, Any, str], None]] = []
# It is called with a folder, and yields a draft of it.
SAVING: list[Callable[[Path], AbstractContextManager[Path]]] = []


def prepare_push(folder: Any, config: Any, repo_id: str) -> None:
    for hook in BEFORE_PUSH:
        hook(folder, config, repo_id)


def draft_of(folder: Path) -> AbstractContextManager[Path]:
    return SAVING[0](folder) if SAVING else nullcontext(folder)
