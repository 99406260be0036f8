"""Whether an int8 export finds the entities that its checkpoint does."""

from collections.abc import Sequence
from typing import Any

from ..core.documents import read_key
from ..core.errors import InputError

# The share of both models' entities that only one of them finds. On real texts, int8 changed 2 to 3%, and coarser
# weights that changed 10% cost 1.5 F1. A model is less sure of made-up texts, where several times as many change.
MOST_CHANGED = {"validation": 0.05, "made-up": 0.15}
BY_CHANCE = 5  # further entities that may change, so that a small sample does not refuse a sound export
MADE_UP = [24] * 500  # the subword tokens of each text, where there is no validation data

Found = Sequence[Sequence[dict[str, Any]]]


def check_changes(found: Found, wanted: Found, texts: str) -> dict[str, int]:
    """Count the checkpoint's `entities`, and those `lost` and `added`. `texts` is a key of MOST_CHANGED."""
    ours, theirs = (
        {(row, read_key(entity)) for row, side in enumerate(rows) for entity in side} for rows in (found, wanted)
    )
    counts = {"entities": len(theirs), "lost": len(theirs - ours), "added": len(ours - theirs)}
    if len(ours ^ theirs) > MOST_CHANGED[texts] * (len(ours) + len(theirs)) + BY_CHANCE:
        better = "" if texts == "validation" else ", or give --validation_file to judge it on real texts"
        raise InputError(
            f"{describe_changes(counts, texts)} That is too many, so nothing was written. "
            f"Export it without --quantize{better}."
        )
    return counts


def describe_changes(counts: dict[str, int], texts: str) -> str:
    return (
        f"In int8 it loses {counts['lost']} of the {counts['entities']} entities that the checkpoint finds in the "
        f"{texts} texts, and adds {counts['added']}."
    )
