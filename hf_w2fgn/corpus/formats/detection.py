"""Recognising a file's format from its content."""

import logging
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from ...core.errors import InputError, are_strings
from ..opening.csv_records import csv_records, list_columns
from ..opening.excel_sheets import SUFFIXES
from ..opening.foreign import FORMATS_READ, describe_markup
from ..opening.json_records import is_json, is_json_lines, json_records
from ..opening.listing import has_suffix
from ..opening.records import Records, is_flat
from ..opening.source import Source
from ..reading import Reading
from .columns import looks_like_columns, may_be_columns
from .entity_rows import has_entity_rows
from .fragments import has_fragment_rows
from .inline import is_surely_inline, looks_like_inline
from .label_studio import is_region
from .marks import holds_marks, read_marks
from .pubtator import looks_like_pubtator
from .spans import ENTITY_FIELDS, TEXT_FIELDS, TOKEN_FIELDS
from .tags import is_tag
from .text_fields import choose_text_field
from .webanno import is_webanno

logger = logging.getLogger(__name__)

_TSV_START = re.compile(r'(?is).*\t|\s*([^\n]*[,;])?"?text"?\s*[,;\n]')  # a tab anywhere, or a header of another kind
_MARKUP_START = re.compile(r"(?i)\s*(<(\?xml|!DOCTYPE|html)\b|\{\\rtf)")
_MARKUP_SUFFIXES = (".xml", ".html", ".htm", ".xhtml", ".rtf")
_ANNOTATION_NAME = re.compile(
    r"label|entit|annot|span|offset|(?<![a-z])(tags?|ner?|bio|iob2?)(?![a-z])|^(start|end)$", re.IGNORECASE
)


def detect_text_format(source: Source) -> str:
    """Of a file that is not JSON."""
    if is_webanno(source):
        return "webanno"
    if not source.reading.gold:
        return _detect_among_prose(source)
    if looks_like_pubtator(source):
        return "pubtator"
    if _looks_like_csv(source):
        return "csv"
    return "inline" if looks_like_inline(source) else "columns"


def _detect_among_prose(source: Source) -> str:
    """Texts to tag are lines, unless the file is surely something else."""
    name, column = source.name, source.reading.text_column
    refuse_markup(source)
    if column is not None and not str(column).isdigit():
        return "csv"
    if looks_like_columns(source):
        format = "columns"
    elif column or has_suffix(name, ".csv") or (has_suffix(name, ".tsv") and _TSV_START.match(source.text)):
        return "csv"
    elif looks_like_pubtator(source):
        format = "pubtator"
    elif is_surely_inline(source):
        format = "inline"
    else:
        return "text"
    logger.info("Reading %s in the format %s. For one text on each line, pass --format text.", name, format)
    return format


def refuse_markup(source: Source) -> None:
    """Its tags and attributes would be tagged as words, and its offsets would fit no text."""
    if _MARKUP_START.match(source.text) or has_suffix(source.name, *_MARKUP_SUFFIXES):
        raise InputError(
            f"{source.name} is XML, HTML or RTF, which is not read. Extract its text first. To tag each line with its "
            "markup, pass --format text."
        )


def is_surely_corpus(source: Source) -> bool:
    """Of the first lines of a file in a folder, which is otherwise one text."""
    words = source.text.split()
    only_tags = "O" in words and len(words) > 2 and all(map(is_tag, words))
    checks = (is_webanno, looks_like_columns, looks_like_pubtator, is_surely_inline, _is_json_with_lists)
    return only_tags or any(check(source) for check in checks) or _looks_like_csv(source)


def _is_json_with_lists(source: Source) -> bool:
    return is_json(source) and bool(re.search(r'":\s*\[', source.text))


def may_be_corpus(source: Source) -> bool:
    return is_json(source) or describe_markup(source.text) is not None or may_be_columns(source)


def is_piped_json(source: Source) -> bool:
    """A line of text may start with a brace too, so the first line of JSON Lines must be a whole record."""
    if not is_json(source):
        return False
    if is_json_lines(source):
        first = Source(source.name, Reading(skip_invalid=True), source.text.lstrip().partition("\n")[0])
        if not json_records(first).head:
            return False
    logger.info("Reading standard input as JSON. For one text on each line, pass --format text.")
    return True


def _looks_like_csv(source: Source) -> bool:
    """Whether a header names a column that holds lists, or the columns of an entity and not of a tagged token."""
    records = csv_records(source.head())
    with suppress(InputError):
        records.head.extend(islice(records.rest, 100))
    has_tags = any(all(is_tag(row[name]) for _, row in records.head) for name in records.first())
    is_named_table = has_suffix(source.name, ".csv", ".tsv", *SUFFIXES)
    has_texts = is_named_table and is_unannotated(records) and not may_be_columns(source)
    is_other = has_texts or has_fragment_rows(records) or has_entity_rows(records)
    return bool(list_columns(records)) or (not has_tags and is_other)


def is_unannotated(records: Records) -> bool:
    """Whether the records are texts with plain fields, of which none could hold entities."""
    reading, rows = records.reading, [row for _, row in records.head]
    if reading.label_column or reading.tag_names or not all(isinstance(row, dict) and is_flat(row) for row in rows):
        return False
    names = {str(name) for row in rows for name in row}
    return (reading.text_column or "text") in names and not any(map(_ANNOTATION_NAME.search, names))


