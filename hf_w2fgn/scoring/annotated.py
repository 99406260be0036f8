"""What gold can judge. A document says nothing of a type that its `annotated_types` leave out, on either side."""

import logging
from collections.abc import Collection, Iterable, Sequence

from ..core.documents import Document
from ..core.entities import Entity
from ..core.errors import InputError

logger = logging.getLogger(__name__)

Types = Collection[str] | None  # a document's `annotated_types`


def is_scored(types: Types) -> bool:
    return types is None or bool(types)


def scored_entities(entities: Iterable[Entity], types: Types) -> list[Entity]:
    return [entity for entity in entities if types is None or entity.label in types]


def check_scored(types: Sequence[Types], name: str = "the gold") -> None:
    if types and not any(map(is_scored, types)):
        raise InputError(
            f'Nothing can be scored against {name}: every document has "annotated_types": [], as labels from a term '
            "list do. Such labels miss entities, so right predictions would count as errors. Have a person complete "
            'some documents, and in those remove "annotated_types", or list the types that are now complete.'
        )


def scored_gold(gold: Sequence[Document]) -> list[Document]:
    """The documents that are scored, with the entities that are."""
    check_scored([document.annotated_types for document in gold])
    return [
        doc if doc.annotated_types is None else doc.with_entities(scored_entities(doc.entities, doc.annotated_types))
        for doc in gold
        if is_scored(doc.annotated_types)
    ]


def report_unscored(gold: Sequence[Document], name: str) -> None:
    """Say what is left out, or refuse if all is. A command calls this before it loads a model."""
    types = [document.annotated_types for document in gold]
    check_scored(types, name)
    if partial := [labels for labels in types if labels is not None]:
        total, scored = (sum(len(document.entities) for document in side) for side in (gold, scored_gold(gold)))
        logger.warning(
            "In %s, %d of %d documents are scored only for their annotated_types, and %d of those list none. "
            "That leaves out %d of %d gold entities.",
            *(name, len(partial), len(gold), partial.count(()), total - scored, total),
        )
