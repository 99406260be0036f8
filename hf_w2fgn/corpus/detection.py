"""Recognising a file's format from its content."""

from typing import Any

from .formats.columns import mostly_tags
from .formats.inline import MENTIONS
from .formats.label_studio import is_region
from .formats.tagged import is_strings
from .source import Source
from .tokens import TAG


def detect_format(source: Source) -> str:
    if source.is_json():
        # The first record that tells decides: one with no entities may fit several formats.
        hints = []
        for record in source.peek_records():
            format, certain = _record_format(record)
            if certain:
                return format
            hints.append(format)
        return hints[0] if hints else "jsonl"
    return "inline" if looks_like_inline(source) else "columns"


def looks_like_inline(source: Source) -> bool:
    lines = [line.strip() for line in source.lines()]
    return not mostly_tags(lines) and any(
        before and MENTIONS.fullmatch(line) and not after and not TAG.fullmatch(line.split()[-1])
        for before, line, after in zip(lines, lines[1:], [*lines[2:], ""], strict=False)
    )


def _record_format(record: Any) -> tuple[str, bool]:
    if not isinstance(record, dict):
        return "spacy", isinstance(record, list)
    if "ner" in record and isinstance(record.get("sentence"), list):
        return "w2ner", not (record["ner"] and is_strings(record["ner"]))
    if isinstance(record.get("data"), dict) and "text" not in record:
        return "label_studio", True
    entities = record.get("entities")
    if isinstance(entities, list) and entities:
        if not isinstance(entities[0], dict):
            return "spacy", True
        return "cmeee" if "start_idx" in entities[0] else "doccano" if "start_offset" in entities[0] else "jsonl", True
    if entities == []:
        return "doccano" if "relations" in record else "jsonl", False
    lists = [value for value in record.values() if isinstance(value, list) and value]
    if any(is_region(value[0]) for value in lists):
        return "label_studio", True
    if isinstance(record.get("label"), dict):
        return "cluener", True
    for labels in (record.get("label"), record.get("labels")):
        if isinstance(labels, list) and (not labels or isinstance(labels[0], list)):
            return "doccano", bool(labels)
    if any(is_strings(tokens) and sum(len(other) == len(tokens) for other in lists) > 1 for tokens in lists):
        return "tagged", True
    return "w2ner" if "ner" in record or isinstance(record.get("sentence"), list) else "jsonl", False
