"""A file that has no example of a type, and so says nothing of it."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

from ..core.documents import Document, spelling_of, types_in
from ..core.errors import InputError
from .reading import Reading
from .renaming import TypeChanges

logger = logging.getLogger(__name__)


class ReadCorpus(NamedTuple):
    name: str
    documents: Sequence[Document]
    reading: Reading  # which knows the types that it had before any renaming


def check_merges(joined: Sequence[ReadCorpus], scored: Sequence[ReadCorpus] = ()) -> None:
    """Merging two types hides that a corpus lacks one of them, if only another corpus has both.

    Those that are only `scored` count as complete unless they say otherwise.
    """
    for corpus, other in permutations([*joined, *scored], 2):
        changes = TypeChanges(corpus.reading)
        changes.check_no_merge(other.name, other.reading.found_types, corpus.reading.taken_as_renamed)
    for corpus, other in permutations(joined, 2):
        changes, spellings = TypeChanges(corpus.reading), {*map(spelling_of, corpus.reading.found_types)}
        if corpus.reading.fully_annotated or all(doc.annotated_types is not None for doc in corpus.documents):
            continue
        theirs = sorted(filter(changes.keeps, other.reading.found_types))
        shared = {changes.name(label) for label in theirs if spelling_of(label) in spellings}
        absent = [label for label in theirs if spelling_of(label) not in spellings]
        if lacking := [label for label in absent if changes.name(label) in shared]:
            raise InputError(
                f"There is no {lacking[0]} in {corpus.name}, so it may be incomplete for the merged type "
                f"{changes.name(lacking[0])}. If people looked for it and found none, pass --fully_annotated. If not, "
                'list the types that its documents do have in "annotated_types".'
            )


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
