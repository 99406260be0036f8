"""Texts to tag: lines, a folder, JSON Lines, CSV, TSV, Parquet or any corpus."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..core.documents import Document
from ..core.errors import InputError
from .readers import FORMATS, name_of, read_parts
from .reading import Reading, TextReading

TEXT_FORMATS = ("text", *FORMATS)


def read_texts(path: str, reading: Reading | None = None) -> Iterator[Document]:
    """Yield every document, without any entities that it had. The path `-` is standard input.

    Lines, JSON Lines, CSV, Parquet and a folder's files are read as they are needed. Any other format is read whole.
    """
    reading = TextReading.from_flags(reading)
    name = name_of(path, reading)
    for _, documents in read_parts(path, reading):
        if documents == []:  # of a corpus, which was read whole
            reading.report(name)
            raise InputError(f"{name} holds no documents.")
        yield from (replace(own, entities=(), annotated=False) if own.annotated else own for own in documents)
    reading.report(name)


def with_ids(documents: Iterable[Document], column: str) -> Iterator[Document]:
    """Make a column each document's `id`. An `id` that it had becomes `source_id`."""
    for number, document in enumerate(documents, 1):
        columns = {**document.fields, "text": document.text}
        if columns.get(column) in (None, ""):
            raise InputError(f'Text {number} has no value in "{column}". Name one of {list(columns)} with --id_column.')
        earlier = {"source_id": document.id} if column != "id" and "id" in columns else {}
        yield replace(document, fields={**document.fields, **earlier, "id": columns[column]})
