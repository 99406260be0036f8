"""The W2NER authors' JSON: {"sentence": [words], "ner": [{"index": [word indices], "type": ...}]}."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...core.errors import InputError
from ..records import Record
from ..source import Source
from ..tokens import Sentence, join_sentences, split_records
from .jsonl import json_array, own_fields


def read_w2ner_json(source: Source) -> list[Record]:
    sentences = []
    for place, record in source.json_records():
        tokens, entities = record.pop("sentence", None), record.pop("ner", None)
        with source.document(place):
            if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
                raise InputError('the record needs "sentence", a list of strings.')
            if not source.reading.gold or (entities is None and source.reading.keep_unannotated):
                entities = []
            if not isinstance(entities, list):
                raise InputError(
                    f'the record needs "ner", a list, and its other fields are {list(record)}. If nobody annotated '
                    "it, --keep_unannotated reads it as having no entities."
                )
            marked = [_read_entity(item, len(tokens)) for item in entities]
            details = [{name: own for name, own in item.items() if name not in ("index", "type")} for item in entities]
            sentences.append(Sentence(place, tokens, marked, record, details))
    return join_sentences(source, sentences)


def _read_entity(entity: Any, length: int) -> tuple[str, Sequence[int]]:
    label, indices = (entity.get("type"), entity.get("index")) if isinstance(entity, dict) else (None, None)
    if not isinstance(label, str) or not label.strip():
        raise InputError(f'the entity {entity!r:.100} needs a string in "type".')
    if not isinstance(indices, list) or not indices or not all(type(i) is int and 0 <= i < length for i in indices):
        raise InputError(f'the entity {entity!r:.100} needs "index", a list of word indices from 0 to {length - 1}.')
    return label, indices


def w2ner_lines(records: Sequence[Record]) -> Iterator[str]:
    return json_array(
        {"sentence": tokens, "ner": [{"index": entity.words, "type": entity.label} for entity in entities]}
        | own_fields(record, ("sentence", "ner"))
        for record, (tokens, entities) in zip(records, split_records(records), strict=True)
    )