def check_one_text(records: Records) -> None:
    """Of a table with a row for each entity, where `text` may be the entity's own."""
    names = [name for name in records.first() if str(name).lower() in TEXT_FIELDS[1:]]
    if names[1:] and records.reading.text_column is None and has_entity_rows(records):
        names.sort(key=lambda name: TEXT_FIELDS.index(name.lower()))
        rows = [row for _, row in records.head[:100] if holds_marks([row])]
        with records.at(records.head[0][0]):
            choose_text_field(names, [(row, read_marks([row], "", {})) for row in rows])


def refuse_questions(records: Records) -> None:
    names = records.first().keys()
    is_mrc = {"context", "query"} <= names and names & {"start_position", "span_position"}
    if is_mrc and (records.reading.gold or records.reading.text_column is None):
        raise InputError(
            f"{records.name} is MRC-style JSON, with a question for each text and entity type, which is not read. "
            f"Use the corpus that it was made from. {FORMATS_READ}"
        )


def is_table(records: Records) -> bool:
    """Whether records in memory are as a CSV file's rows are, with no lists but those that are written as text."""
    if not records.head or not all(isinstance(row, dict) for _, row in records.head):
        return False
    if "entities" in records.first():
        return isinstance(records.first()["entities"], str)
    return all(is_flat(row) for _, row in records.head[:100])


def detect_record_format(records: Records) -> str:
    format, reading, first = _first_certain_format(records), records.reading, records.first()
    if reading.gold:
        counts_otherwise = reading.offset_unit or reading.offset_ends or reading.newline_length
        is_other = counts_otherwise or reading.text_column not in (None, "text")
        return "spans" if format == "jsonl" and is_other else format
    if isinstance(first.get(reading.text_column or "text"), str):  # it is tagged as it stands, whatever its lists
        return "jsonl" if format in ("tagged", "spans") else format
    return "tagged" if format == "jsonl" and isinstance(first.get("tokens"), list) else format


def _first_certain_format(records: Records) -> str:
    """A record with no entities may fit several formats."""
    hints = []
    for _, record in records.head:
        named = records.reading.label_columns(record if isinstance(record, dict) else ())
        format, certain = _record_format(record, named)
        if certain:
            return format
        hints.append(format)
    return next((hint for hint in hints if hint != "jsonl" or "spans" not in hints), "jsonl")


def unwrap(records: Records) -> Records:
    """Some tools put the records in a field of one object, beside such things as the list of types."""
    outer, texts = records.first(), {*TEXT_FIELDS, *TOKEN_FIELDS, records.reading.text_column}

    def is_record(item: Any) -> bool:
        if isinstance(item, list):
            return len(item) == 2 and isinstance(item[0], str) and isinstance(item[1], dict)
        return isinstance(item, dict) and bool(texts & item.keys())

    lists = [name for name, value in outer.items() if isinstance(value, list) and any(map(is_record, value[:20]))]
    if len(records.head) != 1 or len(lists) != 1 or any(name in texts and name not in lists for name in outer):
        return records
    return replace(records, unit=f'"{lists[0]}", record', head=list(enumerate(outer[lists[0]], 1)))


def _record_format(record: Any, named: list[str]) -> tuple[str, bool]:
    """A format that the record fits, and whether it fits no other. `named` are the fields of --label_column."""
    if not isinstance(record, dict):
        return "spacy", isinstance(record, list)
    if isinstance(record.get("data"), dict) and "text" not in record:
        return "label_studio", True
    if named and named != ["entities"]:
        record = {name: value for name, value in record.items() if name in named or name not in ENTITY_FIELDS}
    entities, words, ner = record.get("entities"), record.get("sentence"), record.get("ner")
    if isinstance(words, list) and isinstance(ner, list) and (not ner or _is_object_with(ner[0], "index")):
        return "w2ner", bool(ner)
    has_text = isinstance(record.get("text"), str)
    if isinstance(entities, list) and entities:
        if isinstance(entities[0], list):
            return "doccano" if "Comments" in record else "spacy" if has_text else "spans", True
        for format, key in (("jsonl", "entity_group"), ("cmeee", "start_idx"), ("doccano", "start_offset")):
            if _is_object_with(entities[0], key):
                return format if has_text or format != "jsonl" else "spans", True
        if isinstance(entities[0], dict):
            return "spans", True
    elif entities == [] and has_text:
        return "doccano" if "relations" in record else "jsonl", False
    lists = {name: value for name, value in record.items() if isinstance(value, list) and value}
    if any(is_region(value[0]) for value in lists.values()):
        return "label_studio", True
    if isinstance(record.get("label"), dict):
        return "cluener", True
    for labels in (record.get("label"), record.get("labels")):
        if isinstance(labels, list) and (not labels or isinstance(labels[0], list)):
            return "doccano", bool(labels)
    sequences = [value for value in lists.values() if not isinstance(value[0], list | dict)]
    if any(are_strings(tokens) and sum(len(other) == len(tokens) for other in sequences) > 1 for tokens in sequences):
        return "tagged", True
    if any(map(holds_marks, record.values())) or "sentences" in record:
        return "spans", entities is not None or "entities" not in record
    if isinstance(words, list):
        return "w2ner", False
    if "annotation_id" in record:
        return "label_studio", False
    is_other = any(isinstance(record.get(name), list | dict) for name in ENTITY_FIELDS) or "tokenized_text" in record
    return "spans" if is_other else "jsonl", False


def _is_object_with(item: Any, key: str) -> bool:
    return isinstance(item, dict) and key in item
