"""JSON into records: as JSON Lines, in an array, or one after another."""

import json
import re
from collections.abc import Iterator
from itertools import chain, count
from typing import Any

from ...core.errors import InputError
from .limits import held
from .listing import has_suffix
from .records import TOO_DEEP, Records
from .source import Place, Source

_JSON_START = re.compile(r"""\s*(\[\s*(\{|\[\s*"|\]\s*$|"([^"\\]|\\.)*+",\s*\{)|\{\s*")""")
_ARRAY_START = re.compile(r'\s*\[\s*+(?!")')  # and not a line of spaCy's [text, {...}]
_OPEN_LINE = re.compile(r"\s*+[^\n]*?[{\[,:][ \t\r]*+\n")  # a value that goes on past its first line
_VALUE_START = re.compile(r"[^\s,\ufeff]")  # joining files leaves byte-order marks between records
_DECODER = json.JSONDecoder()


def is_json(source: Source) -> bool:
    """By the name too, so that an error on the first line is reported as an error in JSON."""
    return has_suffix(source.name, ".json", ".jsonl") or _JSON_START.match(source.text) is not None


def is_json_lines(source: Source) -> bool:
    """And not an array, or objects that each take many lines."""
    return not (_ARRAY_START.match(source.text) or _OPEN_LINE.match(source.text))


def json_records(source: Source, streamed: bool = False) -> Records:
    """JSON Lines that are `streamed`, as texts to tag always are, are parsed a block at a time."""
    if not is_json_lines(source):
        fix = "Correct it or, if the file is cut short, copy it again."
        return Records(source.name, source.reading, _values(source.name, source.whole().text, 1, fix, True))
    numbers = count(1)

    def parse(block: str) -> Iterator[tuple[Place, Any]]:
        for line, number in zip(block.removesuffix("\n").split("\n"), numbers, strict=False):
            try:
                yield from _values(source.name, line.rstrip(), number, "JSON Lines has one whole object on each line.")
            except InputError as error:
                source.reading.refuse(error)

    if source.reading.gold and not streamed:  # records take many times the room of their text, so that is read first
        blocks = list(held(source.name, source.blocks()))
        return Records(source.name, source.reading, list(chain.from_iterable(map(parse, blocks))))
    return Records(source.name, source.reading, list(parse(source.text)), chain.from_iterable(map(parse, source.rest)))


def _values(name: str, text: str, first_line: int, fix: str, open_arrays: bool = False) -> list[tuple[Place, Any]]:
    values: list[tuple[Place, Any]] = []
    line, counted, end = first_line, 0, 0

    def line_of(start: int) -> int:
        nonlocal line, counted
        line, counted = line + text.count("\n", counted, start), start
        return line

    while start := _VALUE_START.search(text, end):
        where = f"{name}, line {line_of(start.start())}"
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            place = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise InputError(f"{name}, {place}: invalid JSON ({error.msg}). {fix}") from None
        except RecursionError:
            raise InputError(f"{where}: {TOO_DEEP}") from None
        except ValueError:
            problem = "the JSON that starts here has a number with thousands of digits"
            raise InputError(f"{where}: {problem}. Put it in quotes, or remove it.") from None
        if not (open_arrays and _ARRAY_START.match(text, start.start())):
            values.append((line, value))
            continue
        past = start.end()  # the array is valid, so its items can be read one by one, to learn the line of each
        for number in count(1):
            if (item := _VALUE_START.search(text, past)) is None or item[0] == "]":
                break
            value, past = _DECODER.raw_decode(text, item.start())
            values.append((f"{line_of(item.start())} (record {number})", value))
    return values
