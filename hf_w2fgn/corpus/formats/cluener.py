"""CLUENER: {"text": ..., "label": {type: {mention: [[start, end], ...]}}}, with inclusive ends. `spans.py` reads it."""

from collections.abc import Iterable, Iterator

from ...core.documents import Document
from .jsonl import json_line, own_fields


def cluener_lines(documents: Iterable[Document]) -> Iterator[str]:
    for document in documents:
        labels: dict[str, dict[str, list[list[int]]]] = {}
        for entity in document.entities:
            labels.setdefault(entity.label, {}).setdefault(entity.word, []).append([entity.start, entity.end - 1])
        given = {"label": labels} if document.annotated else {}
        yield json_line(own_fields(document, ["label"]) | {"text": document.text} | given)
