"""What `tune` found, as lines for a terminal."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ..core.options import threshold_of
from .tables import printable

SHOWN = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
HEADER = "threshold  precision  recall      F1"


def tuning_lines(result: Mapping[str, Any]) -> Iterator[str]:
    threshold, scores = result["threshold"], result["scores"]
    yield HEADER
    for row in result["table"]:
        chosen = result["met"] and row["threshold"] == threshold
        if chosen or row["threshold"] in SHOWN or row is result["table"][0]:
            yield f"{row['threshold']:9g}{_measures(row)}{'  <- chosen' * chosen}"
    if not result["met"]:
        return
    yield f"\n{HEADER}  entities  type"
    for name, row in result["by_type"].items():
        yield f"{threshold_of(threshold, name):9g}{_measures(row)}{row['gold']:10}  {printable(name)}"
    yield f"{'':9}{_measures(scores)}{scores['gold']:10}  (all)"
    spread = 196 * math.sqrt(scores["recall"] * (1 - scores["recall"]) / scores["gold"])
    yield f"\nThese are dev scores. Sampling alone moves the recall by about {spread:.1f} points either way."


def _measures(row: Mapping[str, Any]) -> str:
    return f"{100 * row['precision']:11.2f}{100 * row['recall']:8.2f}{100 * row['f1']:8.2f}"
