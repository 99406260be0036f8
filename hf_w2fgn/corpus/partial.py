"""Documents that were annotated before a type was introduced, and so say nothing of it."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..core.documents import Document, types_in

logger = logging.getLogger(__name__)

IF_COMPLETE = "If that is wrong, pass --fully_annotated."


def not_annotated_for(document: Document, names: Collection[str], types: Collection[str]) -> Document:
    """Complete for all `types` but `names`. A document's own `annotated_types` stand."""
    if not names or document.annotated_types is not None:
        return document
    return replace(document, annotated_types=tuple(sorted({*types} - {*names})))


def absent_types(name: str, documents: Sequence[Document], types: Collection[str]) -> set[str]:
    """Those of the `types` that never occur. Documents with no entity at all are examples of none, for every type."""
    present = types_in(documents)
    absent = {*types} - present
    if not present or not absent or all(document.annotated_types is not None for document in documents):
        return set()
    logger.warning(
        "There is no %s in %s, so that is taken as not annotated there. %s",
        *(" and no ".join(sorted(absent)), name, IF_COMPLETE),
    )
    return absent
