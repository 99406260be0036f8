"""The one check for all writers: what a format cannot hold is refused, or left out and counted."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..core.documents import Document
from ..core.entities import Entity, WordEntity
from ..core.errors import InputError
from ..core.scheme_tags import TagScheme
from .formats.columns import TAG_SCHEMES
from .formats.tags import Spelling
from .formats.writer import Writer
from .tokens import joined_texts, tokenize_documents

logger = logging.getLogger(__name__)


def fit_documents(documents: Iterable[Document], format: str, writer: Writer, allow_loss: bool) -> list[Document]:
    """The documents as the format can hold them. Scores and a source's tokens are no annotations, so never refused."""
    kept, losses = [], Losses()
    for document in documents:
        if not (writer.unannotated or document.annotated):
            losses.counts["{} texts that nobody annotated"] += 1
        elif not (writer.blanks or document.text.strip()):
            losses.counts["{} blank texts"] += 1
        else:
            kept.append(_held(document, writer))
            losses.compare(document, kept[-1], writer)
    entities = [entity for document in kept for entity in document.entities]
    for label in sorted({entity.label for entity in entities}):
        _check_type(label, format, writer)
    if not writer.spacing:
        texts = joined_texts([tokens for tokens, _ in tokenize_documents(kept)])
        losses.counts[Losses.SPACING] += sum(text != document.text for text, document in zip(texts, kept, strict=True))
    if lost := losses.describe():
        if not allow_loss:
            raise InputError(f"{format} cannot hold {lost}. Write jsonl, or pass --allow_loss to drop them.")
        logger.warning("%s cannot hold %s, which are left out.", format, lost)
    if not writer.scores and (scored := sum((entity.score, entity.code_score) != (None, None) for entity in entities)):
        logger.warning("%s has no place for the scores of %d entities.", format, scored)
    return kept


def without_overlaps(entities: list[Entity]) -> list[Entity]:
    """By the rule that decides what a CRF is taught."""
    located = {WordEntity(tuple(range(entity.start, entity.end)), entity.label): entity for entity in entities}
    held = set(TagScheme([]).partition(located)[0])
    return [entity for key, entity in located.items() if key in held]


def _held(document: Document, writer: Writer) -> Document:
    whole = [entity for entity in document.entities if writer.gaps or len(entity.spans) == 1]
    entities = [_held_entity(entity, writer) for entity in (whole if writer.overlaps else without_overlaps(whole))]
    held = replace(
        document.with_entities(entities) if document.annotated else document,
        annotated_types=document.annotated_types if writer.annotated_types else None,
        fields=_only(document.fields, writer.fields),
    )
    return writer.narrow(held) if writer.narrow else held


def _held_entity(entity: Entity, writer: Writer) -> Entity:
    if not (entity.attributes or entity.code or entity.code_name or entity.relations or entity.fields):
        return entity
    return replace(
        entity,
        attributes=entity.attributes if writer.attributes else {},
        code=entity.code if writer.codes else None,
        code_name=entity.code_name if writer.codes and writer.code_names else None,
        relations=entity.relations if writer.relations else (),
        fields=_only(entity.fields, writer.entity_fields),
    )


def _only(fields: Mapping[str, Any], names: Collection[str] | None) -> Mapping[str, Any]:
    return fields if names is None else {name: value for name, value in fields.items() if name in names}


class Losses:
    """What documents have, and no longer have as a format holds them. Each phrase has {} for its count."""

    SPACING = "the spacing of {} texts"

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.names: dict[str, set[str]] = {}  # of the fields in a phrase

    def compare(self, document: Document, held: Document, writer: Writer) -> None:
        counts, entities = self.counts, {entity.key: entity for entity in held.entities}
        gone = [entity for entity in document.entities if entity.key not in entities]
        gaps = 0 if writer.gaps else sum(len(entity.spans) > 1 for entity in gone)
        counts["{} entities with a gap"] += gaps
        counts["{} entities that overlap a longer or earlier one"] += len(gone) - gaps
        for entity in document.entities:
            kept = entities.get(entity.key)
            if entity.relations:
                counts["{} relations"] += len(entity.relations) - len(kept.relations if kept else ())
            if kept is not None and kept is not entity:
                counts["the attributes of {} entities"] += kept.set_attributes != entity.set_attributes
                counts["the codes of {} entities"] += bool(entity.code and not kept.code)
                counts["the code names of {} entities"] += bool(entity.code_name and not kept.code_name)
                self._fields("entities", entity.fields, kept.fields, entity.word)
        counts["the ids of {} documents"] += document.id is not None and held.id is None
        self._fields("documents", document.fields, [*held.fields, "id"], document.text)
        is_whole = held.annotated_types == document.annotated_types
        counts["the annotated_types that mark the labels of {} documents as incomplete"] += not is_whole
        counts[self.SPACING] += held.text != document.text

    def _fields(self, owners: str, fields: Mapping[str, Any], held: Collection[str], text: str) -> None:
        """One that is empty, or only repeats its owner's `text`, is no loss."""
        if names := {str(name) for name, value in fields.items() if name not in held and value not in (None, text)}:
            phrase = f"the fields {{names!s:.200}} of {{}} {owners}"
            self.counts[phrase] += 1
            self.names.setdefault(phrase, set()).update(names)

    def describe(self) -> str:
        parts = [loss.format(count, names=sorted(self.names.get(loss, ()))) for loss, count in (+self.counts).items()]
        return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _check_type(label: str, format: str, writer: Writer) -> None:
    fix = "Rename it with --rename_types, or write jsonl."
    if writer.type_pattern and not re.fullmatch(writer.type_pattern, label):
        raise InputError(f"{format} cannot hold the white space in the type {label!r}. {fix}")
    if format in TAG_SCHEMES and not Spelling({f"B-{label}": 1}, {}).reads_whole(f"B-{label}"):
        raise InputError(f"{format} cannot hold the type {label!r}, which would be read as several tags. {fix}")
