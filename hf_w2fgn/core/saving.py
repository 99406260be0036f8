"""Saving and pushing: private repositories, and the hooks that the installed package adds."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

# Each is called with the folder, the model's config and the repository's id.
BEFORE_PUSH: list[Callable[[Any, Any, str], None]] = []
# It is called with a folder, and yields a draft of it.
SAVING: list[Callable[[Path], AbstractContextManager[Path]]] = []


class PrivateByDefault:
    """Goes before a class of transformers, both of whose ways to push make a public repository unless told not to.

    Weights can memorise their training data.
    """

    def push_to_hub(self, *args: Any, **kwargs: Any) -> Any:
        return super().push_to_hub(*args, **_private(kwargs))  # type: ignore[misc]

    def save_pretrained(self, *args: Any, **kwargs: Any) -> Any:
        return super().save_pretrained(*args, **_private(kwargs))  # type: ignore[misc]


class PushesWeights(PrivateByDefault):
    """For a model, or for a pipeline that has one."""

    def _upload_modified_files(self: Any, working_dir: Any, repo_id: str, *args: Any, **kwargs: Any) -> Any:
        for hook in BEFORE_PUSH:
            hook(working_dir, getattr(self, "model", self).config, repo_id)
        return super()._upload_modified_files(working_dir, repo_id, *args, **kwargs)  # type: ignore[misc]


def _private(options: dict[str, Any]) -> dict[str, Any]:
    chosen = options.get("private") is not None or options.get("visibility") is not None
    return options if chosen else options | {"private": True}


def draft_of(folder: Path) -> AbstractContextManager[Path]:
    return SAVING[0](folder) if SAVING else nullcontext(folder)
