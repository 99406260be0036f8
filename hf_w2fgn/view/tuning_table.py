"""What `tune` found, as lines for a terminal."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from ..core.decoding_options import threshold_of
from .terminal import MEASURE_HEADS, aligned, percents

SHOWN = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def tuning_lines(result: Mapping[str, Any]) -> Iterator[str]:
    threshold, scores = result["threshold"], result["scores"]
    rows = []
    for row in result["table"]:
        chosen = result["met"] and row["threshold"] == threshold
        if chosen or row["threshold"] in SHOWN or row is result["table"][0]:
            rows.append([f"{row['threshold']:g}", *percents(row), "<- chosen" * chosen])
    yield from aligned(["threshold", *MEASURE_HEADS, ""], rows)
    if not result["met"]:
        return
    rows = [
        [name, f"{threshold_of(threshold, name):g}", *percents(row), row["gold"]]
        for name, row in result["by_type"].items()
    ]
    rows.append(["(all)", "", *percents(scores), scores["gold"]])
    yield ""
    yield from aligned(["type", "threshold", *MEASURE_HEADS, "entities"], rows)
    spread = 196 * math.sqrt(scores["recall"] * (1 - scores["recall"]) / scores["gold"])
    yield f"\nThese are dev scores. Sampling alone moves the recall by about {spread:.1f} points either way."
