"""The W2NER authors' JSON: {"sentence": [words], "ner": [{"index": [word indices], "type": ...}]}."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...core.documents import Document
from ...core.errors import InputError
from ..counting import Mark
from ..opening.records import Record, Records, is_strings
from ..tokens import Sentence, join_sentences, split_documents
from .jsonl import json_array, own_fields


def read_w2ner_json(source: Records) -> list[Document]:
    def read(record: Record) -> Sentence:
        tokens, entities = record.pop("sentence", None), record.pop("ner", None)
        if not is_strings(tokens):
            raise InputError('the record needs "sentence", a list of strings.')
        if not source.reading.gold or (entities is None and source.reading.keep_unannotated):
            entities = []
        if not isinstance(entities, list):
            raise InputError(
                f'the record needs "ner", a list, and its other fields are {list(record)}. If nobody annotated it, '
                "--keep_unannotated reads it as having no entities."
            )
        return Sentence(tokens, [_read_entity(item, len(tokens)) for item in entities], record)

    return join_sentences(source, list(source.each(source.objects(), read)))


def _read_entity(entity: Any, length: int) -> Mark:
    label, indices = (entity.get("type"), entity.get("index")) if isinstance(entity, dict) else (None, None)
    if not isinstance(label, str) or not label.strip():
        raise InputError(f'the entity {entity!r:.100} needs a string in "type".')
    if not isinstance(indices, list) or not indices or not all(type(i) is int and 0 <= i < length for i in indices):
        raise InputError(f'the entity {entity!r:.100} needs "index", a list of word indices from 0 to {length - 1}.')
    fields = {name: value for name, value in entity.items() if name not in ("index", "type")}
    quote = fields.pop("text") if isinstance(fields.get("text"), str) else None
    return Mark(label, [(index, index + 1) for index in sorted(set(indices))], quote, fields)


def w2ner_lines(documents: Sequence[Document]) -> Iterator[str]:
    return json_array(
        {"sentence": tokens, "ner": [{"index": entity.words, "type": entity.label} for entity in entities]}
        | own_fields(document, ("sentence", "ner"))
        for document, (tokens, entities) in zip(documents, split_documents(documents), strict=True)
    )
