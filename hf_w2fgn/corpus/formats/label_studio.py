"""Label Studio's tasks: its JSON, JSON-MIN and CSV exports."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...core.documents import CUED_NAMES, JUDGED, Document, is_span
from ...core.errors import InputError, are_strings
from ..counting import Counting, Mark
from ..links import Link
from ..offsets import Draft, Offsets
from ..opening.records import Record, Records, read_text
from ..opening.source import Place, Source
from ..reading import Reading
from .notes import read_notes, with_attributes
from .versions import choose_version

FRAGMENT_RELATION = "same entity"
UNNAMED_RELATION = "related"

_ADDRESS = re.compile(r"(/data/(upload|local-files)/|(s3|gs|azure-blob)://)\S+|https?://\S+\.(txt|html?)(\?\S*)?")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_OWN_FRAGMENT = re.compile(r"(e[0-9-]+)-[0-9]+")  # an id that we gave: the entity's, and the fragment's number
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
    offsets = Offsets(source, (version.draft for _, versions in tasks.values() for version in versions), Counting())

    def choose(versions: list[Version]) -> Document:
        ranked = sorted(versions, key=lambda version: version.rank)
        documents = [offsets.document(version.draft) for version in ranked if version.rank[0] == ranked[-1].rank[0]]
        return choose_version(documents, reading, "Mark one annotation as the ground truth in Label Studio")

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
    annotations = [
        annotation for annotation in given if not annotation.get("was_cancelled") and not annotation.get("skipped")
    ]
    reading.ignore("cancelled annotations", len(given) - len(annotations))
    return [
        Version(
            _rank(annotation),
            _read_results(text, _objects(annotation.get("result"), "result"), _reviewed(fields, annotation), reading),
        )
        for annotation in annotations
    ] or [Version((False, ""), Draft(text, None, fields))]


def _reviewed(fields: Record, annotation: Record) -> Record:
    """Pre-annotations are marked as incomplete until a person submits them. Only the editor records a lead time."""
    if annotation.get("lead_time") in (None, "", 0):
        return fields
    reviewed = {name: value for name, value in fields.items() if (name, value) != ("annotated_types", [])}
    judged, cued = reviewed.get(JUDGED, []), reviewed.get(CUED_NAMES, [])
    if cued and are_strings(cued) and are_strings(judged):
        reviewed |= {JUDGED: [*judged, *cued], CUED_NAMES: []}
    return reviewed


def _read_minimal(task: Record, reading: Reading) -> Version:
    """JSON-MIN has the regions beside the data, and no field for them where an annotation is empty."""
    lists = {name: value for name, value in task.items() if isinstance(value, list) and value}
    names = [name for name, value in lists.items() if all(map(is_region, value))]
    choices = [name for name, value in lists.items() if all(map(_is_region_choice, value))]
    results = [{"type": "labels", "value": value} for name in names for value in task.pop(name)]
    results += [{"type": "choices", "from_name": name, "value": value} for name in choices for value in task.pop(name)]
    fields, text = _take_text(task, reading)
    draft = _read_results(text, results if reading.gold else [], _reviewed(fields, task), reading)
    return Version(_rank(task), draft if results or task.get("annotation_id") else Draft(text, None, fields))


def _take_text(data: Record, reading: Reading) -> tuple[Record, str]:
    strings = [
        name for name, value in data.items() if isinstance(value, str) and name not in ("id", *_ANNOTATION_FIELDS)
    ]
    column = reading.text_column or (strings[0] if len(strings) == 1 else "text")
    fields = {name: value for name, value in data.items() if name not in (column, "words")}
    text = read_text(data, column)
    return fields, _fetch_text(text, reading) if _ADDRESS.fullmatch(text) else text


def _fetch_text(address: str, reading: Reading) -> str:
    """With valueType="url" a task holds only the address of its text. Only `text_dir` is searched for it."""
    name = re.split(r"[/\\]", unquote(address.replace("?d=", "/").partition("?")[0]))[-1]
    paths = [Path(reading.text_dir, file) for file in (name, _UPLOAD_PREFIX.sub("", name))] if reading.text_dir else []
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


def _read_results(text: str, results: list[Record], fields: Record, reading: Reading) -> Draft:
    """The choices on a region have its id and its offsets, and become its attributes."""
    regions = [result for result in results if result.get("type") in ("labels", "hypertextlabels")]
    marks: list[tuple[str, Mark]] = []
    attributes: dict[Any, Record] = {}
    arrows: list[tuple[str, str, str]] = []
    for result, value in zip(regions, _objects([result.get("value") for result in regions], "value"), strict=True):
        choices = attributes.setdefault(_region_key(result), {}) if is_span(_span(value)) else {}
        details = {"attributes": choices, "notes": _notes(result)}
        marks += [(str(result.get("id")), mark) for mark in _read_region(text, value, details)]
    for result in results:
        kind = result.get("type")
        if kind == "choices" and _is_region_choice(result.get("value")) and _region_key(result) in attributes:
            attributes[_region_key(result)] |= read_choices(str(result.get("from_name")), result["value"]["choices"])
        elif kind == "relation":
            arrows += _read_arrow(result, reading)
        elif kind not in ("labels", "hypertextlabels"):
            reading.ignore(f"results of the type {kind!r:.40}")
    entities, places = _join_fragments(marks, [ends for kind, *ends in arrows if kind == FRAGMENT_RELATION])
    links = []
    for kind, first, second in arrows:
        pairs = list(product(places.get(first, ()), places.get(second, ())))
        if kind == FRAGMENT_RELATION:
            reading.ignore(f"{kind!r} arrows that join no two regions of one type", all(a != b for a, b in pairs))
        else:
            reading.ignore("relations that join no two regions", not pairs)
            links += [Link(kind, *pair) for pair in pairs]
    return Draft(text, entities, fields, links=links)


def _notes(result: Record) -> list[str]:
    notes = meta.get("text") if isinstance(meta := result.get("meta"), dict) else None
    return [note for note in notes if isinstance(note, str)] if isinstance(notes, list) else []


def _read_arrow(result: Record, reading: Reading) -> Iterator[tuple[str, str, str]]:
    """Each type, subject and object. The editor takes a label off an arrow if the project's config lacks it."""
    ends = str(result.get("from_id")), str(result.get("to_id"))
    labels = result["labels"] if isinstance(result.get("labels"), list) else []
    if not (labels := [label for label in labels if isinstance(label, str) and label.strip()]):
        first, second = (match and match[1] for match in map(_OWN_FRAGMENT.fullmatch, ends))
        labels = [FRAGMENT_RELATION if first and first == second and ends[0] != ends[1] else UNNAMED_RELATION]
        reading.notes[f"arrows have no label, and are read as {labels[0]!r}"] += 1
    direction = result.get("direction")
    pairs = [ends[::-1]] if direction == "left" else [ends, ends[::-1]] if direction == "bi" else [ends]
    return ((label, *pair) for label in labels for pair in pairs)


