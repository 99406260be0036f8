"""CMeEE: texts with `start_idx`, `end_idx`, `type` and `entity`, with inclusive ends. `spans.py` reads it."""

from collections.abc import Iterable, Iterator

from ...core.documents import Document
from ..opening.records import Record
from .jsonl import json_array, own_fields


def cmeee_lines(documents: Iterable[Document]) -> Iterator[str]:
    return json_array(map(_record, documents))


def _record(document: Document) -> Record:
    items = [{"start_idx": e.start, "end_idx": e.end - 1, "type": e.label, "entity": e.word} for e in document.entities]
    return own_fields(document) | {"text": document.text, "entities": items if document.annotated else None}
