"""The parts of an earlier split, joined with today's corpus."""

import logging
import os
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...core.documents import Document, types_in
from ...core.errors import InputError
from ..loading import read_corpus
from ..partial import absent_types, not_annotated_for
from ..reading import Reading

logger = logging.getLogger(__name__)

PARTS = ("train", "dev", "test")


def same_text(document: Document) -> str:
    """Alike for texts that differ only in spacing and letter case."""
    return "".join(document.text.split()).casefold()


def read_earlier(folder: str | os.PathLike[str], reading: Reading) -> dict[str, list[Document]]:
    """By the name of each part, or of each fold. Of today's `reading`, only what it says of types applies."""
    names = ("types", "exclude_types", "rename_types", "fully_annotated")
    options = {name: getattr(reading, name) for name in names}
    folds = sorted(Path(folder).glob("fold_[0-9]*"), key=lambda path: (len(path.name), path.name))
    places = {path.name: (path, "dev") for path in folds} or {name: (Path(folder), name) for name in PARTS}
    parts = {}
    for name, (parent, stem) in places.items():
        paths = sorted(path for path in parent.glob(f"{stem}*") if path.name.split(".")[0] == stem)
        if paths[1:]:
            raise InputError(f"{parent} has both {paths[0].name} and {paths[1].name}. Move one of them away.")
        if paths:
            parts[name] = read_corpus(paths[0], Reading(keep_unannotated=True, **options))
    if len(parts) < 2 or next(iter(parts)) not in ("train", "fold_1"):
        raise InputError(f"{folder} holds no earlier split. Name the folder that has its parts or its folds.")
    return parts


def join_earlier(
    earlier: Sequence[Sequence[Document]], corpus: Sequence[Document], *, fully_annotated: bool
) -> tuple[list[Document], dict[int, int]]:
    """The earlier documents and then the new ones, and the part of each that must stay in one.

    A document of the `corpus` replaces an earlier one with its text. A new one with an earlier id may be an edited
    copy, so it goes to the same part.
    """
    old = [document for part in earlier for document in part]
    pinned = dict(enumerate(number for number, part in enumerate(earlier) for _ in part))
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for index, document in enumerate(old):
        waiting[same_text(document)].append(index)
    by_id = {str(document.id): pinned[index] for index, document in enumerate(old) if document.id is not None}
    new: list[Document] = []
    for document in corpus:
        if same := waiting[same_text(document)]:
            index = same.popleft()
            old[index] = _updated(old[index], document)
        else:
            if document.id is not None and str(document.id) in by_id:
                pinned[len(old) + len(new)] = by_id[str(document.id)]
            new.append(document)
    logger.info(
        "%d earlier documents stay in their parts, %d of them with the input's labels. %d are new.",
        *(len(old), len(corpus) - len(new), len(new)),
    )
    types, joined = types_in([*old, *new]), list[Document]()
    for name, documents in (("the earlier documents", old), ("the new documents", new)):
        absent = () if fully_annotated else absent_types(name, documents, types)
        joined += [not_annotated_for(document, absent, types) for document in documents]
    return joined, pinned


def _updated(old: Document, new: Document) -> Document:
    """An annotation tool's export does not know which types a document predates. Those that it has by now are done."""
    if not old.annotated_types or new.annotated_types is not None:
        return new
    return replace(new, annotated_types=tuple(sorted({*old.annotated_types, *types_in([new]) - types_in([old])})))
