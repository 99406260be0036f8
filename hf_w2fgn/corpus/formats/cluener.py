"""CLUENER: {"text": ..., "label": {type: {mention: [[start, end], ...]}}}, with inclusive ends. `spans.py` reads it."""

from collections.abc import Iterable, Iterator

from ..records import Record
from .jsonl import json_line, own_fields


def cluener_lines(records: Iterable[Record]) -> Iterator[str]:
    for record in records:
        labels: dict[str, dict[str, list[list[int]]]] = {}
        for entity in record["entities"] or ():
            places = labels.setdefault(entity["entity_group"], {}).setdefault(entity["word"], [])
            places.append([entity["start"], entity["end"] - 1])
        given = {} if record["entities"] is None else {"label": labels}
        yield json_line(own_fields(record, ["label"]) | {"text": record["text"]} | given)
