"""The counts as a file, or as lines for a terminal or a pipe."""

from collections.abc import Iterator

from ..corpus.formats.plain_table import write_table
from ..view.tables import csv_line
from ..view.terminal import aligned
from .counting import Counts

WIDEST = 60  # characters, of a column in Excel


def write_counts(counts: Counts, output: str) -> None:
    columns, rows = counts
    # A Chinese character is as wide as two letters, and takes three bytes.
    lengths = ([len(name) + 3, *(len(str(row[at] or "").encode()) for row in rows)] for at, name in enumerate(columns))
    widths = {name: min(max(cells) + 2, WIDEST) for name, cells in zip(columns, lengths, strict=True)}
    write_table(columns, rows, output, "Counts", widths)


def count_lines(counts: Counts, *, for_terminal: bool) -> Iterator[str]:
    columns, rows = counts
    if not for_terminal:
        return map(csv_line, (columns, *rows))
    cells = (["" if cell is None else cell for cell in row] for row in rows)
    return (f"{line}\n" for line in aligned(list(columns), cells))
