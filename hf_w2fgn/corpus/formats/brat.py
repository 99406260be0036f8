"""brat's standoff format: a `.txt` file for each document, and beside it an `.ann` file of offsets."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...core.entities import Entity, Record
from ...core.errors import InputError
from ..offsets import Utf16, span_entity
from ..reading import Reading
from ..source import Source

logger = logging.getLogger(__name__)

_TEXT_BOUND = re.compile(r"T\S+\s+(\S+)\s+([0-9]+\s+[0-9]+(?: *; *[0-9]+\s+[0-9]+)*)(?:\s(.*))?", re.IGNORECASE)
_OTHER = re.compile(r"([REAMN])[0-9]\S*\s|([#*])", re.IGNORECASE)
_OTHER_NAMES = {
    "R": "relations",
    "*": "relations",
    "E": "events",
    "A": "attributes, such as negation,",
    "M": "attributes, such as negation,",
    "N": "normalisations",
    "#": "notes",
}
_ONE_LINE = re.compile(r"\S+(?: +\S+)*")  # a fragment may hold no line break and no tab
_SAFE_NAME = re.compile(r"\w[\w .,()+=-]{0,99}(/\w[\w .,()+=-]{0,99}){0,9}")


class Mark(NamedTuple):
    line: int
    label: str
    spans: list[list[int]]
    quote: str | None


def companion(path: Path, suffix: str) -> Path | None:
    return next((other for case in (suffix, suffix.upper()) if (other := path.with_suffix(case)).is_file()), None)


def is_brat(path: Path) -> bool:
    return path.suffix.lower() == ".ann" or (path.suffix.lower() == ".txt" and companion(path, ".ann") is not None)


def read_brat(files: Sequence[Path], root: Path, reading: Reading) -> list[Record]:
    """Read the documents that `files` name by either half. An id is the path below `root`, less the suffix."""
    halves = [path for path in files if path.suffix.lower() in (".txt", ".ann")]
    reading.ignore("files other than .txt, .ann and .conf", sum(p.suffix != ".conf" for p in {*files} - {*halves}))
    records = []
    for stem, half in {path.with_suffix(""): path for path in halves}.items():
        with reading.skippable():
            text_path, marks_path = companion(half, ".txt"), companion(half, ".ann")
            if text_path is None:
                raise InputError(f"{half} has no text. Put {stem.name}.txt beside it.")
            source = Source.from_path(text_path, reading)
            record = {"id": stem.relative_to(root).as_posix(), "text": source.text, "entities": None}
            records.append(record if marks_path is None else record | _annotate(source, marks_path))
    return records


def _annotate(source: Source, path: Path) -> Record:
    marks_source = Source.from_path(path, source.reading)
    marks = list(_read_marks(marks_source))
    if not marks:
        return {"entities": source.reading.empty_or_unannotated("brat")}
    failures = []
    for note, text, convert in _countings(source):
        entities: list[Entity] = []
        try:
            for mark in marks:
                with marks_source.at(mark.line):
                    spans = [[convert(offset) for offset in span] for span in mark.spans]
                    entities.append(span_entity(text, mark.label, spans, mark.quote))
        except InputError as error:
            failures.append((len(entities), error))
            continue
        if note:
            source.reading.notes[f"documents have offsets that fit only {note}, and are read so"] += 1
        return {"text": text, "entities": entities}
    raise max(failures, key=lambda failure: failure[0])[1]


def _countings(source: Source) -> Iterator[tuple[str, str, Callable[[int], int]]]:
    """The ways in which offsets may have been counted, brat's own first: a remark, the text and a conversion."""
    unix = source.text.replace("\r\n", "\n")
    endings = {unix: "with LF line endings", unix.replace("\n", "\r\n"): "with CRLF line endings"}
    for text, note in (
        {source.text: ""} | {text: note for text, note in endings.items() if text != source.text}
    ).items():
        yield note, text, int
        if source.has_bom:
            yield f"{note} if the byte-order mark counts".strip(), text, lambda offset: max(offset - 1, 0)
        if (units := Utf16(text)).points:
            yield f"{note} as UTF-16 units".strip(), text, units.to_points


def _read_marks(source: Source) -> Iterator[Mark]:
    for number, line in enumerate(map(str.strip, source.lines()), 1):
        if match := _TEXT_BOUND.fullmatch(line):
            yield Mark(number, match[1], [list(map(int, span.split())) for span in match[2].split(";")], match[3])
        elif match := _OTHER.match(line):
            source.reading.ignore(_OTHER_NAMES[(match[1] or match[2]).upper()])
        elif line:
            raise InputError(
                f"{source.name}, line {number}: {line!r:.80} is no brat annotation. An entity's line is like "
                "'T1<tab>Symptom 0 5;16 20<tab>stiff neck'."
            )


def brat_files(records: Sequence[Record]) -> Iterator[tuple[str, str]]:
    """Yield the name and the content of each file of a brat folder."""
    names = [str(record.get("id", "")).removesuffix(".txt") for record in records]
    if not all(map(_SAFE_NAME.fullmatch, names)) or len({name.casefold() for name in names}) < len(names):
        if any("id" in record for record in records):
            logger.warning("The ids cannot all serve as distinct file names, so the files are numbered in order.")
        names = [f"{number:0{len(str(len(records)))}}" for number in range(1, len(records) + 1)]
    for name, record in zip(names, records, strict=True):
        text, lines = record["text"], []
        for number, entity in enumerate(record["entities"], 1):
            parts = [part for span in entity["spans"] for part in _ONE_LINE.finditer(text, *span)]
            offsets = ";".join(f"{part.start()} {part.end()}" for part in parts)
            lines.append(f"T{number}\t{entity['entity_group']} {offsets}\t{' '.join(part[0] for part in parts)}\n")
        yield f"{name}.txt", text
        yield f"{name}.ann", "".join(lines)
    types = sorted({entity["entity_group"] for record in records for entity in record["entities"]})
    sections = ["[entities]", *types, "[relations]", "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"]
    yield "annotation.conf", "\n".join([*sections, "[events]", "[attributes]", ""])
