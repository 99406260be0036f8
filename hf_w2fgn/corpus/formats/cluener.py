"""CLUENER: {"text": ..., "label": {type: {mention: [[start, end], ...]}}}, with inclusive ends."""

from ...core.entities import Record, is_span
from ...core.errors import InputError
from ..offsets import span_entity
from ..source import Source, read_text


def read_cluener(source: Source) -> list[Record]:
    return source.read_records(_read_record)


def _read_record(record: Record) -> Record:
    text, labels = read_text(record, "text"), record.pop("label", None)
    if labels is None:
        return record | {"entities": None}
    wrong = InputError('"label" must be like {"name": {"叶老桂": [[9, 11]]}}, with inclusive ends.')
    if not isinstance(labels, dict) or not all(isinstance(mentions, dict) for mentions in labels.values()):
        raise wrong
    entities = []
    for label, mentions in labels.items():
        for mention, places in mentions.items():
            if not isinstance(places, list) or not places or not all(map(is_span, places)):
                raise wrong
            entities += [span_entity(text, label, [[start, last + 1]], mention) for start, last in places]
    return record | {"entities": entities}
