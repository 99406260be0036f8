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
from ..partial import without_absent_types
from ..reading import Reading

logger = logging.getLogger(__name__)

PARTS = ("train", "dev", "test")


def same_text(document: Document) -> str:
    """Alike for texts that differ only in spacing and letter case."""
    return "".join(document.text.split()).casefold()


def earlier_reading(today: Reading) -> Reading:
    """Only what it says of types applies to an earlier split."""
    names = ("types", "exclude_types", "rename_types", "fully_annotated")
    return Reading(keep_unannotated=True, **{name: getattr(today, name) for name in names})


def read_earlier(folder: str | os.PathLike[str], reading: Reading) -> dict[str, list[Document]]:
    """By the name of each part, or of each fold."""
    folds = sorted(Path(folder).glob("fold_[0-9]*"), key=lambda path: (len(path.name), path.name))
    places = {path.name: (path, "dev") for path in folds} or {name: (Path(folder), name) for name in PARTS}
    parts = {}
    for name, (parent, stem) in places.items():
        paths = sorted(path for path in parent.glob(f"{stem}*") if path.name.split(".")[0] == stem)
        if paths[1:]:
            raise InputError(f"{parent} has both {paths[0].name} and {paths[1].name}. Move one of them away.")
        if paths:
            parts[name] = read_corpus(paths[0], reading)
    if len(parts) < 2 or next(iter(parts)) not in ("train", "fold_1"):
        raise InputError(f"{folder} holds no earlier split. Name the folder that has its parts or its folds.")
    return parts


def join_earlier(
    earlier: Sequence[Sequence[Document]], corpus: Sequence[Document], *, fully_annotated: bool
) -> tuple[list[Document], dict[int, int]]:
    """The earlier documents and then the new ones, and the part of each that must stay in one.

    A document of the `corpus` corrects an earlier one with its text, as far as its labels are complete. A new one with
    an earlier id may be an edited copy, so it goes to the same part.
    """
    old = [document for part in earlier for document in part]
    pinned = dict(enumerate(number for number, part in enumerate(earlier) for _ in part))
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for index, document in enumerate(old):
        waiting[same_text(document)].append(index)
    by_id = {str(document.id): pinned[index] for index, document in enumerate(old) if document.id is not None}
    new, earlier_types, updated = list[Document](), types_in(old), 0
    lacking = set() if fully_annotated else earlier_types - types_in(corpus)
    for document in corpus:
        if same := waiting[same_text(document)]:
            before = old[index := same.popleft()]
            old[index] = _updated(before, document, earlier_types, lacking)
            updated += old[index] is not before
        else:
            if document.id is not None and str(document.id) in by_id:
                pinned[len(old) + len(new)] = by_id[str(document.id)]
            new.append(document)
    logger.info(
        "%d earlier documents stay in their parts, %d of them with the input's labels. %d are new.",
        *(len(old), updated, len(new)),
    )
    if refused := len(corpus) - len(new) - updated:
        logger.warning(
            "%d keep their earlier labels, because the input's are incomplete, lack a type or may be unread. To "
            "replace them all the same, delete them from the earlier split.",
            refused,
        )
    types, joined = types_in([*old, *new]), list[Document]()
    for name, documents in (("the earlier documents", old), ("the new documents", new)):
        joined += documents if fully_annotated else without_absent_types(name, documents, types)
    return joined, pinned


def _updated(old: Document, new: Document, earlier_types: set[str], lacking: set[str]) -> Document:
    """Less complete labels never replace more complete ones. `old` itself comes back if nothing of `new` is taken.

    The input has no example of the `lacking` types, so it cannot show that they were looked for.
    """
    if not new.annotated or (new.annotated_types is None and lacking & types_in([old])):
        return old
    if new.annotated_types is None:
        if not old.annotated_types:
            return new
        # An annotation tool's export does not know which types a document predates. Those that it has by now are done.
        done = {*old.annotated_types, *types_in([new]) - types_in([old])}
        return replace(new, annotated_types=tuple(sorted(done)))
    complete = earlier_types if old.annotated_types is None else {*old.annotated_types}
    if complete <= {*new.annotated_types}:
        return new
    if not (added := {*new.annotated_types} - complete) or new.text != old.text:
        return old
    entities = [entity for entity in old.entities if entity.label not in added]
    entities += [entity for entity in new.entities if entity.label in added]
    return replace(old, annotated_types=tuple(sorted(complete | added))).with_entities(entities)
