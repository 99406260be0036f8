"""Label Studio's tasks: its JSON, JSON-MIN and CSV exports in, pre-annotations out."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...core.documents import Document, is_span
from ...core.entities import Entity
from ...core.errors import InputError
from ..counting import Counting, Mark
from ..offsets import Draft, Offsets
from ..opening.records import Record, Records, read_text
from ..opening.source import Place, Source
from ..reading import Reading
from .jsonl import json_array, own_fields
from .versions import choose_version

FRAGMENT_RELATION = "same entity"

_ADDRESS = re.compile(r"(/data/(upload|local-files)/|(s3|gs|azure-blob)://)\S+|https?://\S+\.(txt|html?)(\?\S*)?")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_ANNOTATION_FIELDS = ("annotation_id", "annotator", "created_at", "updated_at", "lead_time")  # of JSON-MIN


class Version(NamedTuple):
    """One annotation of a task or, with no marks, a task that has none."""

    rank: tuple[bool, str]
    draft: Draft


def is_region(value: Any) -> bool:
    return isinstance(value, dict) and "start" in value and ("labels" in value or "hypertextlabels" in value)


def read_label_studio(source: Records) -> list[Document]:
    reading = source.reading

    def read(task: Record) -> tuple[Record, list[Version]]:
        return task, _read_task(task, reading) if isinstance(task.get("data"), dict) else [_read_minimal(task, reading)]

    tasks: dict[Any, tuple[Place, list[Version]]] = {}
    for place, (task, versions) in source.each(source.objects(), read):
        repeats = "annotation_id" in task and "id" in task  # JSON-MIN repeats a task for each of its annotations
        key = (str(task["id"]), versions[0].draft.text) if repeats else len(tasks)
        tasks.setdefault(key, (place, []))[1].extend(versions)
    offsets = Offsets(source, (own.draft for _, versions in tasks.values() for own in versions), Counting())

    def choose(versions: list[Version]) -> Document:
        documents = [offsets.document(own.draft) for own in sorted(versions, key=lambda own: own.rank)]
        return choose_version(documents, reading, "the ground truth, or else the latest,")

    return list(source.documents(tasks.values(), choose))


def _objects(value: Any, name: str) -> list[Record]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f'"{name}" must hold JSON objects, not {value!r:.60}.')
    return value


def _rank(annotation: Record) -> tuple[bool, str]:
    return annotation.get("ground_truth") in (True, "True", "true"), str(annotation.get("updated_at") or "")


def _read_task(task: Record, reading: Reading) -> list[Version]:
    fields, text = _take_text(task["data"], reading)
    fields = ({"id": task["id"]} if "id" in task else {}) | fields
    for name in ("drafts", "predictions"):
        reading.ignore(name, len(task[name]) if isinstance(task.get(name), list) else 0)
    given = _objects(task.get("annotations") or task.get("completions") or [], "annotations") if reading.gold else []
    annotations = [own for own in given if not own.get("was_cancelled") and not own.get("skipped")]
    reading.ignore("cancelled annotations", len(given) - len(annotations))
    return [
        Version(_rank(own), Draft(text, _read_results(text, _objects(own.get("result"), "result"), reading), fields))
        for own in annotations
    ] or [Version((False, ""), Draft(text, None, fields))]


def _read_minimal(task: Record, reading: Reading) -> Version:
    """JSON-MIN has the regions beside the data, and no field for them where an annotation is empty."""
    lists = {name: value for name, value in task.items() if isinstance(value, list) and value}
    names = [name for name, value in lists.items() if all(map(is_region, value))]
    choices = [name for name, value in lists.items() if all(map(_is_region_choice, value))]
    results = [{"type": "labels", "value": value} for name in names for value in task.pop(name)]
    results += [{"type": "choices", "from_name": name, "value": value} for name in choices for value in task.pop(name)]
    fields, text = _take_text(task, reading)
    marks = _read_results(text, results if reading.gold else [], reading)
    return Version(_rank(task), Draft(text, marks if results or task.get("annotation_id") else None, fields))


def _take_text(data: Record, reading: Reading) -> tuple[Record, str]:
    strings = [name for name, own in data.items() if isinstance(own, str) and name not in ("id", *_ANNOTATION_FIELDS)]
    column = reading.text_column or (strings[0] if len(strings) == 1 else "text")
    fields = {name: value for name, value in data.items() if name not in (column, "words")}
    text = read_text(data, column)
    return fields, _fetch_text(text, reading) if _ADDRESS.fullmatch(text) else text


def _fetch_text(address: str, reading: Reading) -> str:
    """With valueType="url" a task holds only the address of its text. Only `text_dir` is searched for it."""
    name = re.split(r"[/\\]", unquote(address.replace("?d=", "/").partition("?")[0]))[-1]
    paths = [Path(reading.text_dir, own) for own in (name, _UPLOAD_PREFIX.sub("", name))] if reading.text_dir else []
    if (path := next((path for path in paths if path.is_file()), None)) is None:
        raise InputError(
            f"the task's text is a path or URL, {address!r:.100}, and not the document. Put {name:.100} in a folder, "
            "and name that with --text_dir."
        )
    return Source.from_text_file(path, reading).text


def _is_region_choice(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("choices"), list) and is_span(_span(value))


def _span(value: Record) -> tuple[Any, Any]:
    return value.get("start"), value.get("end")


def _read_results(text: str, results: list[Record], reading: Reading) -> list[Mark]:
    """The choices on a region have its id and its offsets, and become its attributes."""
    regions = [result for result in results if result.get("type") in ("labels", "hypertextlabels")]
    marks: list[tuple[str, Mark]] = []
    attributes: dict[Any, Record] = {}
    links = []
    for result, value in zip(regions, _objects([result.get("value") for result in regions], "value"), strict=True):
        own = attributes.setdefault(_region_key(result), {}) if is_span(_span(value)) else {}
        marks += [(str(result.get("id")), mark) for mark in _read_region(text, value, {"attributes": own})]
    for result in results:
        kind = result.get("type")
        if kind == "choices" and _is_region_choice(result.get("value")) and _region_key(result) in attributes:
            attributes[_region_key(result)] |= _attributes(str(result.get("from_name")), result["value"]["choices"])
        elif kind == "relation" and result.get("labels") == [FRAGMENT_RELATION]:
            links.append((str(result.get("from_id")), str(result.get("to_id"))))
        elif kind not in ("labels", "hypertextlabels"):
            reading.ignore(f"results of the type {kind!r:.40}")
    return _join_fragments(marks, links)


def _join_fragments(marks: list[tuple[str, Mark]], links: list[tuple[str, str]]) -> list[Mark]:
    """Regions of one type that FRAGMENT_RELATION links, by their ids, are one entity with gaps."""
    groups: dict[str, set[str]] = {}
    for link in links:
        joined = set().union(*(groups.get(name, {name}) for name in link))
        groups |= dict.fromkeys(joined, joined)
    entities: dict[Any, list[Mark]] = {}
    for number, (name, mark) in enumerate(marks):
        entities.setdefault((id(groups[name]), repr(mark.label)) if name in groups else number, []).append(mark)
    return [_joined(sorted(parts, key=lambda part: part.spans[0])) for parts in entities.values()]


def _joined(parts: list[Mark]) -> Mark:
    quotes = [part.quote for part in parts if part.quote is not None]
    attributes = {name: value for part in parts for name, value in part.fields["attributes"].items()}
    quote = " ".join(quotes) if len(quotes) == len(parts) else None
    return Mark(parts[0].label, [part.spans[0] for part in parts], quote, {"attributes": attributes})


def _region_key(result: Record) -> tuple[Any, ...]:
    return str(result.get("id")), *_span(result["value"])


def _attributes(name: str, choices: list[Any]) -> Record:
    """One choice is the value of its control, unless it only repeats the control's name. Several are flags."""
    if len(choices) != 1:
        return {str(choice): True for choice in choices}
    flags = {"true": True, "false": False, name.casefold(): True}
    return {name: flags.get(str(choices[0]).casefold(), choices[0])}


