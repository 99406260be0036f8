"""Finding each gold document in a file of predictions."""

import logging
from collections.abc import Sequence

from ..core.entities import Record
from ..core.errors import InputError

logger = logging.getLogger(__name__)


def align_predictions(predictions: Sequence[Record], gold: Sequence[Record], name: str) -> list[Record]:
    """Order the predictions as the gold is, by text. Repeats of a text pair off in their order."""
    waiting: dict[str, list[Record]] = {}
    for record in reversed(predictions):
        waiting.setdefault(record["text"], []).append(record)
    aligned = []
    for number, record in enumerate(gold, 1):
        if not waiting.get(record["text"]):
            raise InputError(
                f"{name} has no prediction for gold document {number}, {record['text']!r:.80}. The texts must be the "
                "same, spacing included: run predict on the gold file."
            )
        aligned.append(waiting[record["text"]].pop())
    if extra := len(predictions) - len(aligned):
        logger.warning("%s: %d documents are not in the gold, and are not scored.", name, extra)
    return aligned
