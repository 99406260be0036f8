"""doccano's JSON Lines: `label` as [start, end, type], or `entities` as objects. Offsets count UTF-16 units."""

from collections.abc import Iterable, Iterator
from typing import Any

from ...core.entities import Record
from ...core.errors import InputError
from ..offsets import Utf16, span_entity
from ..source import Source, read_text
from .jsonl import json_line, own_fields

LABEL_FIELDS = ("label", "labels", "entities")
_KEYS = ("start_offset", "end_offset", "label")


def read_doccano(source: Source) -> list[Record]:
    def read(record: Record) -> Record:
        if "text" not in record and isinstance(record.get("data"), str):  # as older releases export it
            record["text"] = record.pop("data")
        text, triples = read_text(record, "text"), pop_triples(record, source)
        if not triples:
            return record | {"entities": None if triples is None else source.reading.empty_or_unannotated("doccano")}
        units = Utf16(text)
        entities = [span_entity(text, label, [list(map(units.to_points, span))]) for *span, label in triples]
        source.reading.notes["documents have characters, such as emoji, that doccano counts as two"] += bool(
            units.points
        )
        return record | {"entities": entities}

    return source.read_records(read)


def pop_triples(record: Record, source: Source) -> list[list[Any]] | None:
    """Take a record's labels out of it, each as [start, end, type]. None if it has no field for them."""
    if isinstance(record.get("relations"), list):
        source.reading.ignore("relations", len(record.pop("relations")))
    given = [record.pop(name) for name in LABEL_FIELDS if isinstance(record.get(name), list)]
    if wrong := [name for name in LABEL_FIELDS if record.get(name) is not None and not given]:
        raise InputError(f'"{wrong[0]}" must be a list of [start, end, type].')
    triples = [
        [item.get(key) for key in _KEYS] if isinstance(item, dict) else item for items in given for item in items
    ]
    for triple in triples:
        if not isinstance(triple, list) or len(triple) != 3 or None in triple:
            raise InputError(f"a label must be [start, end, type], or an object with {_KEYS}, not {triple!r:.80}.")
    return triples if given else None


def doccano_lines(records: Iterable[Record]) -> Iterator[str]:
    for record in records:
        units = Utf16(record["text"]).to_units
        labels = [[units(e["start"]), units(e["end"]), e["entity_group"]] for e in record["entities"]]
        yield json_line(own_fields(record, (*LABEL_FIELDS, "relations")) | {"text": record["text"], "label": labels})
