"""Writing a corpus, and refusing what a format cannot hold."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import starmap
from typing import Any

from ..core.documents import Document, iter_records, read_document
from ..core.entities import Entity, WordEntity
from ..core.errors import InputError
from ..core.scheme_tags import TagScheme
from ..files import check_output, write_folder, writing
from ..view.page import page_lines
from ..view.tables import table_lines
from .formats.brat_writing import brat_files
from .formats.cluener import cluener_lines
from .formats.cmeee import cmeee_lines
from .formats.columns import TAG_SCHEMES, column_lines
from .formats.docbin import docbin_bytes
from .formats.doccano import doccano_lines
from .formats.fragments import TABLE_WRITERS
from .formats.jsonl import check_words, jsonl_lines, own_fields
from .formats.label_studio import label_studio_lines
from .formats.tags import Spelling
from .formats.w2ner_json import w2ner_lines
from .formats.writer import Writer
from .opening.records import check_value, read_text
from .tokens import choose_delimiter, split_documents

logger = logging.getLogger(__name__)


def _write_bytes(path: str | os.PathLike[str], parts: Iterable[bytes]) -> None:
    with writing(check_output(path)) as draft:
        draft.write_bytes(b"".join(parts))


_OF_TOKENS = Writer(w2ner_lines, ".json", spacing=False, attributes=False, unannotated=False)
_OF_TAGS = _OF_TOKENS._replace(gaps=False, overlaps=False, blanks=False, fields=(), type_pattern=r"\S+( \S+)*")
WRITERS = {
    "jsonl": Writer(jsonl_lines, ".jsonl", streamed=True),
    **{
        name: _OF_TAGS._replace(
            render=partial(column_lines, scheme=name), suffix=".bio" if name == "columns" else f".{name}"
        )
        for name in TAG_SCHEMES
    },
    "w2ner": _OF_TOKENS,
    "brat": Writer(brat_files, "", write_folder, fields=("id",), type_pattern=r"\S+"),
    "doccano": Writer(doccano_lines, ".jsonl", gaps=False, attributes=False),
    "label_studio": Writer(label_studio_lines, ".json", gaps=False),
    "cluener": Writer(cluener_lines, ".json", gaps=False, attributes=False),
    "cmeee": Writer(cmeee_lines, ".json", gaps=False, attributes=False),
    "docbin": Writer(lambda documents: docbin_bytes(documents, _without_overlaps), ".spacy", _write_bytes),
    **TABLE_WRITERS,
    "html": Writer(page_lines, ".html", options=("grid",), streamed=True, unannotated=False),
    "table": Writer(table_lines, ".txt", streamed=True, unannotated=False),
}


def write_corpus(
    documents: Iterable[Mapping[str, Any]],
    path: str | os.PathLike[str],
    format: str = "jsonl",
    *,
    allow_loss: bool = False,
    grid: bool = False,
    with_text: bool = False,
    context: str | None = None,
) -> None:
    """Write documents, each with `text` and `entities`. The file, or brat's folder, appears whole or not at all.

    With `allow_loss`, what the format cannot hold is left out and counted, and otherwise it is refused. `grid` adds
    word-pair grids to HTML. `with_text` adds the documents' texts to CSV, so that it can be read back.
    `context="sentence"` adds each entity's sentence to a table.
    """
    checked = starmap(_check_record, enumerate(iter_records(documents), 1))
    write_documents(checked, path, format, allow_loss=allow_loss, grid=grid, with_text=with_text, context=context)


def write_documents(
    documents: Iterable[Document], path: str | os.PathLike[str], format: str = "jsonl", **options: Any
) -> None:
    parts = render_corpus(documents, format, **options)
    WRITERS[format].save(path, parts)


def render_corpus(
    documents: Iterable[Document],
    format: str,
    *,
    allow_loss: bool = False,
    grid: bool = False,
    with_text: bool = False,
    context: str | None = None,
    endless: bool = False,
) -> Iterator[Any]:
    """`endless` says that the documents come from a pipe, so that a header must not wait for the last."""
    if format not in WRITERS:
        raise InputError(f"The format to write must be one of {', '.join(WRITERS)}, not {format!r}.")
    writer = WRITERS[format]
    if not writer.streamed or (with_text and not endless):
        documents = _fit(documents, format, allow_loss)
    options = {"allow_loss": allow_loss, "grid": grid, "with_text": with_text, "context": context, "endless": endless}
    return writer.render(documents, **{name: options[name] for name in writer.options})


def _check_record(number: int, record: Any) -> Document:
    try:
        if not isinstance(record, Mapping):
            raise InputError(f'it must be a record with "text" and "entities", not {record!r:.60}.')
        read_text(check_value(record), "text")
        return check_words(read_document(record))
    except InputError as error:
        raise InputError(f"Document {number}: {error}") from None


def _fit(documents: Iterable[Document], format: str, allow_loss: bool) -> list[Document]:
    """The one comparison of what the documents have with what the format can hold."""
    writer, kept = WRITERS[format], []
    lost: Counter[str] = Counter()
    for document in documents:
        whole = [entity for entity in document.entities if writer.gaps or len(entity.spans) == 1]
        held = whole if writer.overlaps else _without_overlaps(whole)
        lost["entities with a gap"] += len(document.entities) - len(whole)
        lost["entities that overlap a longer or earlier one"] += len(whole) - len(held)
        if not (writer.unannotated or document.annotated):
            lost["texts that nobody annotated"] += 1
        elif not (writer.blanks or document.text.strip()):
            lost["blank texts"] += 1
        else:
            kept.append(document if len(held) == len(document.entities) else document.with_entities(held))
    for label in sorted({entity.label for document in kept for entity in document.entities}):
        _check_type(label, format)
    if losses := " and ".join(f"{count} {what}" for what, count in (+lost).items()):
        if not allow_loss:
            raise InputError(f"{format} cannot hold {losses}. Write jsonl or brat, or pass --allow_loss to drop them.")
        logger.warning("%s cannot hold %s, which are left out.", format, losses)
    _report_changes(kept, format)
    return kept


def _check_type(label: str, format: str) -> None:
    fix = "Rename it with --rename_types, or write jsonl."
    if (pattern := WRITERS[format].type_pattern) and not re.fullmatch(pattern, label):
        raise InputError(f"{format} cannot hold the white space in the type {label!r}. {fix}")
    if format in TAG_SCHEMES and not Spelling({f"B-{label}": 1}, {}).reads_whole(f"B-{label}"):
        raise InputError(f"{format} cannot hold the type {label!r}, which would be read as several tags. {fix}")


def _without_overlaps(entities: list[Entity]) -> list[Entity]:
    """By the rule that decides what a CRF is taught."""
    located = {WordEntity(tuple(range(entity.start, entity.end)), entity.label): entity for entity in entities}
    held = set(TagScheme([]).partition(located)[0])
    return [entity for key, entity in located.items() if key in held]


def _report_changes(documents: Sequence[Document], format: str) -> None:
    writer = WRITERS[format]
    names = {name for document in documents for name in own_fields(document)}
    if writer.fields is not None and (dropped := sorted(names - {*writer.fields})):
        logger.warning("%s has no place for the fields %s.", format, dropped)
    described = sum(bool(entity.attributes) for document in documents for entity in document.entities)
    if described and not writer.attributes:
        logger.warning("%s has no place for the attributes of %d entities.", format, described)
    if not writer.spacing:
        sentences = [tokens for tokens, _ in split_documents(documents)]
        delimiter = choose_delimiter(sentences)
        pairs = zip(sentences, documents, strict=True)
        if changed := sum(delimiter.join(tokens) != document.text for tokens, document in pairs):
            logger.warning("%s holds only tokens, so %d texts will read back with other spacing.", format, changed)
