"""A Label Studio project as its labelling config describes it, and entities as its predictions."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..core.entities import Entity
from ..core.errors import InputError, check_text
from ..corpus.formats.label_studio import FRAGMENT_RELATION
from ..scoring.attributes import set_attributes
from .model import Model

logger = logging.getLogger(__name__)

KNOWN_CONFIGS = 16

Result = dict[str, Any]


class Option(NamedTuple):
    """A <Label> or a <Choice>: the name of its control, and what a result stores."""

    control: str
    value: str


class TextField(NamedTuple):
    """A <Text>, with what can be put on it."""

    name: str
    key: str  # in a task's data
    labels: dict[str, Option]  # by entity type
    choices: dict[tuple[str, str], Option]  # by control and value

    def text(self, task: Any) -> str | None:
        value = task.get("data") if isinstance(task, dict) else None
        for part in [self.key] if isinstance(value, dict) and self.key in value else self.key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        try:
            return check_text(str(value) if type(value) is int else value)
        except InputError:
            return None


class Project:
    def __init__(self, config: str, types: Sequence[str]) -> None:
        try:
            root = ElementTree.fromstring(config.strip())
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"The labelling config is not valid XML: {error}") from None
        fields = [_read_field(root, tag, types) for tag in _tags(root, "text")]
        self.fields = [field for field in fields if field.labels]
        if not self.fields:
            raise InputError(f"The labelling config has no <Labels> on a <Text> with any of the types {list(types)}.")
        self.missing_types = [name for name in types if not any(name in field.labels for field in self.fields)]
        self.links = any(tag.get("value") == FRAGMENT_RELATION for tag in _tags(root, "relation"))

    def texts(self, tasks: Sequence[Any]) -> list[str]:
        """Those of every task's fields, in the order in which `prediction` takes their entities."""
        texts = [field.text(task) for task in tasks for field in self.fields]
        if lacking := texts.count(None):
            keys = [field.key for field in self.fields]
            logger.warning("Label Studio: %d of %d texts in %s are missing or not valid.", lacking, len(texts), keys)
        return [text or "" for text in texts]

    def prediction(self, task: Any, found: Iterator[list[Entity]]) -> Result:
        """Its score is its least certain entity's. With no entity it is 1, and with no text 0."""
        results: list[Result] = []
        scores = []
        for place, field in enumerate(self.fields):
            text = field.text(task)
            entities = [entity for entity in next(found) if entity.label in field.labels]
            scores += [entity.score or 0.0 for entity in entities] if text is not None else [0.0]
            for number, entity in enumerate(entities if self.links else _without_gaps(entities)):
                results += _results(field, text or "", entity, f"e{place}-{number}")
        return {"result": results, "score": min(scores, default=1.0)}


class Projects:
    """Label Studio sends the config with every request. What is amiss in one is logged when it is first seen."""

    def __init__(self, model: Model) -> None:
        settings = model.settings
        self._types = [name for name in model.types if name not in settings["ignore_labels"]]
        self._gaps = settings["allow_gaps"] and not model.tagger.processor.scheme.is_flat
        self._read = lru_cache(KNOWN_CONFIGS)(self._read_new)

    def read(self, config: Any) -> Project:
        try:
            if not isinstance(config, str):
                raise InputError("The request has no labelling config.")
            return self._read(config)
        except InputError as error:
            logger.warning("Label Studio: %s", error)  # it shows its user only the status
            raise

    def _read_new(self, config: str) -> Project:
        project = Project(config, self._types)
        if project.missing_types:
            logger.warning("Label Studio: the project has no label for %s, which are left out.", project.missing_types)
        if self._gaps and not project.links:
            logger.warning(
                "Label Studio: an entity with a gap will be one region that covers the gap. To keep its fragments, add "
                f'<Relations><Relation value="{FRAGMENT_RELATION}"/></Relations> to the labelling config.'
            )
        return project


def _tags(root: Element, name: str) -> list[Element]:
    return [tag for tag in root.iter() if tag.tag.lower() == name]


def _attribute(tag: Element, name: str) -> str:
    """Label Studio ignores the letter case of tags and attributes."""
    return next((value for own, value in tag.items() if own.lower() == name), "")


def _read_field(root: Element, text: Element, types: Sequence[str]) -> TextField:
    name = _attribute(text, "name")

    def options(kind: str) -> Iterator[tuple[Element, str, Option]]:
        for control in _tags(root, f"{kind}s"):
            if name in _attribute(control, "toname").split(","):
                for tag in _tags(control, kind):
                    value, alias = _attribute(tag, "value"), _attribute(tag, "alias")
                    for known in (value, alias, *_attribute(tag, "predicted_values").split(",")):
                        yield control, known.strip(), Option(_attribute(control, "name"), alias or value)

    labels = {known: option for _, known, option in options("label") if known in types}
    if labels and _attribute(text, "valuetype").lower() == "url":
        raise InputError('With valueType="url" a task holds only the address of its text. Import the texts themselves.')
    per_region = (own for own in options("choice") if _attribute(own[0], "perregion").lower() == "true")
    choices = {(option.control, known): option for _, known, option in per_region if known}
    return TextField(name, _attribute(text, "value").removeprefix("$"), labels, choices)


def _without_gaps(entities: Sequence[Entity]) -> list[Entity]:
    """Each from its start to its end. Of those that then coincide, the likeliest stays."""
    ranked = sorted(entities, key=lambda entity: entity.score or 0.0)
    filled = {(e.start, e.end, e.label): replace(e, spans=((e.start, e.end),)) for e in ranked}
    return [filled[key] for key in sorted(filled)]


def _results(field: TextField, text: str, entity: Entity, name: str) -> Iterator[Result]:
    """A region for each fragment, the attributes as choices on the first, and a relation from each to the next."""
    label, ids = field.labels[entity.label], [f"{name}-{number}" for number in range(len(entity.spans))]

    def result(fragment: int, kind: str, option: Option) -> Result:
        start, end = entity.spans[fragment]
        value = {"start": start, "end": end, "text": text[start:end], kind: [option.value]}
        return {"id": ids[fragment], "from_name": option.control, "to_name": field.name, "type": kind, "value": value}

    for fragment in range(len(ids)):
        yield result(fragment, "labels", label) | {"score": entity.score}
    for attribute, value in set_attributes(entity).items():
        spellings = [attribute, "true"] if value is True else [value]
        if choice := next(filter(None, (field.choices.get((attribute, own)) for own in spellings)), None):
            yield result(0, "choices", choice)
    for first, second in pairwise(ids):
        yield {
            "type": "relation",
            "from_id": first,
            "to_id": second,
            "direction": "right",
            "labels": [FRAGMENT_RELATION],
        }
