"""Recognising a file's format from its content."""

from typing import Any

from .formats.csv_reading import looks_like_csv
from .formats.inline import looks_like_inline
from .formats.label_studio import is_region
from .formats.marks import holds_marks
from .formats.pubtator import looks_like_pubtator
from .formats.spans import ENTITY_FIELDS, TEXT_FIELDS, TOKEN_FIELDS
from .formats.tagged import is_strings
from .source import Source


def detect_text_format(source: Source) -> str:
    """Of a corpus that is not JSON."""
    if looks_like_pubtator(source):
        return "pubtator"
    if looks_like_csv(source):
        return "csv"
    return "inline" if looks_like_inline(source) else "columns"


def detect_record_format(source: Source) -> str:
    """The first record that tells decides: one with no entities may fit several formats."""
    hints, reading = [], source.reading
    for record in source.peek_records():
        format, certain = _record_format(record, reading.label_columns(record if isinstance(record, dict) else ()))
        if certain:
            break
        hints.append(format)
    else:
        format = (
            next((hint for hint in hints if hint != "jsonl"), "jsonl") if "spans" in hints else [*hints, "jsonl"][0]
        )
    counts_otherwise = reading.offset_unit or reading.offset_ends or reading.newline_length
    if format == "jsonl" and reading.gold and (counts_otherwise or reading.text_column not in (None, "text")):
        return "spans"
    return format


def unwrap(source: Source) -> Source:
    """Some tools put the records in a field of one object, beside such things as the list of types."""
    if source.rows is None or len(source.rows) != 1 or not isinstance(outer := source.rows[0][1], dict):
        return source
    texts = {*TEXT_FIELDS, *TOKEN_FIELDS, source.reading.text_column}

    def is_record(item: Any) -> bool:
        if isinstance(item, list):
            return len(item) == 2 and isinstance(item[0], str) and isinstance(item[1], dict)
        return isinstance(item, dict) and bool(texts & item.keys())

    lists = [name for name, value in outer.items() if isinstance(value, list) and any(map(is_record, value[:20]))]
    if len(lists) != 1 or any(name in texts and name not in lists for name in outer):
        return source
    return source._replace(unit=f'"{lists[0]}", record', rows=list(enumerate(outer[lists[0]], 1)))


def _record_format(record: Any, named: list[str]) -> tuple[str, bool]:
    """A format that the record fits, and whether it fits no other. `named` are the fields of --label_column."""
    if not isinstance(record, dict):
        return "spacy", isinstance(record, list)
    if isinstance(record.get("data"), dict) and "text" not in record:
        return "label_studio", True
    if named and named != ["entities"]:
        record = {name: own for name, own in record.items() if name in named or name not in ENTITY_FIELDS}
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
    if any(is_strings(tokens) and sum(len(other) == len(tokens) for other in sequences) > 1 for tokens in sequences):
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
