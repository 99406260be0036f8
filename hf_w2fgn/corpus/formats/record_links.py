"""A record's `relations`, whose ends are given by offsets, by their entities' ids, or by their places in the list."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...core.documents import is_span, is_whole, read_score
from ..counting import Mark
from ..links import Link
from ..reading import Reading

# Prodigy's `head` counts tokens, so its `head_span` comes first. doccano has `from_id`, and SpERT `head`.
_ENDS = (
    ("head_span", "child_span"),
    ("from_id", "to_id"),
    ("head", "tail"),
    ("subject", "object"),
    ("from", "to"),
    ("source", "target"),
    ("arg1", "arg2"),
)
_TYPE_NAMES = ("type", "label", "relation", "relation_type", "relation_text", "predicate")


def read_links(relations: Any, marks: Sequence[Mark], reading: Reading) -> list[Link]:
    has_ids = any("id" in mark.fields for mark in marks)
    named: dict[Any, dict[Any, int]] = {}  # by each name that a mark goes by, the position of each distinct mark
    for index, mark in enumerate(marks):
        span, mark_id = (mark.spans[0][0], mark.spans[-1][1]), mark.fields.get("id") if has_ids else index
        for name in (span, (*span, mark.label), str(mark_id)):
            named.setdefault(name, {})[tuple(mark.spans), mark.label] = index
    links = []
    for item in _items(relations):
        kind, *ends = _parts(item)
        found = [index for end in ends if len(matches := named.get(_name(end), {})) == 1 for index in matches.values()]
        if not (isinstance(kind, str) and kind.strip()):
            reading.ignore("relations that lack a named type, a subject or an object")
        elif len(found) < 2:
            reading.ignore("relations that do not name exactly one of the record's entities at each end")
        else:
            links.append(Link(kind, found[0], found[1], read_score(item, kind) if isinstance(item, dict) else None))
    return links


def count_relations(relations: Any) -> int:
    return sum(1 for _ in _items(relations)) if isinstance(relations, list | dict) else 0


def _items(relations: Any) -> Iterator[Any]:
    if isinstance(relations, dict):  # a list for each field, as older data sets have it
        columns = {name: column for name, column in relations.items() if isinstance(column, list)}
        yield from (dict(zip(columns, item, strict=True)) for item in zip(*columns.values(), strict=False))
        return
    for item in relations:  # DyGIE has a list for each sentence
        yield from item if isinstance(item, list) and all(isinstance(part, list) for part in item) else [item]


def _parts(item: Any) -> Sequence[Any]:
    """The type, the subject and the object, or None alone."""
    if isinstance(item, dict):
        kind = next((item[name] for name in _TYPE_NAMES if name in item), None)
        return next(((kind, item[a], item[b]) for a, b in _ENDS if a in item and b in item), [None])
    if isinstance(item, list) and len(item) >= 5 and all(map(is_whole, item[:4])):
        return item[4], item[:2], item[2:4]
    if isinstance(item, list) and len(item) == 3 and sum(isinstance(part, str) for part in item) == 1:
        return sorted(item, key=lambda part: not isinstance(part, str))
    return [None]


def _name(end: Any) -> Any:
    if isinstance(end, dict) and is_span(span := end.get("position") or (end.get("start"), end.get("end"))):
        label = end.get("label") or end.get("type")
        return (*span, label) if isinstance(label, str) else tuple(span)
    return tuple(end) if is_span(end) else None if end is None else str(end)
