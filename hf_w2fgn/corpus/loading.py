"""A corpus to train on or to score against: the documents and types that are kept, and a report of the others."""

import logging
from collections.abc import Iterable
from typing import Any

from ..core.documents import Document
from ..core.errors import InputError
from .formats.versions import merge_members
from .opening.source import REPEATS
from .readers import FORMATS, name_of, read_parts
from .reading import Reading
from .renaming import TypeChanges

logger = logging.getLogger(__name__)

_UNSURE_TOOLS = ("brat", "doccano")  # save a text that nobody opened as they save one with no entities


def read_corpus(origin: Any, reading: Reading | None = None) -> list[Document]:
    """From a file, a folder, a pattern, a data set, records or documents."""
    reading = reading or Reading()
    if reading.format not in (None, *FORMATS):
        raise InputError(f"The format must be one of {', '.join(FORMATS)}, not {reading.format!r}.")
    changes, name = TypeChanges(reading), name_of(origin, reading)
    parts = [(format, list(documents)) for format, documents in read_parts(origin, reading)]
    merge_members([documents for format, documents in parts if format == "doccano"], reading)
    found = [(format, document) for format, documents in parts for document in documents]
    changes.check(_types(document for _, document in found), name)
    kept = [_change_types(own, changes, reading) for format, own in found if _is_kept(own, format, reading)]
    fix = "--keep_unannotated reads them as having no entities"
    reading.notes[f"documents that nobody is known to have annotated are left out; {fix}"] += len(found) - len(kept)
    reading.report(name)
    _report_spellings(name, _types(kept))
    if not kept:
        raise InputError(f"{name} holds no annotated documents; {fix}." if found else f"{name} holds no documents.")
    return kept


def _types(documents: Iterable[Document]) -> set[str]:
    return {entity.label for document in documents for entity in document.entities}


def _is_kept(document: Document, format: str, reading: Reading) -> bool:
    is_unsure = format in _UNSURE_TOOLS and document.annotated and not document.entities
    if is_unsure and reading.keep_unannotated is None:
        reading.notes[f"documents have no labels, and {format} does not record whether anyone has read them"] += 1
        return True
    return bool(reading.keep_unannotated) or (document.annotated and not is_unsure)


def _change_types(document: Document, changes: TypeChanges, reading: Reading) -> Document:
    others = sum(not changes.keeps(entity.label) for entity in document.entities)
    if document.annotated and not others and not changes.renamed:
        return document
    changed = changes.apply(document, document.entities)
    reading.ignore("entities of other types", others)
    reading.notes[REPEATS] += len(document.entities) - others - len(changed.entities)
    return changed


def _report_spellings(name: str, types: set[str]) -> None:
    spellings: dict[str, set[str]] = {}
    for label in types:
        spellings.setdefault(label.strip().casefold(), set()).add(label)
    if alike := sorted(sorted(group) for group in spellings.values() if len(group) > 1):
        logger.warning(
            "%s: these types differ only in letter case or spaces: %s. --rename_types can merge them.", name, alike
        )
