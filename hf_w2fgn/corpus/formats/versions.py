"""A text that several people annotated, of which one version is read."""

from collections.abc import Sequence
from dataclasses import replace

from ...core.documents import Document
from ..reading import Reading


def choose_version(versions: Sequence[Document], reading: Reading, rule: str) -> Document:
    """The last of the `versions` that is annotated. `rule` says how they are ordered."""
    annotated = [own for own in versions if own.annotated]
    if len({frozenset(entity.key for entity in own.entities) for own in annotated}) > 1:
        reading.notes[f"tasks have annotations that disagree; {rule} is read"] += 1
    return (annotated or versions)[-1]


def merge_members(files: Sequence[list[Document]], reading: Reading) -> None:
    """doccano exports a file for each member of a project, each with every text. Leave it in the first file only."""
    versions: dict[tuple[str, str], dict[int, Document]] = {}
    for number, documents in enumerate(files):
        for document in documents:
            if "id" in document.fields:
                versions.setdefault((str(document.id), document.text), {}).setdefault(number, document)
    merged: dict[int, Document | None] = {}
    for group in (list(own.values()) for own in versions.values() if len(own) > 1):
        labelled = [document for document in group if document.entities]
        chosen = choose_version(labelled or group, reading, "the last file's that has labels")
        merged |= dict.fromkeys(map(id, group[1:]))
        merged[id(group[0])] = replace(group[0], entities=chosen.entities, annotated=chosen.annotated)
        reading.notes["documents are in the files of several annotators, and each is read once"] += 1
    for documents in files:
        documents[:] = filter(None, [merged.get(id(document), document) for document in documents])
