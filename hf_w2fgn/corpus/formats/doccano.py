"""doccano's JSON Lines, with `label` as [start, end, type] in UTF-16 units. `spans.py` reads it."""

from collections.abc import Iterable, Iterator

from ..offsets import Ruler
from ..records import Record
from .jsonl import json_line, own_fields

LABEL_FIELDS = ("label", "labels", "entities")
OWN_COUNT = "w2fgn_offsets"  # marks a record that we wrote, where tools could count its offsets in several ways


def doccano_lines(records: Iterable[Record]) -> Iterator[str]:
    for record in records:
        fields = own_fields(record, (*LABEL_FIELDS, "relations")) | {"text": record["text"]}
        if record["entities"] is None:
            yield json_line(fields)
            continue
        ruler = Ruler(record["text"])
        labels = [[ruler.to_units(e["start"]), ruler.to_units(e["end"]), e["entity_group"]] for e in record["entities"]]
        mark = {OWN_COUNT: "utf16"} if labels and (ruler.points or "\r\n" in record["text"]) else {}
        yield json_line(fields | {"label": labels} | mark)
