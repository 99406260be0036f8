"""Keeping a new repository on the Hub private, since weights can memorise their training data."""

from typing import Any


class PrivateByDefault:
    """Goes before a class of transformers, both of whose ways to push make a public repository unless told not to."""

    def push_to_hub(self, *args: Any, **kwargs: Any) -> Any:
        return super().push_to_hub(*args, **_private(kwargs))  # type: ignore[misc]

    def save_pretrained(self, *args: Any, **kwargs: Any) -> Any:
        return super().save_pretrained(*args, **_private(kwargs))  # type: ignore[misc]


def _private(options: dict[str, Any]) -> dict[str, Any]:
    chosen = options.get("private") is not None or options.get("visibility") is not None
    return options if chosen else options | {"private": True}
