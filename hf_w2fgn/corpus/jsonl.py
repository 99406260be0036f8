"""The native format: JSON Lines of {"text": ..., "entities": [...]}."""

import json
import logging
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from ..core.entities import Entity, entity_key, is_span, read_entities
from ..core.errors import InputError, check_text
from .source import Record, Source

logger = logging.getLogger(__name__)

ENTITY_KEYS = ("entity_group", "score", "word", "start", "end", "spans")


def read_jsonl(source: Source) -> list[Record]:
    records = []
    ignored: Counter[str] = Counter()
    for place, record in source.json_records():
        with source.at(place):
            text, entities = read_text(record, "text"), record.get("entities")
            if not isinstance(entities, list):
                raise InputError(
                    f'the record needs "entities", a list, and has the fields {list(record)}. '
                    "Write [] for a text with no entities."
                )
            record["entities"] = [_read_entity(text, entity) for entity in entities]
            if record.get("words") is not None:
                _check_words(text, record["words"])
        ignored.update(key for entity in entities for key in entity if key not in ENTITY_KEYS)
        records.append(record)
    if ignored:
        logger.warning("%s: these entity fields are not read: %s.", source.name, dict(ignored))
    return records


def read_text(record: Record, column: str) -> str:
    if not isinstance(record.get(column), str):
        raise InputError(f'the record has no text: it needs a string in "{column}", and has the fields {list(record)}.')
    return record[column]


def format_record(record: Mapping[str, Any]) -> str:
    """One line of the format, with its LF."""
    fields = {name: value for name, value in record.items() if name != "words" or value is not None}
    fields["entities"] = read_entities(read_text(fields, "text"), fields.get("entities", ()))
    return check_text(json.dumps(fields, ensure_ascii=False)) + "\n"


def _read_entity(text: str, given: Any) -> Entity:
    (entity,) = read_entities(text, [given])
    spans, _ = entity_key(given)
    start, end = spans[0][0], max(end for _, end in spans)
    if given.get("start") not in (None, start) or given.get("end") not in (None, end):
        raise InputError(f'"start" and "end" do not bound "spans" in {given!r:.200}. Correct or remove them.')
    word = given.get("word")
    if word is not None and "".join(str(word).split()) != "".join(entity["word"].split()):
        raise InputError(
            f"the entity's word is {word!r:.80} but its offsets hold {entity['word']!r:.80}. "
            "Offsets count code points from 0, end exclusive."
        )
    return entity


def _check_words(text: str, words: Any) -> None:
    if not (
        isinstance(words, list)
        and all(map(is_span, words))
        and all(a <= b for a, b in pairwise([0, *(offset for span in words for offset in span), len(text)]))
    ):
        raise InputError('"words" must hold [start, end] offsets into the text, in order. Correct or rename the field.')