def _read_region(text: str, region: Record, fields: Record) -> list[Mark]:
    if isinstance(region.get("start"), str) and "startOffset" in region:
        raise InputError(
            f"the regions are HTML ones, with XPath positions such as {region['start']!r:.60}, which are not read. "
            "Annotate plain text with a <Text> tag in place of <HyperText>."
        )
    if not isinstance(region.get("labels"), list) or not region["labels"]:
        raise InputError(f"the region {region!r:.100} has no label. Give it one, or delete it.")
    if not is_span(span := _span(region)):
        raise InputError(f'the region {region!r:.100} needs whole numbers in "start" and "end".')
    quote = None if region.get("text") is None else str(region["text"])
    if quote and "\\n" in quote and quote not in text:
        quote = quote.replace("\\n", "\n")  # Label Studio escapes the line breaks of a quote
    return [Mark(label, [(int(span[0]), int(span[1]))], quote, fields) for label in region["labels"]]


def label_studio_lines(documents: Iterable[Document]) -> Iterator[str]:
    """For Label Studio's own NER template, with <Labels name="label" toName="text"> and <Text value="$text">."""
    return json_array(map(_task, documents))


def _task(document: Document) -> Record:
    task: Record = {"data": own_fields(document) | {"text": document.text}}
    if document.annotated:
        results = [result for item in enumerate(document.entities, 1) for result in _results(*item)]
        task["predictions"] = [{"model_version": "hf_w2fgn", "result": results}]
    return task


def _results(number: int, entity: Entity) -> Iterator[Record]:
    def result(name: str, kind: str, choice: str) -> Record:
        value = {"start": entity.start, "end": entity.end, "text": entity.word, kind: [choice]}
        return {"id": f"e{number}", "from_name": name, "to_name": "text", "type": kind, "value": value}

    yield result("label", "labels", entity.label) | ({} if entity.score is None else {"score": entity.score})
    for name, value in entity.attributes.items():
        yield result(name, "choices", str(value).lower() if isinstance(value, bool) else value)
