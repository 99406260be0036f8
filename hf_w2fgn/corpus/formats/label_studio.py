"""Label Studio's tasks: its JSON and JSON-MIN exports in, pre-annotations out."""

from collections.abc import Iterable, Iterator
from typing import Any

from ...core.entities import Entity, Record, entity_key
from ...core.errors import InputError
from ..offsets import Utf16, span_entity
from ..reading import Reading
from ..source import Source, objects, read_text
from .jsonl import json_array, own_fields


def is_region(value: Any) -> bool:
    return isinstance(value, dict) and "labels" in value and "start" in value


def read_label_studio(source: Source) -> list[Record]:
    return source.read_records(lambda task: _read_task(task, source.reading))


def _read_task(task: Record, reading: Reading) -> Record:
    if not isinstance(task.get("data"), dict):
        return _read_minimal(task, reading)
    data = task["data"]
    strings = [name for name, value in data.items() if isinstance(value, str)]
    fields, text = _take_text(data, reading.text_column or (strings[0] if len(strings) == 1 else "text"))
    for name in ("drafts", "predictions"):
        reading.ignore(name, len(task[name]) if isinstance(task.get(name), list) else 0)
    given = objects(task.get("annotations") or task.get("completions") or [], "annotations")
    annotations = [own for own in given if not own.get("was_cancelled") and not own.get("skipped")]
    reading.ignore("cancelled annotations", len(given) - len(annotations))
    annotations.sort(key=lambda own: (bool(own.get("ground_truth")), str(own.get("updated_at") or "")))
    versions = [_read_results(text, objects(own.get("result"), "result"), reading) for own in annotations]
    if len({frozenset(map(entity_key, entities)) for entities in versions}) > 1:
        reading.notes["tasks have annotations that disagree; the ground truth, or else the latest, is read"] += 1
    number = {"id": task["id"]} if "id" in task else {}
    return number | fields | {"text": text, "entities": versions[-1] if versions else None}


def _read_minimal(task: Record, reading: Reading) -> Record:
    """JSON-MIN has the regions beside the data, and no field for them where an annotation is empty."""
    names = [name for name, value in task.items() if isinstance(value, list) and value and all(map(is_region, value))]
    regions = [region for name in names for region in task.pop(name)]
    fields, text = _take_text(task, reading.text_column or "text")
    annotated = regions or task.get("annotation_id")
    return fields | {"text": text, "entities": _read_regions(text, regions, reading) if annotated else None}


def _take_text(data: Record, column: str) -> tuple[Record, str]:
    return {name: value for name, value in data.items() if name not in (column, "words")}, read_text(data, column)


def _read_results(text: str, results: list[Record], reading: Reading) -> list[Entity]:
    for result in results:
        if result.get("type") != "labels":
            reading.ignore(f"results of the type {result.get('type')!r:.40}")
    regions = [result.get("value") for result in results if result.get("type") == "labels"]
    return _read_regions(text, objects(regions, "value"), reading)


def _read_regions(text: str, regions: list[Record], reading: Reading) -> list[Entity]:
    def read(convert: Any) -> list[Entity]:
        entities = []
        for region in regions:
            if not isinstance(region.get("labels"), list) or not region["labels"]:
                raise InputError(f"the region {region!r:.100} has no label. Give it one, or delete it.")
            span, quote = [convert(region.get("start")), convert(region.get("end"))], region.get("text")
            if isinstance(quote, str) and "\\n" in quote and quote not in text:
                quote = quote.replace("\\n", "\n")  # Label Studio escapes the line breaks of a quote
            entities += [span_entity(text, label, [span], quote) for label in region["labels"]]
        return entities

    try:
        return read(lambda offset: offset)
    except InputError as error:
        try:
            entities = read(Utf16(text).to_points)
        except InputError:
            raise error from None
    reading.notes["annotations have offsets that fit only as UTF-16 units, and are read so"] += 1
    return entities


def label_studio_lines(records: Iterable[Record]) -> Iterator[str]:
    """For Label Studio's own NER template, with <Labels name="label" toName="text"> and <Text value="$text">."""
    return json_array(
        {
            "data": own_fields(record) | {"text": record["text"]},
            "predictions": [
                {"model_version": "hf_w2fgn", "result": [_result(*item) for item in enumerate(record["entities"], 1)]}
            ],
        }
        for record in records
    )


def _result(number: int, entity: Entity) -> Record:
    value = {"start": entity["start"], "end": entity["end"], "text": entity["word"], "labels": [entity["entity_group"]]}
    score = {"score": entity["score"]} if "score" in entity else {}
    return {"id": f"e{number}", "from_name": "label", "to_name": "text", "type": "labels", "value": value, **score}