def _join_fragments(marks: list[tuple[str, Mark]], links: list[list[str]]) -> tuple[list[Mark], dict[str, list[int]]]:
    """Linked regions of one type are one entity with gaps. Also returns the places of each region's entities."""
    groups: dict[str, set[str]] = {}
    for link in links:
        joined = set().union(*(groups.get(name, {name}) for name in link))
        groups |= dict.fromkeys(joined, joined)
    entities: dict[Any, tuple[int, list[Mark]]] = {}
    places: dict[str, list[int]] = {}
    for number, (name, mark) in enumerate(marks):
        key = (id(groups[name]), repr(mark.label)) if name in groups else number
        place, parts = entities.setdefault(key, (len(entities), []))
        parts.append(mark)
        places.setdefault(name, []).append(place)
    return [_joined(sorted(parts, key=lambda part: part.spans[0])) for _, parts in entities.values()], places


def _joined(parts: list[Mark]) -> Mark:
    quotes = [part.quote for part in parts if part.quote is not None]
    attributes = {name: value for part in parts for name, value in part.fields["attributes"].items()}
    details = read_notes(note for part in parts for note in part.fields["notes"])
    quote = " ".join(quotes) if len(quotes) == len(parts) else None
    return Mark(parts[0].label, [part.spans[0] for part in parts], quote, with_attributes(details, attributes))


def _region_key(result: Record) -> tuple[Any, ...]:
    return str(result.get("id")), *_span(result["value"])


def read_choices(name: str, choices: list[Any]) -> Record:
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
