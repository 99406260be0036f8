"""spaCy's offset JSON: [text, {"entities": [[start, end, type], ...]}], or one object with both."""

from typing import Any

from ...core.entities import Record
from ...core.errors import InputError
from ..offsets import span_entity
from ..source import Source, read_text
from .doccano import pop_triples


def read_spacy(source: Source) -> list[Record]:
    def read(record: Any) -> Record:
        if isinstance(record, list) and len(record) == 2 and isinstance(record[1], dict):
            record = {**record[1], "text": record[0]}
        if not isinstance(record, dict):
            raise InputError(f'a record must be [text, {{"entities": [...]}}], not {record!r:.60}.')
        text = read_text(record, "text")
        groups = record.pop("spans") if isinstance(record.get("spans"), dict) else {}  # the span categoriser's
        found = [pop_triples(own, source) for own in (record, *({"entities": group} for group in groups.values()))]
        entities = [span_entity(text, label, [span]) for triples in found for *span, label in triples or ()]
        return record | {"entities": None if found == [None] else entities}

    return source.read_records(read, objects_only=False)
