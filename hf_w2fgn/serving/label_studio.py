"""A Label Studio project as its labelling config describes it, and entities as its predictions."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..core.entities import Entity
from ..core.errors import InputError, check_text
from ..corpus.formats.label_studio import FRAGMENT_RELATION
from ..corpus.formats.label_studio_writing import Option, Region, region_results
from .limits import Limits
from .model import Model

logger = logging.getLogger(__name__)

KNOWN_CONFIGS = 16
VARIABLE = re.compile(r"\$\w+(?:\.\w+|\[\d+\])*", re.ASCII)  # the editor shows any other character as it stands

Result = dict[str, Any]


class TextField(NamedTuple):
    """A <Text>, with what can be put on it."""

    name: str
    key: str  # a path into a task's data, such as notes[0].text
    labels: dict[str, Option]  # by entity type
    choices: dict[tuple[str, str], Option]  # by control and value

    def text(self, task: Any) -> str | None:
        value = task.get("data") if isinstance(task, dict) else None
        for part in [self.key] if isinstance(value, dict) and self.key in value else re.findall(r"\w+", self.key):
            value = _item(value, part)
        try:
            return check_text(str(value) if type(value) is int else value)
        except InputError:
            return None

    def region(self, entity: Entity) -> Region:
        choices = []
        for attribute, value in entity.set_attributes.items():
            spellings = [attribute, "true"] if value is True else [str(value)]
            choices += [self.choices[attribute, form] for form in spellings if (attribute, form) in self.choices][:1]
        return Region(entity, self.labels[entity.label], choices)


class Project:
    def __init__(self, config: str, types: Sequence[str], *, gaps: bool) -> None:
        try:
            root = ElementTree.fromstring(config.strip())
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"The labelling config is not valid XML: {error}") from None
        fields = [_read_field(root, tag, types) for tag in _tags(root, "text")]
        self.fields = [field for field in fields if field.labels]
        if not self.fields:
            raise InputError(f"The labelling config has no <Labels> on a <Text> with any of the types {list(types)}.")
        self.missing_types = [name for name in types if not any(name in field.labels for field in self.fields)]
        self.relations = {_attribute(tag, "value") for tag in _tags(root, "relation")}
        self._reported = set(self.relations)  # a relation that the config lacks is logged when it is first found
        if gaps and FRAGMENT_RELATION not in self.relations:
            raise InputError(
                "The model finds entities with gaps, which this labelling config cannot hold. Add the line "
                f'<Relations><Relation value="{FRAGMENT_RELATION}"/></Relations> to it, or serve with --no_allow_gaps.'
            )

    def texts(self, tasks: Sequence[Any], limits: Limits) -> list[str]:
        """Those of every task's fields, in the order in which `prediction` takes their entities."""
        limits.check("max_texts", len(tasks) * len(self.fields))
        texts = [field.text(task) for task in tasks for field in self.fields]
        limits.check("max_text_length", max(map(len, filter(None, texts)), default=0))
        if lacking := texts.count(None):
            keys = [field.key for field in self.fields]
            if lacking == len(texts):
                raise InputError(f"No task has a text in {keys}. Correct the value of <Text> in the labelling config.")
            logger.warning("Label Studio: %d of %d texts in %s are missing or not valid.", lacking, len(texts), keys)
        return [text or "" for text in texts]

    def prediction(self, task: Any, found: Iterator[Sequence[Entity]]) -> Result:
        """Its score is its least certain entity's. With no entity it is 1, and with no text 0."""
        results: list[Result] = []
        scores = []
        for place, field in enumerate(self.fields):
            text = field.text(task)
            entities = [entity for entity in next(found) if entity.label in field.labels]
            scores += [entity.score or 0.0 for entity in entities] if text is not None else [0.0]
            regions, relations = list(map(field.region, entities)), self.relations - {FRAGMENT_RELATION}
            results += region_results(text or "", field.name, regions, f"e{place}-", relations)
            if lacking := {relation.type for entity in entities for relation in entity.relations} - self._reported:
                self._reported |= lacking
                logger.warning(
                    "Label Studio: the project has no <Relation> for %s, which are left out.", sorted(lacking)
                )
        return {"result": results, "score": min(scores, default=1.0)}


class Projects:
    """Label Studio sends the config with every request. The types that one lacks are logged when it is first seen."""

    def __init__(self, model: Model) -> None:
        settings = model.settings
        self._types = [name for name in model.types if name not in settings["ignore_labels"]]
        self._gaps = settings["allow_gaps"] and not model.tagger.processor.scheme.is_flat
        self._read = lru_cache(KNOWN_CONFIGS)(self._read_new)

    def read(self, config: Any) -> Project:
        if not isinstance(config, str):
            raise InputError("The request has no labelling config.")
        return self._read(config)

    def _read_new(self, config: str) -> Project:
        project = Project(config, self._types, gaps=self._gaps)
        if project.missing_types:
            logger.warning("Label Studio: the project has no label for %s, which are left out.", project.missing_types)
        return project


def _item(value: Any, key: str) -> Any:
    try:
        return value[int(key)] if isinstance(value, list) else value[key]
    except (LookupError, TypeError, ValueError):
        return None


def _tags(root: Element, name: str) -> list[Element]:
    return [tag for tag in root.iter() if tag.tag.lower() == name]


def _attribute(tag: Element, name: str) -> str:
    """Label Studio ignores the letter case of tags and attributes."""
    return next((value for key, value in tag.items() if key.lower() == name), "")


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
    if labels:
        _check_source(text)
    per_region = (choice for choice in options("choice") if _attribute(choice[0], "perregion").lower() == "true")
    choices = {(option.control, known): option for _, known, option in per_region if known}
    return TextField(name, _attribute(text, "value").removeprefix("$"), labels, choices)


def _check_source(text: Element) -> None:
    """Offsets count in what the editor shows, and training reads the task's data. So the two must be the same text."""
    line = f"In the labelling config's <Text name={_attribute(text, 'name')!r:.80}>"
    if not VARIABLE.fullmatch(value := _attribute(text, "value")):
        raise InputError(
            f'{line}, value={value!r:.80} is not one field of a task. Change it to one, such as value="$text", with a '
            "name of ASCII letters, digits and _. Put any other words in a <Header>."
        )
    for name, plain in (("valueType", "text"), ("encoding", "none"), ("resolver", "")):
        if (given := _attribute(text, name.lower())).lower() not in ("", plain):
            raise InputError(f"{line}, remove {name}={given!r:.80}, and import the texts themselves.")
