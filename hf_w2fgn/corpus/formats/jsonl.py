"""The native format: JSON Lines of {"text": ..., "entities": [...]}."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from ...core.documents import Document, read_entities, read_key
from ...core.entities import Entity
from ...core.errors import InputError, check_text
from ...view.rows.entity_table import as_text
from ..counting import Mark, check_mark
from ..opening.foreign import WRITE_OURS
from ..opening.records import Record, Records, is_flat, read_text, set_aside
from ..reading import Reading, SuggestionReading
from .edges import check_exclusive, cuts_a_word


def read_jsonl(records: Records) -> Iterator[Document]:
    if not records.reading.gold:
        return read_unannotated(records)
    if not (records.reading.format or records.reading.trust_offsets):
        check_exclusive(records.name, _unquoted(records), by_rule=True)
    return records.documents(records.objects(), partial(_read_record, records))


def read_unannotated(records: Records) -> Iterator[Document]:
    return records.documents(records.objects(), partial(_read_text, records))


def _unquoted(records: Records) -> Iterator[tuple[str, int, int]]:
    for _, record in records.head:
        with suppress(InputError, TypeError, KeyError, AttributeError):  # reading it says what is wrong
            text = read_text(record, "text")
            yield from ((text, *read_key(entity)[0][-1]) for entity in record["entities"] if _quote(entity) is None)


def _quote(given: Record) -> Any:
    return given.get("word") or (given.get("text") if isinstance(given.get("text"), str) else None)


def _read_text(records: Records, record: Record) -> Document:
    """Of a text to tag, every field passes through."""
    column = records.reading.text_column or "text"
    text = read_text(record, column)
    if record.get("text", text) != text:
        raise InputError(f'the output keeps "{column}" as "text", which is taken. Rename the field "text".')
    if not isinstance(record.get("words"), list | None):  # such as a count of them
        record["source_words"] = record.pop("words")
    document = check_words(records.document(text, None, record))
    if isinstance(records.reading, SuggestionReading) and record.get("entities") is not None:
        with suppress(InputError):  # they are another tool's
            return document.with_entities(read_entities(record["entities"], text))
    return document


def _read_record(records: Records, record: Record) -> Document:
    text, reading = read_text(record, "text", others_would_do="entities" in record or is_flat(record)), records.reading
    has_others = any(value and isinstance(value, list | dict) for name, value in record.items() if name != "words")
    if "entities" not in record and reading.keep_unannotated and not has_others:
        record["entities"] = None
    if not isinstance(record.get("entities", 0), list | None):
        fix = "Write [] for a text with no entities." if record.keys() <= {"text", "id", "words"} else WRITE_OURS
        raise InputError(f'the record needs "entities", a list, and has the fields {list(record)}. {fix}')
    entities = record["entities"] and [_read_entity(text, given, reading) for given in record["entities"]]
    return check_words(records.document(text, entities, record))


def check_words(document: Document) -> Document:
    """A `words` that holds no offsets has stayed among the user's fields."""
    if "words" in document.fields:
        raise InputError('"words" must hold [start, end] offsets into the text, in order. Correct or rename the field.')
    return document


def _read_entity(text: str, given: Any, reading: Reading) -> Entity:
    spans, label = read_key(given)
    if given.get("start") not in (None, spans[0][0]) or given.get("end") not in (None, max(end for _, end in spans)):
        raise InputError(f'"start" and "end" do not bound "spans" in {given!r:.200}. Correct or remove them.')
    entity = check_mark(text, Mark(label, spans, _quote(given), given), reading)
    if _quote(given) is None and not reading.trust_offsets and cuts_a_word(text, entity):
        raise InputError(
            f"the offsets of the {label!r} entity cut a word, and give {entity.word!r:.60}. Correct them, or say how "
            'they count, as with --offset_ends inclusive. If that is meant, add it as "word" or pass --trust_offsets.'
        )
    return entity


def own_fields(document: Document, reserved: Collection[str] = ()) -> Record:
    """What a format carries beside the text and entities, under other names than those that it has `reserved`."""
    return set_aside(document.fields, reserved) | document.provenance()


def json_line(value: Any) -> str:
    return check_text(json.dumps(value, ensure_ascii=False, default=as_text)) + "\n"


def json_array(values: Iterable[Any]) -> Iterator[str]:
    """An array with an item on each line."""
    yield "["
    for number, value in enumerate(values):
        yield "," * bool(number) + "\n" + json_line(value)[:-1]
    yield "\n]\n"


def jsonl_lines(documents: Iterable[Document]) -> Iterator[str]:
    return (json_line(document.to_dict()) for document in documents)
