"""The native format: JSON Lines of {"text": ..., "entities": [...]}."""

import json
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any

from ...core.errors import InputError, check_text
from ..offsets import Mark, span_entity
from ..reading import Reading
from ..records import Entity, Record, entity_key, is_span, read_entities
from ..source import Source, read_text


def read_jsonl(source: Source) -> list[Record]:
    return source.read_records(lambda record: read_record(record, source.reading))


def read_record(record: Record, reading: Reading) -> Record:
    text = read_text(record, "text")
    has_others = any(value and isinstance(value, list | dict) for name, value in record.items() if name != "words")
    if "entities" not in record and reading.keep_unannotated and not has_others:
        record["entities"] = None
    if not isinstance(record.get("entities", 0), list | None):
        fix = "If a field holds the entities, name it with --label_column. Each needs a start, an end and a type."
        if record.keys() <= {"text", "id", "words"}:
            fix = "Write [] for a text with no entities."
        raise InputError(f'the record needs "entities", a list, and has the fields {list(record)}. {fix}')
    if record.get("words") is not None:
        check_words(text, record["words"])
    if record["entities"] is None:
        return record
    return record | {"entities": [_read_entity(text, entity, reading) for entity in record["entities"]]}


def are_words(text: str, words: Any) -> bool:
    return (
        isinstance(words, list)
        and all(map(is_span, words))
        and all(a <= b for a, b in pairwise([0, *(offset for span in words for offset in span), len(text)]))
    )


def check_words(text: str, words: Any) -> None:
    if not are_words(text, words):
        raise InputError('"words" must hold [start, end] offsets into the text, in order. Correct or rename the field.')


def _read_entity(text: str, given: Any, reading: Reading) -> Entity:
    (entity,) = read_entities(text, [given])
    spans, label = entity_key(given)
    start, end = spans[0][0], max(end for _, end in spans)
    if given.get("start") not in (None, start) or given.get("end") not in (None, end):
        raise InputError(f'"start" and "end" do not bound "spans" in {given!r:.200}. Correct or remove them.')
    quote = given.get("word") or (given.get("text") if isinstance(given.get("text"), str) else None)
    if quote not in (None, entity["word"]):
        span_entity(text, Mark(label, spans, quote), reading)
    return entity


def own_fields(record: Record, reserved: Collection[str] = ()) -> Record:
    """The user's own fields. One with a name that a format has `reserved` gets the prefix `source_`."""
    return {
        f"source_{name}" if name in reserved else name: value
        for name, value in record.items()
        if name not in ("text", "entities", "words")
    }


def json_line(value: Any) -> str:
    return check_text(json.dumps(value, ensure_ascii=False, default=str)) + "\n"


def json_array(values: Iterable[Any]) -> Iterator[str]:
    """An array with an item on each line."""
    yield "["
    for number, value in enumerate(values):
        yield "," * bool(number) + "\n" + json_line(value)[:-1]
    yield "\n]\n"


def jsonl_lines(records: Iterable[Record]) -> Iterator[str]:
    return map(json_line, records)
