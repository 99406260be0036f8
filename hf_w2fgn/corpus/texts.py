"""Texts to tag: lines, a folder, JSON Lines, CSV, TSV, Parquet or any corpus."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..core.documents import Document
from ..core.errors import InputError
from .loading import read_corpus
from .readers import FORMATS, Part, name_of, read_parts
from .reading import Reading, SuggestionReading, TextReading

logger = logging.getLogger(__name__)

TEXT_FORMATS = ("text", *FORMATS)


def read_texts(path: str, reading: Reading | None = None, *, with_suggestions: bool = False) -> Iterator[Document]:
    """Yield every document, without any entities that it had unless `with_suggestions`. The path `-` is standard input.

    Lines, JSON Lines, CSV, Parquet and a folder's files are read as they are needed. Any other format is read whole.
    """
    reading = (SuggestionReading if with_suggestions else TextReading).from_flags(reading)
    name = name_of(path, reading)
    for _, documents in read_parts(path, reading):
        if documents == []:  # of a corpus, which was read whole
            reading.report(name)
            raise InputError(f"{name} holds no documents.")
        for document in documents:
            if not with_suggestions and (document.annotated or document.judged_attributes or document.cued_attributes):
                document = replace(document, entities=(), annotated=False, judged_attributes=(), cued_attributes=())
            yield document
    reading.report(name)


def read_corpus_or_texts(path: str, reading: Reading) -> list[Document]:
    """As `read_corpus`, but an input in which nothing is annotated gives its texts, which stay unannotated."""
    parts = [Part(format, list(documents)) for format, documents in read_parts(path, reading)]
    documents = [document for part in parts for document in part.documents]
    if reading.keep_unannotated or not documents or any(document.annotated for document in documents):
        return read_corpus(path, reading, parts)
    reading.report(path)
    logger.warning("%s holds no annotations, so it is read as %d texts that nobody annotated.", path, len(documents))
    return documents


def with_ids(documents: Iterable[Document], column: str) -> Iterator[Document]:
    """Make a column each document's `id`. An `id` that it had becomes `source_id`."""
    for number, document in enumerate(documents, 1):
        columns = {**document.fields, "text": document.text}
        if columns.get(column) in (None, ""):
            raise InputError(f'Text {number} has no value in "{column}". Name one of {list(columns)} with --id_column.')
        earlier = {"source_id": document.id} if column != "id" and "id" in columns else {}
        yield replace(document, fields={**document.fields, **earlier, "id": columns[column]})
