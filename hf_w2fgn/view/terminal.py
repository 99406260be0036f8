"""Tables for a terminal."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..scoring.metrics import MEASURES
from .tables import printable

MEASURE_HEADS = ("precision", "recall", "F1")
UNLIMITED = 10**9


def aligned(heads: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    """A table's lines: names on the left, then figures. A row may end early.

    Every cell is plain text, and is never cut or wrapped, so a pipe gets the same lines as a terminal of any width.
    """
    from rich.console import Console  # here, because most commands print no table
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(justify="right" if place else "left") for place in range(len(heads))]
    table = Table(*columns, box=None, pad_edge=False, show_header=False)
    for row in (heads, *rows):
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(file=io.StringIO(), width=UNLIMITED, height=UNLIMITED, force_jupyter=False)
    return ["".join(part.text for part in line).rstrip() for line in console.render_lines(table, pad=False)]


def percents(scores: Mapping[str, Any]) -> list[str]:
    """The cells under MEASURE_HEADS."""
    return [f"{100 * scores[name]:.2f}" for name in MEASURES]
