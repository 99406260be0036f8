"""The W2NER authors' JSON: {"sentence": [words], "ner": [{"index": [word indices], "type": ...}]}."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...core.documents import Document
from ...core.entities import VISIBLE, Entity, WordEntity, make_entity
from ...core.errors import InputError, are_strings
from ..counting import Mark
from ..opening.records import Record, Records, set_aside
from ..tokens import Sentence, join_sentences, joined_texts, tokenize_documents
from .jsonl import json_array, own_fields
from .notes import entity_details


def read_w2ner_json(source: Records) -> list[Document]:
    def read(record: Record) -> Sentence:
        tokens, entities = record.pop("sentence", None), record.pop("ner", None)
        if not are_strings(tokens):
            raise InputError('the record needs "sentence", a list of strings.')
        if not source.reading.gold or (entities is None and source.reading.keep_unannotated):
            entities = []
        if not isinstance(entities, list):
            raise InputError(
                f'the record needs "ner", a list, and its other fields are {list(record)}. If nobody annotated it, '
                "--keep_unannotated reads it as having no entities."
            )
        return Sentence(tokens, [_read_entity(item, len(tokens)) for item in entities], record)

    sentences = list(source.each(source.objects(), read))
    texts = {source.where(place): sentence.fields["text"] for place, sentence in sentences if "text" in sentence.fields}
    return [_respaced(document, texts.get(document.place)) for document in join_sentences(source, sentences)]


def _respaced(document: Document, text: Any) -> Document:
    """With the record's own `text`, if that is its tokens with other spacing."""
    if not isinstance(text, str) or not document.words:
        return replace(document, text=text) if isinstance(text, str) and not VISIBLE.search(text) else document
    starts, words, end = [start for start, _ in document.words], [], 0
    for token in (document.text[start:stop] for start, stop in document.words):
        if (start := text.find(token, end)) < 0 or VISIBLE.search(text, end, start):
            return document
        words.append((start, end := start + len(token)))
    if VISIBLE.search(text, end):
        return document

    def moved(offset: int, after: int) -> int:
        return offset + words[after - 1][0] - starts[after - 1]

    entities = []
    for entity in document.entities:
        spans = [(moved(a, bisect_right(starts, a)), moved(b, bisect_left(starts, b))) for a, b in entity.spans]
        placed = make_entity(text, entity.label, spans)
        entities.append(replace(entity, spans=placed.spans, word=placed.word))
    return replace(document, text=text, words=words, entities=entities)


def _read_entity(entity: Any, length: int) -> Mark:
    label, indices = (entity.get("type"), entity.get("index")) if isinstance(entity, dict) else (None, None)
    if not isinstance(label, str) or not label.strip():
        raise InputError(f'the entity {entity!r:.100} needs a string in "type".')
    if not isinstance(indices, list) or not indices or not all(type(i) is int and 0 <= i < length for i in indices):
        raise InputError(f'the entity {entity!r:.100} needs "index", a list of word indices from 0 to {length - 1}.')
    fields = {name: value for name, value in entity.items() if name not in ("index", "type")}
    quote = fields.pop("text") if isinstance(fields.get("text"), str) else None
    return Mark(label, [(index, index + 1) for index in sorted(set(indices))], quote, fields)


def _details(entity: Entity) -> Record:
    """A `text` would be read as the entity's quote."""
    details = {name: value for name, value in entity_details(entity).items() if (name, value) != ("text", entity.word)}
    return set_aside(details, ("index", "type", "text"))


def w2ner_lines(documents: Sequence[Document]) -> Iterator[str]:
    """The authors' code passes over other keys. A record has its `text` only if its tokens do not give that."""
    sentences = list(tokenize_documents(documents))
    texts = joined_texts([tokens for tokens, _ in sentences])

    def record(document: Document, sentence: tuple[list[str], list[WordEntity]], text: str) -> Record:
        pairs = zip(document.entities, sentence[1], strict=True)
        ner = [{"index": located.words, "type": entity.label} | _details(entity) for entity, located in pairs]
        exact = {} if text == document.text else {"text": document.text}
        return {"sentence": sentence[0], "ner": ner} | exact | own_fields(document, ("sentence", "ner"))

    return json_array(map(record, documents, sentences, texts))
