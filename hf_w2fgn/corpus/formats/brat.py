"""brat's standoff format: a `.txt` file for each document, and beside it an `.ann` file of offsets."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations, product
from pathlib import Path
from typing import Any

from ...core.documents import Document
from ...core.entities import Entity
from ...core.errors import InputError
from ..counting import UTF16, Counting, Mark, Ruler, check_mark
from ..links import Link, link_entities
from ..opening.foreign import describe_markup
from ..opening.json_records import json_records
from ..opening.listing import File, list_files, relative_name, texts_by_stem
from ..opening.records import Record
from ..opening.source import Input, Source
from ..reading import Reading
from .brat_settings import BratSettings
from .brat_writing import FIELDS_SUFFIX, read_references
from .notes import read_notes, with_attributes

MOST_EQUIVALENTS = 50  # entities in one symmetric relation, each pair of which is read as two directed ones

_OFFSETS = r"[0-9]{1,18}\s+[0-9]{1,18}"
_TEXT_BOUND = re.compile(rf"(T\S+)\s+(\S+)\s+({_OFFSETS}(?: *; *{_OFFSETS})*)(?:\s(.*))?", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"[AM][0-9]\S*\s+(\S+)\s+(\S+)(?:\s+(.+))?", re.IGNORECASE)
_EVENT = re.compile(r"(E[0-9]\S*)\s+\S+:(\S+).*", re.IGNORECASE)
_RELATION = re.compile(r"R[0-9]\S*\s+(\S+)\s+([^\s:]+):(\S+)\s+([^\s:]+):(\S+)(?:\s.*)?", re.IGNORECASE)
# The BioNLP shared tasks put Annotation: and Referent: before the two parts.
_REFERENCE = re.compile(r"N[0-9]\S*\s+\S+\s+(?:Annotation:)?(\S+)\s+(?:Referent:)?(\S+)\s*(.*)", re.IGNORECASE)
_NOTE = re.compile(r"#[0-9]\S*\s+\S+\s+(\S+)\s+(.+)")
_SYMMETRIC = re.compile(rf"\*\s+(\S+)((?:\s+\S+){{2,{MOST_EQUIVALENTS}}})")
_OTHER = re.compile(r"([REAMN])[0-9]\S*\s|([#*])", re.IGNORECASE)
_OTHER_NAMES = {
    "*": f"symmetric relations of fewer than 2 or more than {MOST_EQUIVALENTS} entities",
    "E": "events",
    "#": "notes that belong to no entity",
}


def companion(path: File, suffix: str) -> File | None:
    folder: Any = path.parent
    others = (folder / (path.stem + case) for case in (suffix, suffix.upper()))
    return next((other for other in others if other.exists() and other.is_file()), None)


def is_brat(path: File) -> bool:
    return path.suffix.lower() == ".ann" or (path.suffix.lower() == ".txt" and companion(path, ".ann") is not None)


def read_brat(folder: Input, files: Sequence[File], root: Path) -> list[Document]:
    """Read the documents that `files` name by either half. An id is the path below `root`, less the suffix."""
    reading = folder.reading
    halves = [path for path in files if path.suffix.lower() in (".txt", ".ann")]
    others = sum(path.suffix not in (".conf", FIELDS_SUFFIX) for path in files) - len(halves)
    reading.ignore("files other than .txt, .ann and .conf", others)
    pairs = {str(half)[:-4]: (half, companion(half, ".txt"), companion(half, ".ann")) for half in halves}
    find_text = _text_finder([text for _, text, marks in pairs.values() if text and not marks], root, reading)
    found = {
        stem: find_text(marks) for stem, (_, text, marks) in pairs.items() if marks and (not text or reading.text_dir)
    }
    taken = {_identity(text) for text in found.values() if text}
    settings_of, documents, roles = cache(BratSettings), [], set[tuple[str, str, str]]()
    triggers: Counter[str] = Counter()
    for stem, (half, text_path, marks_path) in pairs.items():
        if marks_path is None and _identity(half) in taken:
            continue
        with reading.skippable():
            if (text_path := found.get(stem) or text_path) is None:
                markup = describe_markup(Source.from_path(half, reading).text)
                fix = f"Put {half.stem}.txt beside it, or name the folder of the texts with --text_dir."
                raise InputError(f"{half} {markup}" if markup else f"{half} has no text. {fix}")
            source = Source.from_text_file(text_path, reading)
            text, entities = source.text, None
            if marks_path is not None:
                parent, marks_source = marks_path.parent, Source.from_path(marks_path, reading)
                settings = settings_of(parent) if isinstance(parent, Path) else BratSettings(parent)
                marks, links = _read_marks(marks_source, settings, triggers, roles) if reading.gold else ([], [])
                text, placed = _place_marks(source, marks_source, marks)
                entities = link_entities(placed, links)
            fields = {"id": str(relative_name(half, root))[:-4]} | _read_fields([half, text_path])
            document = source.document(text, entities, fields)
            documents.append(replace(document, place=str(marks_path or half)))
    if triggers:
        types = " ".join(sorted(triggers))
        note = f"event triggers are read as entities, without their events; --exclude_types {types} leaves them out"
        reading.notes[note] += triggers.total()
    return documents


def _read_fields(halves: Sequence[File]) -> Record:
    if (path := next(filter(None, (companion(half, FIELDS_SUFFIX) for half in halves)), None)) is None:
        return {}
    records = json_records(Source.from_path(path, Reading())).objects()  # we wrote it, so in UTF-8
    return {name: value for _, record in records for name, value in record.items()}


def _identity(file: File) -> str:
    return str(file.resolve() if isinstance(file, Path) else file)


def _text_finder(spare: Sequence[File], root: Path, reading: Reading) -> Callable[[File], File | None]:
    """Finds an `.ann` file's text by its name: in `text_dir`, or else among the texts that have no `.ann` file."""
    base, files = (root, spare) if reading.text_dir is None else list_files(str(reading.text_dir), Reading())
    by_stem = texts_by_stem(files)

    def find(marks: File) -> File | None:
        named = by_stem.get(marks.stem) or by_stem.get(marks.stem.removesuffix(".txt"), [])
        if len(named) > 1:
            named = [file for file in named if relative_name(file, base).parent == relative_name(marks, root).parent]
        return named[0] if len(named) == 1 else None

    return find


