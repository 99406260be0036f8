"""Finding each gold document in a file of predictions."""

import logging
from collections.abc import Sequence

from ..core.documents import Document
from ..core.errors import InputError

logger = logging.getLogger(__name__)


def align_predictions(predictions: Sequence[Document], gold: Sequence[Document], name: str) -> list[Document]:
    """Order the predictions as the gold is, by text. Repeats of a text pair off in their order."""
    waiting: dict[str, list[Document]] = {}
    for document in reversed(predictions):
        waiting.setdefault(document.text, []).append(document)
    aligned = []
    for number, document in enumerate(gold, 1):
        if not waiting.get(document.text):
            raise InputError(
                f"{name} has no prediction for gold document {number}, {document.text!r:.80}. The texts must be the "
                "same, spacing included: run predict on the gold file."
            )
        aligned.append(waiting[document.text].pop())
    if extra := len(predictions) - len(aligned):
        logger.warning("%s: %d documents are not in the gold, and are not scored.", name, extra)
    return aligned
