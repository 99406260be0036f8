"""Entities as Label Studio's pre-annotations, for a file of tasks and for the server."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

from ...core.documents import Document
from ...core.entities import Entity
from ..opening.records import Record
from .jsonl import json_array, own_fields
from .label_studio import FRAGMENT_RELATION, read_choices
from .notes import entity_details, write_note

logger = logging.getLogger(__name__)


class Option(NamedTuple):
    """A <Label> or a <Choice>: the name of its control, and what a result stores."""

    control: str
    value: str


class Region(NamedTuple):
    """An entity, with the controls that show it."""

    entity: Entity
    label: Option
    choices: Sequence[Option]
    noted: Mapping[str, bool | str] = {}  # attributes that no choice can spell


def region_results(
    text: str, to_name: str, regions: Sequence[Region], prefix: str = "e", relations: Collection[str] | None = None
) -> Iterator[Record]:
    """A region for each fragment, with an arrow to the next. The first has the choices, the note and the relations.

    The editor keeps one arrow from a region to another, so that has the labels of all their `relations`.
    """
    names = {region.entity.key: f"{prefix}{number}" for number, region in enumerate(regions)}
    arrows: dict[tuple[str, str], list[str]] = {}
    for entity, label, choices, noted in regions:
        ids = [f"{names[entity.key]}-{number}" for number in range(len(entity.spans))]
        parts = [(n, "labels", label) for n in range(len(ids))] + [(0, "choices", choice) for choice in choices]
        note = write_note(entity_details(replace(entity, attributes=noted)))
        for number, kind, option in parts:
            start, end = entity.spans[number]
            value = {"start": start, "end": end, "text": text[start:end], kind: [option.value]}
            result = {"id": ids[number], "from_name": option.control, "to_name": to_name, "type": kind, "value": value}
            score = {"score": entity.score} if kind == "labels" and entity.score is not None else {}
            yield result | score | ({"meta": {"text": [note]}} if note and number == 0 else {})
        yield from (_arrow(*pair, [FRAGMENT_RELATION]) for pair in pairwise(ids))
        for relation in entity.relations:
            if (relation.spans, relation.label) in names and (relations is None or relation.type in relations):
                arrows.setdefault((ids[0], f"{names[relation.spans, relation.label]}-0"), []).append(relation.type)
    yield from (_arrow(*pair, labels) for pair, labels in arrows.items())


def _arrow(first: str, second: str, labels: list[str]) -> Record:
    return {"type": "relation", "from_id": first, "to_id": second, "direction": "right", "labels": labels}


def without_false_gaps(document: Document) -> Document:
    """A relation of this one type would read back as a gap."""
    entities = [
        replace(entity, relations=tuple(link for link in entity.relations if link.type != FRAGMENT_RELATION))
        for entity in document.entities
    ]
    return replace(document, entities=entities)


def label_studio_lines(documents: Sequence[Document]) -> Iterator[str]:
    """For Label Studio's own NER template, with <Labels name="label" toName="text"> and <Text value="$text">."""
    if lines := "\n  ".join(_config_lines([entity for document in documents for entity in document.entities])):
        logger.warning("Label Studio's editor drops what its labelling config lacks. Add these lines:\n  %s", lines)
    return json_array(map(_task, documents))


def _task(document: Document) -> Record:
    task: Record = {"data": own_fields(document) | {"text": document.text}}
    if document.annotated:
        results = list(region_results(document.text, "text", list(map(_region, document.entities))))
        task["predictions"] = [{"model_version": "hf_w2fgn", "result": results}]
    return task


def _region(entity: Entity) -> Region:
    choices, noted = [], {}
    for name, value in entity.attributes.items():
        choice = str(value).lower() if isinstance(value, bool) else value
        if name not in ("label", "text", "") and choice and read_choices(name, [choice]) == {name: value}:
            choices.append(Option(name, choice))
        else:
            noted[name] = value
    return Region(entity, Option("label", entity.label), choices, noted)


def _config_lines(entities: Sequence[Entity]) -> Iterator[str]:
    types = {relation.type for entity in entities for relation in entity.relations}
    types |= {FRAGMENT_RELATION for entity in entities if entity.spans[1:]}
    if types:
        yield f"<Relations>{_tags('Relation', types)}</Relations>"
    choices = {choice for entity in entities if entity.attributes for choice in _region(entity).choices}
    for name in sorted({choice.control for choice in choices}):
        tags = _tags("Choice", [choice.value for choice in choices if choice.control == name])
        yield f'<Choices name={quoteattr(name)} toName="text" perRegion="true">{tags}</Choices>'


def _tags(name: str, values: Collection[str], most: int = 30) -> str:
    return "".join(f"<{name} value={quoteattr(text)}/>" for text in sorted(values)[:most]) + "…" * (len(values) > most)
