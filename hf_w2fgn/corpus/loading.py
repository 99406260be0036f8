"""A corpus to train on or to score against: the documents and types that are kept, and a report of the others."""

import logging
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.documents import Document, spelling_of, types_in
from ..core.entities import Entity
from ..core.errors import InputError, check_choice
from .formats.docbin import with_kb_id
from .formats.doccano import restore_details
from .formats.jsonl import read_jsonl
from .formats.versions import merge_members, settle_copies
from .opening.json_records import json_records
from .opening.listing import has_suffix
from .opening.source import REPEATS, Source, file_blocks, text_blocks
from .opening.tables import table_records
from .readers import FORMATS, Part, name_of, read_parts
from .reading import Reading, StrictReading
from .renaming import TypeChanges

logger = logging.getLogger(__name__)

OTHER_RELATIONS = (
    'entities have "relations" in another form, which stay a plain field. A relation has "type", its object\'s '
    '"entity_group" and offsets, and no other key but "word" and "score"'
)

_UNSURE_TOOLS = ("brat", "doccano")  # save a text that nobody opened as they save one with no entities
_TOOLS = (*_UNSURE_TOOLS, "label_studio")


def read_corpus(origin: Any, reading: Reading | None = None, parts: Iterable[Part] | None = None) -> list[Document]:
    """From a file, a folder, a pattern, a data set, records or documents; or from its `parts`, if those are read."""
    documents = read_kept(origin, reading or Reading(), parts)
    return [document if document.annotated else replace(document, annotated=True) for document in documents]


def read_every_document(origin: Any, reading: Reading) -> list[Document]:
    """As `read_corpus`, but a document that nobody annotated stays, and stays unannotated unless `keep_unannotated`."""
    if reading.keep_unannotated:
        return read_corpus(origin, reading)
    return read_kept(origin, replace(reading, keep_unannotated=True))


def is_streamed(path: str, reading: Reading) -> bool:
    """Whether it is standard input or a file in our own format."""
    if not has_suffix(path, ".jsonl") or reading.format not in (None, "jsonl"):
        return path == "-"
    first = table_records(path, Reading(encoding=reading.encoding)).first()
    entities = first.get("entities", [{}]) or ()
    return not first or ("text" in first and all("entity_group" in entity for entity in entities))


def stream_documents(path: str, reading: Reading) -> Iterator[Document]:
    """Every document of any corpus, as it is needed if the format allows."""
    yield from (stream_jsonl if is_streamed(path, reading) else read_every_document)(path, reading)


def stream_jsonl(path: str | Path, reading: Reading) -> Iterator[Document]:
    """Every document of our own format, as it is needed. The path `-` is standard input."""
    name, changes = "standard input" if path == "-" else str(path), TypeChanges(reading)
    if reading.format not in (None, "jsonl"):
        raise InputError(f"Standard input must be JSON Lines. Save the {reading.format} corpus, and name it.")
    blocks = text_blocks(name, sys.stdin.buffer, reading) if path == "-" else file_blocks(Path(path), reading)
    for document in read_jsonl(json_records(Source.open(name, blocks, reading), streamed=True)):
        with reading.skippable(document.place):
            settled = settle_copies(document, reading)
            yield changes.apply(settled, settled.entities) if settled.annotated or reading.keep_unannotated else settled
    reading.report(name)


def read_kept(origin: Any, reading: Reading, parts: Iterable[Part] | None = None) -> list[Document]:
    """As `read_corpus`, but a document that only a flag makes gold is not marked as annotated."""
    if reading.format is not None:
        check_choice("The format", reading.format, FORMATS)
    changes, name = TypeChanges(reading), name_of(origin, reading)
    # A list of documents, such as a model's output, is already checked.
    is_checked = isinstance(origin, list) and all(isinstance(document, Document) for document in origin)
    if parts is None:
        parts = [Part("jsonl", origin)] if is_checked else read_parts(origin, reading)
    files = [(format, [_finish(document, format, reading) for document in documents]) for format, documents in parts]
    merge_members([documents for format, documents in files if format == "doccano"], reading)
    found = [(format, document) for format, documents in files for document in documents]
    changes.check(types_in(document for _, document in found), name)
    changes.note_corpus((document for _, document in found), reading)
    annotated = [(format, document) for format, document in found if document.annotated or reading.keep_unannotated]
    fix = "--keep_unannotated reads them as having no entities"
    unread = len(found) - len(annotated)
    reading.notes[f"documents that nobody is known to have annotated are left out; {fix}"] += unread
    kept = []
    for format, document in _settle_empty(annotated, name, reading):
        with reading.skippable(document.place):
            document = _change_types(_completed(_linked(document, reading), format, reading), changes, reading)
            kept.append(document if is_checked else settle_copies(document, reading))
    reading.report(name)
    _report_spellings(name, types_in(kept))
    if not kept:
        raise InputError(f"{name} holds no annotated documents; {fix}." if unread else f"{name} holds no documents.")
    return kept


