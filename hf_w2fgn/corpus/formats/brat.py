"""brat's standoff format: a `.txt` file for each document, and beside it an `.ann` file of offsets."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from ...core.documents import Document
from ...core.entities import Entity
from ...core.errors import InputError
from ..counting import UTF16, Counting, Mark, Ruler, check_mark
from ..opening.foreign import describe_markup
from ..opening.listing import File, list_files, relative_name
from ..opening.source import Input, Source
from ..reading import Reading
from .brat_writing import CONFIGURATION, original_names

_OFFSETS = r"[0-9]{1,18}\s+[0-9]{1,18}"
_TEXT_BOUND = re.compile(rf"(T\S+)\s+(\S+)\s+({_OFFSETS}(?: *; *{_OFFSETS})*)(?:\s(.*))?", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"[AM][0-9]\S*\s+(\S+)\s+(\S+)(?:\s+(.+))?", re.IGNORECASE)
_EVENT = re.compile(r"(E[0-9]\S*)\s+\S+:(\S+).*", re.IGNORECASE)
_OTHER = re.compile(r"([REAMN])[0-9]\S*\s|([#*])", re.IGNORECASE)
_OTHER_NAMES = {"R": "relations", "*": "relations", "E": "events", "N": "normalisations", "#": "notes"}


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
    reading.ignore("files other than .txt, .ann and .conf", sum(p.suffix != ".conf" for p in files) - len(halves))
    pairs = {str(half)[:-4]: (half, companion(half, ".txt"), companion(half, ".ann")) for half in halves}
    find_text = _text_finder([text for _, text, marks in pairs.values() if text and not marks], root, reading)
    found = {
        stem: find_text(marks) for stem, (_, text, marks) in pairs.items() if marks and (not text or reading.text_dir)
    }
    taken = {_identity(text) for text in found.values() if text}
    names, documents = cache(_read_names), []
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
                own_names = names(parent) if isinstance(parent, Path) else _read_names(parent)
                marks = _read_marks(marks_source, own_names, triggers) if reading.gold else []
                text, entities = _place_marks(source, marks_source, marks)
            document = source.document(text, entities, {"id": str(relative_name(half, root))[:-4]})
            documents.append(replace(document, place=str(marks_path or half)))
    if triggers:
        types = " ".join(sorted(triggers))
        note = f"event triggers are read as entities, without their events; --exclude_types {types} leaves them out"
        reading.notes[note] += triggers.total()
    return documents


def _identity(file: File) -> str:
    return str(file.resolve() if isinstance(file, Path) else file)


def _text_finder(spare: Sequence[File], root: Path, reading: Reading) -> Callable[[File], File | None]:
    """Finds an `.ann` file's text by its name: in `text_dir`, or else among the texts that have no `.ann` file."""
    base = root
    if reading.text_dir is not None:
        base, listed = list_files(str(reading.text_dir), Reading())
        spare = [file for file in listed if file.suffix.lower() == ".txt"]
    by_stem: dict[str, list[File]] = {}
    for file in spare:
        by_stem.setdefault(file.stem, []).append(file)

    def find(marks: File) -> File | None:
        named = by_stem.get(marks.stem) or by_stem.get(marks.stem.removesuffix(".txt"), [])
        if len(named) > 1:
            named = [own for own in named if relative_name(own, base).parent == relative_name(marks, root).parent]
        return named[0] if len(named) == 1 else None

    return find


def _read_names(folder: Any) -> dict[str, str]:
    """As brat does, take the nearest configuration at or above a folder."""
    if isinstance(folder, Path):
        folders: list[Any] = [folder.resolve(), *folder.resolve().parents]
    else:
        folders = [folder]
        while folders[-1].at:
            folders.append(folders[-1].parent)
    for path in (own / CONFIGURATION for own in folders):
        with suppress(OSError):
            if path.exists():
                return original_names(path.read_bytes())
    return {}


def _place_marks(source: Source, marks_source: Source, lines: Sequence[tuple[int, Mark]]) -> tuple[str, list[Entity]]:
    """The text and its entities, by brat's own counting or else by the line endings and the counting that fit best."""
    marks, ruler, entities = [mark for _, mark in lines], Ruler(source.text, Counting()), []
    if not all(map(ruler.fits, marks)):
        how, ruler = max(_rulers(source), key=lambda own: sum(map(own[1].fits, marks)))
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


def _read_marks(source: Source, names: Mapping[str, str], triggers: Counter[str]) -> list[tuple[int, Mark]]:
    """Each entity with its line. The attributes of an event go to its trigger."""
    marks: list[tuple[int, Mark]] = []
    by_id: dict[str, Mark] = {}
    events, attributes, missing = {}, [], 0
    for number, line in enumerate(map(str.strip, source.lines()), 1):
        if match := _TEXT_BOUND.fullmatch(line):
            spans = [(int(start), int(end)) for start, end in map(str.split, match[3].split(";"))]
            by_id[match[1]] = Mark(names.get(match[2], match[2]), spans, match[4], {"attributes": {}})
            marks.append((number, by_id[match[1]]))
            missing = sum(end - start for start, end in spans) - len(match[4]) if match[4] else 0
        elif line and "\t" not in line and len(line) < missing + 1:  # the quoted text runs on after a line break
            first, mark = marks.pop()
            marks.append((first, mark._replace(quote=f"{mark.quote} {line}")))
            missing -= len(line) + 1
        elif match := _ATTRIBUTE.fullmatch(line):
            attributes.append(match.groups())
        elif (match := _OTHER.match(line)) and (kind := (match[1] or match[2]).upper()) in _OTHER_NAMES:
            source.reading.ignore(_OTHER_NAMES[kind])
            if event := _EVENT.fullmatch(line):
                events[event[1]] = event[2]
        elif line:
            raise InputError(
                f"{source.name} {markup}"
                if (markup := describe_markup(line))
                else f"{source.where(number)}: {line!r:.80} is no brat annotation. An entity's line is like "
                "'T1<tab>Symptom 0 5;16 20<tab>stiff neck'."
            )
    triggers.update(by_id[name].label for name in set(events.values()) if name in by_id)
    for name, target, value in attributes:
        if owner := by_id.get(events.get(target, target)):
            owner.fields["attributes"][names.get(name, name)] = True if value is None else names.get(value, value)
        else:
            source.reading.ignore("attributes that belong to no entity")
    return marks
