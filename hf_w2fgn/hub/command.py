"""A run's command as its model card may show it: with no path, token or Hub setting."""

import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

HOUSEKEEPING = ("hub_", "push_", "overwrite_", "disable_tqdm", "report_to")
LINE_WIDTH = 100


def public_command(
    start: str, changed: Mapping[str, Any], public: Collection[str], placeholders: Mapping[str, str]
) -> str:
    """Spell the `changed` settings. Text is left out unless it is that of a `public` flag, since it may be private."""
    lines = [start]
    for flag in _flags(changed, public, placeholders):
        if len(lines[-1]) + len(flag) > LINE_WIDTH:
            lines.append("   ")
        lines[-1] += f" {flag}"
    return " \\\n".join(lines)


def _flags(changed: Mapping[str, Any], public: Collection[str], placeholders: Mapping[str, str]) -> Iterator[str]:
    for name, value in changed.items():
        values: list[Any] = value if isinstance(value, list) else [value]
        if name.startswith(HOUSEKEEPING):
            continue
        if name in placeholders:
            yield f"--{name} {placeholders[name]}"
        elif name in ("model_name_or_path", "student"):
            yield f"--{name} {'MODEL' if Path(value).exists() else shlex.quote(value)}"
        elif name in public or all(isinstance(value, int | float) for value in values):
            yield shlex.join([f"--{name}", *map(str, values)])
