"""One entity of a record, under the names and in the shapes that annotation tools and scripts give it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...core.documents import is_span, is_whole
from ...core.errors import InputError, are_strings
from ..counting import Mark
from ..opening.foreign import WRITE_OURS
from ..opening.records import Record, set_aside

# Names are compared in lower case and without underscores. The first that an entity has is used.
_TYPE_NAMES = ("entitygroup", "label", "labels", "type", "entitytype", "labeltype", "tag", "category", "class", "obj")
_QUOTE_NAMES = ("text", "word", "mention", "entitytext", "mentiontext", "quote", "surface", "entity", "span")
_SPAN_NAMES = ("spans", "span", "offsets", "offset", "position", "positions", "pos", "location", "locations", "points")
_STARTS = re.compile(r"(char)?(start|begin)(offset|idx|index|pos|position|char)?")
_ID = re.compile(r"T[0-9]+")


def holds_marks(value: Any) -> bool:
    """Whether a field of any name can be taken for a list of entities."""
    try:
        return bool(read_marks(value[:1] if isinstance(value, list) else value, "", {}))
    except InputError:
        return False


def read_marks(value: Any, text: str, names: Mapping[str, str], by_type: bool = True) -> list[Mark]:
    """Read a list of entities, or a mapping of them `by_type` or else by group. `names` are those of numbered types."""
    if isinstance(value, list):
        return [mark for item in value for mark in _read_item(item, text, names)]
    if not isinstance(value, dict):
        raise InputError(f'the entities must be a list, such as [[0, 4, "LOC"]], not {value!r:.60}.')
    lengths = {len(column) if isinstance(column, list) else -1 for column in value.values()}
    if any(_STARTS.fullmatch(_plain_name(key)) for key in value) and len(lengths) == 1 and lengths != {-1}:
        items = [dict(zip(value, item, strict=True)) for item in zip(*value.values(), strict=True)]
        return read_marks(items, text, names)  # a list for each field, as older data sets have it
    marks = []
    for group, content in value.items():
        if isinstance(content, list):
            marks += read_marks(
                [[*item, group] if by_type and is_span(item) else item for item in content], text, names
            )
            continue
        if not isinstance(content, dict) or not all(_is_spans(places) for places in content.values()):
            raise InputError('"label" must be like {"name": {"叶老桂": [[9, 11]]}}, as in CLUENER.')
        marks += [Mark(group, [_whole(span)], quote) for quote, places in content.items() for span in places]
    return marks


def _read_item(item: Any, text: str, names: Mapping[str, str]) -> list[Mark]:
    found = _from_object(item) if isinstance(item, dict) else _from_list(item, text) if isinstance(item, list) else []
    if not found:
        raise InputError(
            f"a label must be [start, end, type], or an object with a start, an end and a type, not {item!r:.120}. "
            f"{WRITE_OURS}"
        )
    return [mark._replace(label=_name(mark.label, names)) for mark in found]


def _name(label: Any, names: Mapping[str, str]) -> str:
    if is_whole(label) and str(label) not in names:
        raise InputError(
            f"an entity's type is the label id {label!s:.20}, a number with no name, as in older doccano exports of "
            f'"annotations". Name each id, as in --tag_names {label!s:.20}=PER, or export the labels as text.'
        )
    if not is_whole(label) and not (isinstance(label, str) and label.strip()):
        raise InputError(f"an entity's type must be a string, not {label!r:.60}.")
    return names.get(str(label), label)


def _from_list(item: list[Any], text: str) -> list[Mark]:
    """Two offsets and a type in any order, with or without an id such as T1 and the entity's text."""
    numbers, strings = [part for part in item if is_whole(part)], [part for part in item if isinstance(part, str)]
    if len(numbers) + len(strings) < len(item):
        return []
    if len(numbers) == 3 and not strings:
        return [Mark(numbers[2], [_whole(numbers[:2])])]
    opens_with_id = len(strings) > 1 and item[0] == strings[0] and _ID.fullmatch(strings[0])
    if opens_with_id and (strings[2:] or strings[0] not in text):
        strings = strings[1:]
    if len(numbers) != 2 or len(strings) not in (1, 2):
        return []
    start, end = _whole(numbers)
    if len(strings) == 2 and _likeness(strings[0], text, start, end) > _likeness(strings[1], text, start, end):
        strings.reverse()
    return [Mark(strings[0], [(start, end)], strings[1] if strings[1:] else None)]


def _likeness(string: str, text: str, start: int, end: int) -> tuple[bool, bool]:
    return string in text[max(start - 1, 0) : end + 1], string in text


def _from_object(item: Record) -> list[Mark]:
    rest = {key: value for key, value in item.items() if value is not None}
    keys = {_plain_name(key): key for key in rest}

    def take(names: Sequence[str], test: Any) -> Any:
        key = next((keys[name] for name in names if name in keys and test(rest.get(keys[name]))), None)
        return None if key is None else rest.pop(key)

    label = take([*_TYPE_NAMES, "entity"], lambda value: value is not None and not isinstance(value, dict))
    quote = take(_QUOTE_NAMES, lambda value: isinstance(value, str) or (value and are_strings(value)))
    quote = " ".join(quote) if isinstance(quote, list) else quote
    span = _take_span(rest)
    nested = take(_SPAN_NAMES, lambda value: is_span(value) or _is_spans(value))
    places = [([_whole(nested)] if is_span(nested) else list(map(_whole, nested)), quote)] if nested else []
    places = places or ([([span], quote)] if span else [])
    if not places:  # each in an object of its own, as Dataturks' points
        inner = take(_SPAN_NAMES, lambda value: isinstance(value, dict | list)) or []
        for fragment in inner if isinstance(inner, list) else [inner]:
            if not isinstance(fragment, dict) or (span := _take_span(dict(fragment))) is None:
                return []
            places.append(([span], fragment.get("text", quote)))
        if "points" not in keys and len(places) > 1:
            places = [([spans[0] for spans, _ in places], quote)]
    labels = label if isinstance(label, list) else [] if label is None else [label]
    if not isinstance(rest.get("score", 0), int | float):
        rest["source_score"] = rest.pop("score")
    rest = set_aside(rest, ("word", "start", "end", "spans"))
    return [Mark(name, spans, quote, rest) for name in labels for spans, quote in places]


def _take_span(fields: Record) -> tuple[int, int] | None:
    keys = {_plain_name(key): key for key in fields}
    pairs = [
        (name, re.sub("start|begin", end, name)) for name in keys if _STARTS.fullmatch(name) for end in ("end", "stop")
    ]
    pairs.sort(key=lambda pair: "char" not in pair[0])
    for first, second in [*pairs, ("from", "to"), ("offset", "length"), ("start", "length")]:
        values: list[Any] = [fields.get(keys.get(first, "")), fields.get(keys.get(second, ""))]
        if is_span(values := [float(value) if _is_digits(value) else value for value in values]):
            del fields[keys[first]], fields[keys[second]]
            start, end = _whole(values)
            return start, end + start * (second == "length")
    return None


def _plain_name(key: Any) -> str:
    return str(key).lower().replace("_", "").replace(" ", "")


def _is_digits(value: Any) -> bool:
    """A spreadsheet's cell, which pandas may have written as 3.0."""
    return isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,15}(\.0+)?\s*", value) is not None


def _is_spans(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_span, value))


def _whole(span: Sequence[Any]) -> tuple[int, int]:
    return int(span[0]), int(span[1])
