"""`--types`, `--exclude_types` and `--rename_types`, on a corpus and on a model's output."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..core.documents import Document, spelling_of
from ..core.entities import Entity
from ..core.errors import InputError
from .reading import Reading

logger = logging.getLogger(__name__)


class TypeChanges:
    """Takes the three options from a `Reading` or from parsed flags. A renamed type is selected by either name."""

    def __init__(self, options: Any) -> None:
        self.kept = None if options.types is None else _names(options.types)
        self.excluded = _names(options.exclude_types or ())
        self.renamed = _pairs(options.rename_types or {})
        self._known: set[str] = set()  # the types that are known to exist, before renaming

    def name(self, label: str) -> str:
        return self.renamed.get(label, label)

    def keeps(self, label: str) -> bool:
        names = {self.name(label)} | ({label} - {*self.renamed.values()})
        return not names & self.excluded and (self.kept is None or bool(names & self.kept))

    def unchanged(self, types: Iterable[str]) -> set[str]:
        return {label for label in types if self.keeps(label) and self.name(label) == label}

    def apply(self, document: Document, entities: Iterable[Entity]) -> Document:
        """The document with those `entities` that stay. Of two that renaming makes the same, the higher score does."""
        kept = [entity for entity in entities if self.keeps(entity.label)]
        if self.renamed:
            if document.annotated_types:
                known = self._known | {entity.label for entity in kept}
                document = replace(document, annotated_types=self._complete(document.annotated_types, known))
            kept = sorted(map(self._rename, kept), key=lambda entity: entity.score or 0)
        return document.with_entities(kept)

    def _complete(self, declared: Collection[str], known: Collection[str]) -> tuple[str, ...]:
        """A merged type is complete only if each of its parts is. Two spellings of a name are one part."""
        spellings = {*map(spelling_of, declared)}
        parts = (label for label in {*self.renamed, *known} if self.keeps(label))
        incomplete = {self.name(label) for label in parts if spelling_of(label) not in spellings}
        return tuple(name for name in dict.fromkeys(map(self.name, declared)) if name not in incomplete)

    def note_corpus(self, documents: Iterable[Document], reading: Reading) -> None:
        """Learn which types it has or declares, and tell its `reading` what `check_no_merge` needs."""
        declared = set[str]()
        for document in documents if self.renamed else ():
            declared.update(document.annotated_types or ())
            self._known.update(entity.label for entity in document.entities)
        self._known |= declared
        reading.found_types |= self._known
        if not reading.fully_annotated:
            renamed = {self.name(old) for old in declared if spelling_of(self.name(old)) != spelling_of(old)}
            reading.taken_as_renamed |= renamed - self._known - self.renamed.keys()

    def check_no_merge(self, owner: str, types: Collection[str], taken_as_renamed: Collection[str]) -> None:
        """In a corpus that has only A, A=B is a new name, and B is complete where A was.

        That is wrong if a model or another file, its `owner`, has both.
        """
        for old, new in self.renamed.items():
            if new in taken_as_renamed and old in types and new in types:
                raise InputError(
                    f"{old}={new} merges two types of {owner}, but other documents are annotated for {old} alone. "
                    f"Add {new}={new} to --rename_types, and they are not taken as complete for the merged type."
                )

    def _rename(self, entity: Entity) -> Entity:
        """A relation goes if its object's type does, or if its two entities become one."""
        label, relations = self.name(entity.label), []
        for relation in entity.relations:
            new = self.name(relation.label)
            if self.keeps(relation.label) and (
                relation.label == entity.label or (relation.spans, new) != (entity.spans, label)
            ):
                relations.append(relation._replace(label=new))
        return replace(entity, label=label, relations=tuple(relations))

    def check(self, known: Collection[str], owner: str) -> list[str]:
        """Return the `known` types that are left out. Refuses to leave out all, and warns of names that fit none."""
        dropped = [label for label in known if not self.keeps(label)]
        if known and len(dropped) == len(known):
            problem = "has no type left after --exclude_types" if self.excluded else "has none of the types"
            raise InputError(f"{owner} {problem} {sorted(self.excluded or self.kept or ())}. {_listed(known)}")
        new = {self.renamed[label] for label in known if label in self.renamed}
        if absent := sorted({*(self.kept or ()), *self.excluded, *self.renamed} - {*known, *new}):
            logger.warning("%s has no entity of the types %s. %s", owner, absent, _listed(known))
        return dropped


def _listed(types: Collection[str]) -> str:
    return f"Its types are {sorted(types)}."


def _names(given: str | Iterable[str]) -> set[str]:
    return {given} if isinstance(given, str) else set(given)


def _pairs(given: Mapping[str, str] | str | Iterable[str]) -> dict[str, str]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [str(item).partition("=")[::2] for item in ([given] if isinstance(given, str) else given)]
    renamed: dict[str, str] = {}
    for old, new in pairs:
        if not (old and isinstance(new, str) and new.strip()):
            raise InputError(f"rename_types takes pairs such as PERSON=PER, but {old!r} has no new name.")
        if renamed.setdefault(old, new) != new:
            raise InputError(f"rename_types gives {old!r} two names: {renamed[old]!r} and {new!r}. Keep one.")
    return renamed
