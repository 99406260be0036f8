"""`--types`, `--exclude_types` and `--rename_types`, on a corpus and on a model's output."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..core.documents import Document
from ..core.entities import Entity
from ..core.errors import InputError

logger = logging.getLogger(__name__)


class TypeChanges:
    """Takes the three options from a `Reading` or from parsed flags. A renamed type is selected by either name."""

    def __init__(self, options: Any) -> None:
        self.kept = None if options.types is None else _names(options.types)
        self.excluded = _names(options.exclude_types or ())
        self.renamed = _pairs(options.rename_types or {})

    def keeps(self, label: str) -> bool:
        names = {self.renamed.get(label, label)} | ({label} - {*self.renamed.values()})
        return not names & self.excluded and (self.kept is None or bool(names & self.kept))

    def apply(self, document: Document, entities: Iterable[Entity]) -> Document:
        """The document with those `entities` that stay. Of two that renaming makes the same, the higher score does."""
        kept = [entity for entity in entities if self.keeps(entity.label)]
        if self.renamed:
            kept = sorted(map(self._rename, kept), key=lambda entity: entity.score or 0)
            if document.annotated_types:
                names = dict.fromkeys(self.renamed.get(name, name) for name in document.annotated_types)
                document = replace(document, annotated_types=tuple(names))
        return document.with_entities(kept)

    def _rename(self, entity: Entity) -> Entity:
        """A relation goes if its object's type does, or if its two entities become one."""
        label, relations = self.renamed.get(entity.label, entity.label), []
        for relation in entity.relations:
            new = self.renamed.get(relation.label, relation.label)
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
