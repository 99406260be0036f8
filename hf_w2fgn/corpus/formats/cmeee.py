"""CMeEE: texts with `start_idx`, `end_idx`, `type` and `entity`, with inclusive ends. `spans.py` reads it."""

from collections.abc import Iterable, Iterator

from ..records import Entity, Record
from .jsonl import json_array, own_fields


def cmeee_lines(records: Iterable[Record]) -> Iterator[str]:
    return json_array(
        own_fields(record)
        | {"text": record["text"], "entities": record["entities"] and list(map(_item, record["entities"]))}
        for record in records
    )


def _item(entity: Entity) -> Record:
    offsets = {"start_idx": entity["start"], "end_idx": entity["end"] - 1}
    return offsets | {"type": entity["entity_group"], "entity": entity["word"]}
