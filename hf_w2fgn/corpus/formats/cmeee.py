"""CMeEE: {"text": ..., "entities": [{"start_idx", "end_idx", "type", "entity"}]}, with inclusive ends."""

from collections import Counter

from ...core.entities import Record, is_span
from ...core.errors import InputError
from ..offsets import span_entity
from ..source import Source, objects, read_text


def read_cmeee(source: Source) -> list[Record]:
    # Copies with exclusive ends exist. The quoted texts tell, for the file as a whole.
    excess = Counter(
        len(item["entity"]) - (item["end_idx"] - item["start_idx"])
        for record in source.peek_records()
        if isinstance(record, dict) and isinstance(record.get("entities"), list)
        for item in record["entities"]
        if isinstance(item, dict) and is_span(_span(item)) and isinstance(item.get("entity"), str)
    )
    inclusive = excess[1] >= excess[0]
    if not inclusive:
        source.reading.notes["entities have ends that fit only as exclusive ones, and are read so"] += excess[0]

    def read(record: Record) -> Record:
        text = read_text(record, "text")
        if record.get("entities") is None:
            return record | {"entities": None}
        entities = []
        for item in objects(record["entities"], "entities"):
            if not is_span(_span(item)) or not isinstance(item.get("type"), str):
                raise InputError(f'the entity {item!r:.100} needs "start_idx", "end_idx" and "type".')
            span = [item["start_idx"], item["end_idx"] + inclusive]
            entities.append(span_entity(text, item["type"], [span], item.get("entity")))
        return record | {"entities": entities}

    return source.read_records(read)


def _span(item: Record) -> list[object]:
    return [item.get("start_idx"), item.get("end_idx")]
