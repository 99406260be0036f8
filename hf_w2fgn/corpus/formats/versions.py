"""A text that several people annotated, or an entity that is given twice. Where they disagree, the user chooses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ...core.documents import Document
from ...core.entities import Entity
from ...core.errors import InputError
from ..reading import Reading
from ..renaming import TypeChanges

T = TypeVar("T")


def choose_version(versions: Sequence[Document], reading: Reading, fix: str) -> Document:
    """One of the `versions` that is annotated. They are compared on the types that are kept."""
    annotated = [version for version in versions if version.annotated]
    if len(annotated) < 2:
        return (annotated or versions)[-1]
    labels = [_labels(TypeChanges(reading).apply(version, version.entities)) for version in annotated]
    agreed = set(labels[0]).intersection(*labels)
    if disputed := [entity for version in labels for label, entity in version.items() if label not in agreed]:
        problem = f"its annotators disagree on {_named(disputed[0])}. {fix}"
        return _prefer(annotated, reading, problem, "documents have annotations that disagree")
    return annotated[-1]


def settle_copies(document: Document, reading: Reading) -> Document:
    """Choose for each entity whose copies differ in attributes or code."""

    def settle(entity: Entity) -> Entity:
        problem = f"{_named(entity)} is given more than once, with other attributes or another code. Keep one copy"
        chosen = _prefer(entity.rivals, reading, problem, "entities have copies that disagree")
        return replace(entity.coded_as(chosen), attributes=chosen.attributes, rivals=())

    if not any(entity.rivals for entity in document.entities):
        return document
    return replace(document, entities=[settle(entity) if entity.rivals else entity for entity in document.entities])


def _labels(document: Document) -> dict[Any, Entity]:
    return {
        (e.key, frozenset(e.set_attributes.items()), e.code, frozenset(relation[:-1] for relation in e.relations)): e
        for e in document.entities
    }


def _named(entity: Entity) -> str:
    return f"the {entity.label!r} entity at {[entity.start, entity.end]}"


def _prefer(rivals: Sequence[T], reading: Reading, problem: str, note: str) -> T:
    if reading.prefer_annotation is None:
        raise InputError(
            f"{problem}, or pass --prefer_annotation first or --prefer_annotation last. "
            "--skip_invalid leaves such documents out."
        )
    reading.notes[f"{note}; the {reading.prefer_annotation} is read"] += 1
    return rivals[0 if reading.prefer_annotation == "first" else -1]


def merge_members(files: Sequence[list[Document]], reading: Reading) -> None:
    """doccano exports a file for each member of a project, each with every text. Leave it in the first file only.

    A member who did not read a text has no labels on it, so that is no disagreement.
    """
    versions: dict[tuple[str, str], dict[int, Document]] = {}
    for number, documents in enumerate(files):
        for document in documents:
            if "id" in document.fields:
                versions.setdefault((str(document.id), document.text), {}).setdefault(number, document)
    merged: dict[int, Document | None] = {}
    for group in (list(by_file.values()) for by_file in versions.values() if len(by_file) > 1):
        labelled = [document for document in group if document.entities] or group
        merged |= dict.fromkeys(map(id, group))
        with reading.skippable(" and ".join(document.place for document in labelled)):
            merged[id(group[0])] = choose_version(labelled, reading, "Name one annotator's file as the input")
            reading.notes["documents are in the files of several annotators, and each is read once"] += 1
    for documents in files:
        documents[:] = filter(None, [merged.get(id(document), document) for document in documents])
