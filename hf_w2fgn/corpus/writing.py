"""Writing a corpus, and refusing what a format cannot hold."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from ..core.entities import Entity, Record, WordEntity, read_entities
from ..core.errors import InputError, check_text
from ..core.scheme_tags import TagScheme
from ..files import write_file, write_folder
from ..view.page import page_lines
from ..view.tables import csv_lines, table_lines
from .formats.brat import brat_files
from .formats.columns import TAG_SCHEMES, column_lines
from .formats.doccano import doccano_lines
from .formats.jsonl import check_words, jsonl_lines, own_fields
from .formats.label_studio import label_studio_lines
from .formats.w2ner_json import w2ner_lines
from .source import read_text
from .tokens import choose_delimiter, split_records

logger = logging.getLogger(__name__)


class Writer(NamedTuple):
    """What a format can hold. One that lacks anything gets its records as a list, after they are all checked."""

    render: Callable[..., Iterator[Any]]
    gaps: bool = True
    overlaps: bool = True
    spacing: bool = True  # the text exactly, and not only its tokens
    fields: tuple[str, ...] | None = None  # the user's own, if not all
    type_pattern: str | None = None


WRITERS = {
    "jsonl": Writer(jsonl_lines),
    **{
        name: Writer(partial(column_lines, scheme=name), False, False, False, (), r"\S+( \S+)*") for name in TAG_SCHEMES
    },
    "w2ner": Writer(w2ner_lines, spacing=False),
    "brat": Writer(brat_files, fields=("id",), type_pattern=r"\S+"),
    "doccano": Writer(doccano_lines, gaps=False),
    "label_studio": Writer(label_studio_lines, gaps=False),
    "csv": Writer(csv_lines),
    "html": Writer(page_lines),
    "table": Writer(table_lines),
}


def write_corpus(
    documents: Iterable[Mapping[str, Any]],
    path: str | os.PathLike[str],
    format: str = "jsonl",
    *,
    allow_loss: bool = False,
    grid: bool = False,
) -> None:
    """Write documents, each with `text` and `entities`. The file, or brat's folder, appears whole or not at all.

    With `allow_loss`, what the format cannot hold is left out and counted, and otherwise it is refused. `grid` adds
    word-pair grids to HTML.
    """
    parts = render_corpus(documents, format, allow_loss=allow_loss, grid=grid)
    if format == "brat":
        write_folder(path, parts)
    else:
        write_file(path, parts, "utf-8-sig" if format == "csv" else "utf-8")  # Excel needs the mark to read Chinese


def render_corpus(
    documents: Iterable[Mapping[str, Any]], format: str, *, allow_loss: bool = False, grid: bool = False
) -> Iterator[Any]:
    if format not in WRITERS:
        raise InputError(f"The format to write must be one of {', '.join(WRITERS)}, not {format!r}.")
    writer = WRITERS[format]
    records: Iterable[Record] = map(_check_record, documents)
    if writer != Writer(writer.render):
        records = _fit(list(records), format, allow_loss)
    return writer.render(records, **({"grid": grid} if format == "html" else {}))


def _check_record(document: Mapping[str, Any]) -> Record:
    record = {name: value for name, value in document.items() if name != "words" or value is not None}
    text = check_text(read_text(record, "text"))
    if "words" in record:
        check_words(text, record["words"])
    return record | {"entities": read_entities(text, record.get("entities") or ())}


def _fit(records: list[Record], format: str, allow_loss: bool) -> list[Record]:
    writer = WRITERS[format]
    lost: Counter[str] = Counter()
    for record in records:
        whole = [entity for entity in record["entities"] if writer.gaps or len(entity["spans"]) == 1]
        held = whole if writer.overlaps else _without_overlaps(whole)
        lost.update({"entities with a gap": len(record["entities"]) - len(whole)})
        lost.update({"entities that overlap a longer or earlier one": len(whole) - len(held)})
        record["entities"] = held
    if format in TAG_SCHEMES:
        lost["blank texts"] = sum(not record["text"].strip() for record in records)
        records = [record for record in records if record["text"].strip()]
    for label in {entity["entity_group"] for record in records for entity in record["entities"]}:
        if writer.type_pattern and not re.fullmatch(writer.type_pattern, label):
            raise InputError(f"{format} cannot hold the white space in the type {label!r}. Rename it, or write jsonl.")
    if losses := " and ".join(f"{count} {what}" for what, count in (+lost).items()):
        if not allow_loss:
            raise InputError(f"{format} cannot hold {losses}. Write jsonl or brat, or pass --allow_loss to drop them.")
        logger.warning("%s cannot hold %s, which are left out.", format, losses)
    _report_changes(records, format)
    return records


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
    if not writer.spacing:
        sentences = [tokens for tokens, _ in split_records(records)]
        delimiter = choose_delimiter(sentences)
        pairs = zip(sentences, records, strict=True)
        if changed := sum(delimiter.join(tokens) != record["text"] for tokens, record in pairs):
            logger.warning("%s holds only tokens, so %d texts will read back with other spacing.", format, changed)