def _finish(document: Document, format: str, reading: Reading) -> Document:
    """What doccano and spaCy add to records with spans."""
    if format == "doccano":
        return restore_details(document, reading)
    if format in ("spacy", "spans") and any("kb_id" in entity.fields for entity in document.entities):
        return replace(document, entities=list(map(_take_kb_id, document.entities)))
    return document


def _take_kb_id(entity: Entity) -> Entity:
    fields = dict(entity.fields)
    if entity.code or not isinstance(kb_id := fields.pop("kb_id", None), str):
        return entity
    return with_kb_id(replace(entity, fields=fields), kb_id)


def _settle_empty(found: list[tuple[str, Document]], name: str, reading: Reading) -> list[tuple[str, Document]]:
    """Keep or drop the documents, each with its format, of which the file cannot say whether anyone read them."""

    def is_unsure(format: str, document: Document) -> bool:
        is_declared = document.annotated_types is not None and not reading.fully_annotated
        return format in _UNSURE_TOOLS and document.annotated and not document.entities and not is_declared

    if not (unsure := [format for format, document in found if is_unsure(format, document)]):
        return found
    if reading.skip_empty:
        if len(unsure) == len(found):
            raise InputError(f"No document of {name} has labels, so --skip_empty leaves none.")
        reading.notes["documents with no labels are left out"] += len(unsure)
        return [pair for pair in found if not is_unsure(*pair)]
    doubt = f"documents have no labels, and {unsure[0]} does not record whether anyone has read them"
    if not (reading.keep_empty or reading.keep_unannotated):
        if isinstance(reading, StrictReading):
            raise InputError(
                f"{name}: {len(unsure)} {doubt}. If people read them and found nothing, pass --keep_empty. If they "
                "may be unread, pass --skip_empty."
            )
        reading.notes[f"{doubt}. They are taken as having no entities; --skip_empty leaves them out"] += len(unsure)
    if isinstance(reading, StrictReading):
        return [(format, replace(doc, annotated=False) if is_unsure(format, doc) else doc) for format, doc in found]
    return found


def _count_relations(document: Document) -> int:
    return sum(len(entity.relations) for entity in document.entities)


def _linked(document: Document, reading: Reading) -> Document:
    reading.notes[OTHER_RELATIONS] += sum("relations" in entity.fields for entity in document.entities)
    if not (given := _count_relations(document)):
        return document
    linked = document.with_entities(document.entities)
    reading.ignore(
        "relations that repeat another or name no entity of their document", given - _count_relations(linked)
    )
    return linked


def _completed(document: Document, format: str, reading: Reading) -> Document:
    if reading.fully_annotated:
        judged = (*document.judged_attributes, *document.cued_attributes)
        return replace(document, annotated_types=None, judged_attributes=judged, cued_attributes=())
    if format in _TOOLS and document.annotated_types is not None:
        note = (
            "documents are still marked as having incomplete labels; if people completed them, pass --fully_annotated"
        )
        reading.notes[note] += 1
    return document


def _change_types(document: Document, changes: TypeChanges, reading: Reading) -> Document:
    others = sum(not changes.keeps(entity.label) for entity in document.entities)
    if not others and not changes.renamed:
        return document
    changed = changes.apply(document, document.entities)
    reading.ignore("entities of other types", others)
    reading.ignore(
        "relations of entities that are left out or merged", _count_relations(document) - _count_relations(changed)
    )
    if document.annotated_types is not None:
        note = "documents are complete for only some of the types that are merged, and so not for the merged type"
        reading.notes[note] += len(changed.annotated_types or ()) < len({*map(changes.name, document.annotated_types)})
    reading.notes[REPEATS] += len(document.entities) - others - len(changed.entities)
    return replace(changed, annotated=document.annotated)


def _report_spellings(name: str, types: set[str]) -> None:
    spellings: dict[str, set[str]] = {}
    for label in types:
        spellings.setdefault(spelling_of(label), set()).add(label)
    if alike := sorted(sorted(group) for group in spellings.values() if len(group) > 1):
        logger.warning(
            "%s: these types differ only in letter case or spaces: %s. --rename_types can merge them.", name, alike
        )
