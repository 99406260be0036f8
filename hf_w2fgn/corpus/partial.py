"""A file that has no example of a type, and so says nothing of it."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..core.documents import Document, types_in

logger = logging.getLogger(__name__)


def without_absent_types(
    name: str, documents: Sequence[Document], types: Collection[str], doubted: Collection[str] | None = None
) -> list[Document]:
    """Complete for all `types` but those that never occur or, of those, the `doubted` ones.

    A document's own `annotated_types` stand. Documents with no entity at all are examples of none, for every type.
    """
    present = types_in(documents)
    absent = {*(types if doubted is None else doubted)} - present
    if not present or not absent or all(document.annotated_types is not None for document in documents):
        return list(documents)
    logger.warning(
        "There is no %s in %s, so that is neither taught nor scored there. If people looked for it and found none, "
        "pass --fully_annotated.",
        *(" and no ".join(sorted(absent)), name),
    )
    complete = tuple(sorted({*types, *present} - absent))
    return [replace(doc, annotated_types=complete) if doc.annotated_types is None else doc for doc in documents]