def _place_marks(source: Source, marks_source: Source, lines: Sequence[tuple[int, Mark]]) -> tuple[str, list[Entity]]:
    """The text and its entities, by brat's own counting or else by the line endings and the counting that fit best."""
    marks, ruler, entities = [mark for _, mark in lines], Ruler(source.text, Counting()), []
    if not all(map(ruler.fits, marks)):
        how, ruler = max(_rulers(source), key=lambda option: sum(map(option[1].fits, marks)))
        source.reading.notes[f"documents have offsets that fit only {how}, and are read so"] += bool(how)
    for number, mark in lines:
        with marks_source.at(number):
            entities.append(check_mark(ruler.text, ruler.place(mark), source.reading))
    return ruler.text, entities


def _rulers(source: Source) -> Iterator[tuple[str, Ruler]]:
    """The ways in which offsets may have been counted, brat's own first, each with a remark."""
    unix = source.text.replace("\r\n", "\n")
    texts = {"": source.text, "with LF line endings": unix, "with CRLF line endings": unix.replace("\n", "\r\n")}
    for endings, counting in product(texts, [Counting(), *[Counting(bom=True)] * source.has_bom, UTF16]):
        yield f"{endings} {counting.describe(Counting())}".strip(), Ruler(texts[endings], counting)


def _read_marks(
    source: Source, settings: BratSettings, triggers: Counter[str], roles: set[tuple[str, str, str]]
) -> tuple[list[tuple[int, Mark]], list[Link]]:
    """Each entity with its line, and the relations. What is said of an event goes to its trigger."""
    marks: list[tuple[int, Mark]] = []
    places: dict[str, int] = {}
    said: dict[re.Pattern[str], list[Any]] = {_ATTRIBUTE: [], _REFERENCE: [], _NOTE: []}
    relations: list[tuple[str, ...]] = []  # the type, the subject and the object
    events, missing, reading, names = {}, 0, source.reading, settings.names
    for number, line in enumerate(map(str.strip, source.lines()), 1):
        if match := _TEXT_BOUND.fullmatch(line):
            spans = [(int(start), int(end)) for start, end in map(str.split, match[3].split(";"))]
            places[match[1]] = len(marks)
            marks.append((number, Mark(names.get(match[2], match[2]), spans, match[4])))
            missing = sum(end - start for start, end in spans) - len(match[4]) if match[4] else 0
        elif line and "\t" not in line and len(line) < missing + 1:  # the quoted text runs on after a line break
            first, mark = marks.pop()
            marks.append((first, mark._replace(quote=f"{mark.quote} {line}")))
            missing -= len(line) + 1
        elif match := next(filter(None, (pattern.fullmatch(line) for pattern in said)), None):
            said[match.re].append(match.groups())
        elif match := _RELATION.fullmatch(line):
            with source.at(number):
                is_reversed = settings.is_reversed(match[1], match[2], match[4], roles)
            relations.append(match.group(1, 5, 3) if is_reversed else match.group(1, 3, 5))
        elif match := _SYMMETRIC.fullmatch(line):
            relations += [(match[1], *ends) for ends in permutations(match[2].split(), 2)]
        elif match := _OTHER.match(line):
            reading.ignore(_OTHER_NAMES.get((match[1] or match[2]).upper(), "lines that lack a part"))
            if event := _EVENT.fullmatch(line):
                events[event[1]] = event[2]
        elif line:
            raise InputError(
                f"{source.name} {markup}"
                if (markup := describe_markup(line))
                else f"{source.where(number)}: {line!r:.80} is no brat annotation. An entity's line is like "
                "'T1<tab>Symptom 0 5;16 20<tab>stiff neck'."
            )
    triggers.update(marks[places[name]][1].label for name in set(events.values()) if name in places)
    places |= {event: places[trigger] for event, trigger in events.items() if trigger in places}

    def by_entity(what: str, items: Iterable[tuple[str, Any]]) -> dict[int, list[Any]]:
        found = defaultdict(list)
        for target, item in items:
            found[places.get(target, -1)].append(item)
        reading.ignore(f"{what} that belong to no entity", len(found[-1]))
        return found

    attributes = by_entity("attributes", ((target, (name, value)) for name, target, value in said[_ATTRIBUTE]))
    references = by_entity("codes", ((target, (code, name)) for target, code, name in said[_REFERENCE]))
    notes = by_entity("notes", said[_NOTE])
    for place, (number, mark) in enumerate(marks):
        flags = {names.get(name, name): value is None or names.get(value, value) for name, value in attributes[place]}
        code = read_references(references[place]) if references[place] else {}
        marks[place] = number, mark._replace(fields=with_attributes(read_notes(notes[place]), flags) | code)
    links = [
        Link(names.get(kind, kind), places[subject], places[other])
        for kind, subject, other in relations
        if subject in places and other in places
    ]
    reading.ignore("relations that join no two entities", len(relations) - len(links))
    return marks, links
