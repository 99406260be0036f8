"""Writing a corpus, and refusing what a format cannot hold."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple

from ..core.documents import Document, read_documents
from ..core.errors import InputError, check_text
from ..core.scheme_tags import TagScheme
from ..files import check_output, write_file, write_folder, writing
from ..view.page import page_lines
from ..view.tables import table_lines
from .formats.brat_writing import brat_files
from .formats.cluener import cluener_lines
from .formats.cmeee import cmeee_lines
from .formats.columns import TAG_SCHEMES, column_lines
from .formats.csv_writing import csv_lines
from .formats.docbin import docbin_bytes
from .formats.doccano import doccano_lines
from .formats.jsonl import check_words, jsonl_lines, own_fields
from .formats.label_studio import label_studio_lines
from .formats.tags import Spelling
from .formats.w2ner_json import w2ner_lines
from .records import Entity, Record, WordEntity, iter_records, plain, read_entities
from .source import check_value, read_text
from .tokens import choose_delimiter, split_records

logger = logging.getLogger(__name__)


class Writer(NamedTuple):
    """What a format can hold. One that is not `streamed` gets its records as a list, after they are all checked."""

    render: Callable[..., Iterator[Any]]
    suffix: str
    streamed: bool = False
    gaps: bool = True
    overlaps: bool = True
    spacing: bool = True  # the text exactly, and not only its tokens
    attributes: bool = True
    unannotated: bool = True  # a text that nobody annotated, apart from one with no entities
    fields: tuple[str, ...] | None = None  # the user's own, if not all
    type_pattern: str | None = None


_OF_TOKENS = Writer(w2ner_lines, ".json", spacing=False, attributes=False, unannotated=False)
_OF_TAGS = _OF_TOKENS._replace(gaps=False, overlaps=False, fields=(), type_pattern=r"\S+( \S+)*")
WRITERS = {
    "jsonl": Writer(jsonl_lines, ".jsonl", streamed=True),
    **{
        name: _OF_TAGS._replace(
            render=partial(column_lines, scheme=name), suffix=".bio" if name == "columns" else f".{name}"
        )
        for name in TAG_SCHEMES
    },
    "w2ner": _OF_TOKENS,
    "brat": Writer(brat_files, "", fields=("id",), type_pattern=r"\S+"),
    "doccano": Writer(doccano_lines, ".jsonl", gaps=False, attributes=False),
    "label_studio": Writer(label_studio_lines, ".json", gaps=False),
    "cluener": Writer(cluener_lines, ".json", gaps=False, attributes=False),
    "cmeee": Writer(cmeee_lines, ".json", gaps=False, attributes=False),
    "docbin": Writer(lambda records: docbin_bytes(records, _without_overlaps), ".spacy"),
    "csv": Writer(csv_lines, ".csv", streamed=True, unannotated=False),
    "tsv": Writer(partial(csv_lines, delimiter="\t"), ".tsv", streamed=True, unannotated=False),
    "html": Writer(
        lambda records, grid: page_lines(read_documents(records), grid), ".html", streamed=True, unannotated=False
    ),
    "table": Writer(lambda records: table_lines(read_documents(records)), ".txt", streamed=True, unannotated=False),
}


def write_corpus(
    documents: Iterable[Any],
    path: str | os.PathLike[str],
    format: str = "jsonl",
    *,
    allow_loss: bool = False,
    grid: bool = False,
    with_text: bool = False,
) -> None:
    """Write documents, each with `text` and `entities`. The file, or brat's folder, appears whole or not at all.

    With `allow_loss`, what the format cannot hold is left out and counted, and otherwise it is refused. `grid` adds
    word-pair grids to HTML. `with_text` adds the documents' texts to CSV, so that it can be read back.
    """
    parts = render_corpus(documents, format, allow_loss=allow_loss, grid=grid, with_text=with_text)
    if format == "brat":
        write_folder(path, parts)
    elif format == "docbin":
        with writing(check_output(path)) as draft:
            draft.write_bytes(b"".join(parts))
    else:
        write_file(path, parts, "utf-8-sig" if format == "csv" else "utf-8")  # Excel needs the mark to read Chinese


write_documents = write_corpus


def render_corpus(
    documents: Iterable[Any],
    format: str,
    *,
    allow_loss: bool = False,
    grid: bool = False,
    with_text: bool = False,
    endless: bool = False,
) -> Iterator[Any]:
    """`endless` says that the documents come from a pipe, so that a header must not wait for the last."""
    if format not in WRITERS:
        raise InputError(f"The format to write must be one of {', '.join(WRITERS)}, not {format!r}.")
    writer = WRITERS[format]
    records: Iterable[Record] = starmap(_check_record, enumerate(iter_records(documents), 1))
    if not writer.streamed or (with_text and not endless):
        records = _fit(list(records), format, allow_loss)
    elif not writer.unannotated:  # these only show entities
        records = (record | {"entities": record["entities"] or []} for record in records)
    if format in ("csv", "tsv"):
        return writer.render(records, with_text=with_text, endless=endless)
    return writer.render(records, **({"grid": grid} if format == "html" else {}))


def _check_record(number: int, document: Any) -> Record:
    if isinstance(document, Document):
        return document.to_dict()
    try:
        if not isinstance(document, Mapping):
            raise InputError(f'it must be a record with "text" and "entities", not {document!r:.60}.')
        check_value(document)
        record = {name: value for name, value in plain(document).items() if name != "words" or value is not None}
        text = check_text(read_text(record, "text"))
        if "words" in record:
            check_words(text, record["words"])
        return record | {
            "entities": None if record.get("entities") is None else read_entities(text, record["entities"])
        }
    except InputError as error:
        raise InputError(f"Document {number}: {error}") from None


def _fit(records: list[Record], format: str, allow_loss: bool) -> list[Record]:
    writer = WRITERS[format]
    lost: Counter[str] = Counter()
    annotated = [record for record in records if record["entities"] is not None]
    for record in annotated:
        whole = [entity for entity in record["entities"] if writer.gaps or len(entity["spans"]) == 1]
        held = whole if writer.overlaps else _without_overlaps(whole)
        lost.update({"entities with a gap": len(record["entities"]) - len(whole)})
        lost.update({"entities that overlap a longer or earlier one": len(whole) - len(held)})
        record["entities"] = held
    if not writer.unannotated:
        lost["texts that nobody annotated"] = len(records) - len(annotated)
        records = annotated
    if format in TAG_SCHEMES:
        lost["blank texts"] = sum(not record["text"].strip() for record in records)
        records = [record for record in records if record["text"].strip()]
    for label in {entity["entity_group"] for record in annotated for entity in record["entities"]}:
        _check_type(label, format)
    if losses := " and ".join(f"{count} {what}" for what, count in (+lost).items()):
        if not allow_loss:
            raise InputError(f"{format} cannot hold {losses}. Write jsonl or brat, or pass --allow_loss to drop them.")
        logger.warning("%s cannot hold %s, which are left out.", format, losses)
    _report_changes(records, format)
    return records


def _check_type(label: str, format: str) -> None:
    fix = "Rename it with --rename_types, or write jsonl."
    if (pattern := WRITERS[format].type_pattern) and not re.fullmatch(pattern, label):
        raise InputError(f"{format} cannot hold the white space in the type {label!r}. {fix}")
    if format in TAG_SCHEMES and not Spelling({f"B-{label}": 1}, {}).reads_whole(f"B-{label}"):
        raise InputError(f"{format} cannot hold the type {label!r}, which would be read as several tags. {fix}")


def _without_overlaps(entities: list[Entity]) -> list[Entity]:
    """By the rule that decides what a CRF is taught."""
    located = {WordEntity(tuple(range(e["start"], e["end"])), e["entity_group"]): e for e in entities}
    held = set(TagScheme([]).partition(located)[0])
    return [entity for key, entity in located.items() if key in held]


def _report_changes(records: list[Record], format: str) -> None:
    writer = WRITERS[format]
    names = {name for record in records for name in own_fields(record)}
    if writer.fields is not None and (dropped := sorted(names - {*writer.fields})):
        logger.warning("%s has no place for the fields %s.", format, dropped)
    described = sum("attributes" in entity for record in records for entity in record["entities"] or ())
    if described and not writer.attributes:
        logger.warning("%s has no place for the attributes of %d entities.", format, described)
    if not writer.spacing:
        sentences = [tokens for tokens, _ in split_records(records)]
        delimiter = choose_delimiter(sentences)
        pairs = zip(sentences, records, strict=True)
        if changed := sum(delimiter.join(tokens) != record["text"] for tokens, record in pairs):
            logger.warning("%s holds only tokens, so %d texts will read back with other spacing.", format, changed)
