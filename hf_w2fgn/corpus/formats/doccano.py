"""doccano's JSON Lines, in UTF-16 units. `spans.py` reads it.

doccano keeps a record's other fields, but none of an entity's. So those travel in one field of the record.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from ...core.documents import Document, read_entity_fields
from ...core.entities import Entity
from ..counting import UTF16, Ruler
from ..opening.records import Record
from ..reading import Reading
from .jsonl import json_line, own_fields
from .notes import entity_details

logger = logging.getLogger(__name__)

LABEL_FIELDS = ("label", "labels", "entities")
OWN_COUNT = "w2fgn_offsets"  # marks a record that we wrote, where tools could count its offsets in several ways
DETAILS = "w2fgn_entities"


def doccano_lines(documents: Sequence[Document]) -> Iterator[str]:
    entities = [entity for document in documents for entity in document.entities]
    has_details, ids = any(map(entity_details, entities)), count(1)
    if has_relations := any(entity.relations for entity in entities):
        logger.info("The entities have relations, so import the file into a project that uses relation labeling.")
    for document in documents:
        record = own_fields(document, (*LABEL_FIELDS, "relations")) | {"text": document.text}
        record.pop(DETAILS, None)  # of earlier entities, where doccano's export was read as texts to tag
        ruler = Ruler(document.text, UTF16)
        labels = [(ruler.to_units(e.start), ruler.to_units(e.end), e.label) for e in document.entities]
        if document.annotated:
            record |= _with_relations(document.entities, labels, ids) if has_relations else {"label": labels}
        if document.entities and (ruler.points or "\r\n" in document.text):
            record[OWN_COUNT] = "utf16"
        if has_details or has_relations:
            record[DETAILS] = {
                _name(entity): details for entity in document.entities if (details := entity_details(entity))
            }
        yield json_line(record)


def _with_relations(entities: Sequence[Entity], labels: Sequence[tuple[int, int, str]], ids: Iterator[int]) -> Record:
    numbers = {entity.key: next(ids) for entity in entities}
    return {
        "entities": [
            {"id": number, "start_offset": start, "end_offset": end, "label": label}
            for number, (start, end, label) in zip(numbers.values(), labels, strict=True)
        ],
        "relations": [
            {"from_id": numbers[entity.key], "to_id": numbers[relation.spans, relation.label], "type": relation.type}
            for entity in entities
            for relation in entity.relations
        ],
    }


def _name(entity: Entity) -> str:
    return f"{entity.start}-{entity.end} {entity.label}"


def restore_details(document: Document, reading: Reading) -> Document:
    """Give each entity of a record that we wrote what was written for it. Its id served only the relations."""
    if not isinstance(document.fields.get(DETAILS), dict):
        return document
    fields = dict(document.fields)
    details = dict(fields.pop(DETAILS))

    def restore(entity: Entity) -> Entity:
        given = details.pop(_name(entity), None)
        found = read_entity_fields(given) if isinstance(given, dict) else {}
        entity_fields = {name: value for name, value in entity.fields.items() if name != "id"} | found.pop("fields", {})
        return replace(entity, **{name: value for name, value in found.items() if value}, fields=entity_fields)

    entities = list(map(restore, document.entities))
    reading.ignore("codes, attributes or fields of entities that were changed or deleted in doccano", len(details))
    return replace(document, entities=entities, fields=fields)
