"""The choices that turn a model's scores into entities."""

from typing import NamedTuple

SPAN_THRESHOLD = 0.5  # for a grid that is read with no gaps, unless one is tuned or given


class Decoding(NamedTuple):
    threshold: float | None = None
    allow_overlaps: bool = True
    allow_gaps: bool = True  # off, a grid is read from its THW cells alone
