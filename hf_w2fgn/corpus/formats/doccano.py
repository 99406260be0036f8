"""doccano's JSON Lines, with `label` as [start, end, type] in UTF-16 units. `spans.py` reads it."""

from collections.abc import Iterable, Iterator

from ...core.documents import Document
from ..counting import UTF16, Ruler
from .jsonl import json_line, own_fields

LABEL_FIELDS = ("label", "labels", "entities")
OWN_COUNT = "w2fgn_offsets"  # marks a record that we wrote, where tools could count its offsets in several ways


def doccano_lines(documents: Iterable[Document]) -> Iterator[str]:
    for document in documents:
        record = own_fields(document, (*LABEL_FIELDS, "relations")) | {"text": document.text}
        ruler = Ruler(document.text, UTF16)
        if document.annotated:
            record["label"] = [[ruler.to_units(e.start), ruler.to_units(e.end), e.label] for e in document.entities]
        if document.entities and (ruler.points or "\r\n" in document.text):
            record[OWN_COUNT] = "utf16"
        yield json_line(record)
