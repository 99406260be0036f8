"""A run's command as its model card may show it: with no path, token or Hub setting."""

import argparse
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

PLACEHOLDERS = {"train_file": "TRAIN", "validation_file": "DEV", "test_file": "TEST", "output_dir": "DIR"}
PLACEHOLDERS |= {"dataset_name": "DATASET", "font": "FONT", "unlabeled_file": "TEXTS"}
# Other free text is left out, since it may be private.
PUBLIC_TEXT = ("attributes", "types", "encoding", "text_column", "label_column", "metric_for_best_model")
HOUSEKEEPING = ("hub_", "push_", "overwrite_", "disable_tqdm", "report_to")
LINE_WIDTH = 100


def public_command(
    start: str, actions: Iterable[argparse.Action], given: argparse.Namespace, base: argparse.Namespace
) -> str:
    """Spell what `given` changes in `base`, which is the recipe's settings or the defaults."""
    lines = [start]
    for flag in _flags(actions, given, base):
        if len(lines[-1]) + len(flag) > LINE_WIDTH:
            lines.append("   ")
        lines[-1] += f" {flag}"
    return " \\\n".join(lines)


def _flags(actions: Iterable[argparse.Action], given: argparse.Namespace, base: argparse.Namespace) -> Iterator[str]:
    choices = {action.dest for action in actions if action.choices}
    for name, value in vars(given).items():
        values: list[Any] = value if isinstance(value, list) else [value]
        if value == getattr(base, name) or name.startswith(HOUSEKEEPING):
            continue
        if name in PLACEHOLDERS:
            yield f"--{name} {PLACEHOLDERS[name]}"
        elif name in ("model_name_or_path", "student"):
            yield f"--{name} {'MODEL' if Path(value).exists() else shlex.quote(value)}"
        elif name in (*choices, *PUBLIC_TEXT) or all(isinstance(value, int | float) for value in values):
            yield shlex.join([f"--{name}", *map(str, values)])
