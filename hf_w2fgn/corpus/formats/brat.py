"""brat's standoff format: a `.txt` file for each document, and beside it an `.ann` file of offsets."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ..listing import File, list_files, relative_name
from ..offsets import Mark, Ruler, span_entity
from ..reading import NoLabels, Reading
from ..records import Entity, Record
from ..source import Located, Source
from .brat_writing import CONFIGURATION, original_names
from .foreign import describe_markup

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


def read_brat(files: Sequence[File], root: Path, reading: Reading) -> list[Record]:
    """Read the documents that `files` name by either half. An id is the path below `root`, less the suffix."""
    halves = [path for path in files if path.suffix.lower() in (".txt", ".ann")]
    reading.ignore("files other than .txt, .ann and .conf", sum(p.suffix != ".conf" for p in files) - len(halves))
    pairs = {str(half)[:-4]: (half, companion(half, ".txt"), companion(half, ".ann")) for half in halves}
    find_text = _text_finder([text for _, text, marks in pairs.values() if text and not marks], root, reading)
    found = {
        stem: find_text(marks) for stem, (_, text, marks) in pairs.items() if marks and (not text or reading.text_dir)
    }
    taken = {_identity(text) for text in found.values() if text}
    names = cache(lambda folder: _read_names(folder, reading))
    records: list[Record] = []
    triggers: Counter[str] = Counter()
    for stem, (half, text_path, marks_path) in pairs.items():
        if marks_path is None and _identity(half) in taken:
            continue
        with reading.skippable():
            if (text_path := found.get(stem) or text_path) is None:
                markup = describe_markup(Source.from_path(half, reading).text)
                fix = f"Put {half.stem}.txt beside it, or name the folder of the texts with --text_dir."
                raise InputError(f"{half} {markup}" if markup else f"{half} has no text. {fix}")
            source = Source.from_path(text_path, reading)
            record = Located(id=str(relative_name(half, root))[:-4], text=source.text, entities=None)
            record.place = str(marks_path or half)
            if marks_path is not None:
                folder = marks_path.parent
                own_names = names(folder) if isinstance(folder, Path) else _read_names(folder, reading)
                record.update(_annotate(source, Source.from_path(marks_path, reading), own_names, triggers))
            records.append(record)
    if triggers:
        types = " ".join(sorted(triggers))
        note = f"event triggers are read as entities, without their events; --exclude_types {types} leaves them out"
        reading.notes[note] += triggers.total()
    return records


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


def _read_names(folder: Any, reading: Reading) -> dict[str, str]:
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


def _annotate(source: Source, marks_source: Source, names: Mapping[str, str], triggers: Counter[str]) -> Record:
    reading = source.reading
    marks = _read_marks(marks_source, names, triggers) if reading.gold else []
    if not marks:
        return {"entities": NoLabels("brat")}

    def read(text: str, convert: Callable[[int], int], reading: Reading | None) -> Iterator[Entity]:
        for line, mark in marks:
            with marks_source.at(line):
                spans = [[convert(offset) for offset in span] for span in mark.spans]
                yield span_entity(text, mark._replace(spans=spans), reading)

    def fits(text: str, convert: Callable[[int], int]) -> int:
        count = 0
        for _, mark in marks:
            with suppress(InputError):
                count += bool(span_entity(text, mark._replace(spans=[list(map(convert, own)) for own in mark.spans])))
        return count

    with suppress(InputError):
        return {"entities": list(read(source.text, int, None))}
    note, text, convert = max(_countings(source), key=lambda counting: fits(*counting[1:]))
    entities = list(read(text, convert, reading))
    reading.notes[f"documents have offsets that fit only {note}, and are read so"] += bool(note)
    return {"text": text, "entities": entities}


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
        if (units := Ruler(text)).points:
            yield f"{note} as UTF-16 units".strip(), text, units.to_points


def _read_marks(source: Source, names: Mapping[str, str], triggers: Counter[str]) -> list[tuple[int, Mark]]:
    """Each entity with its line. The attributes of an event go to its trigger."""
    marks: list[tuple[int, Mark]] = []
    by_id: dict[str, Mark] = {}
    events, attributes, missing = {}, [], 0
    for number, line in enumerate(map(str.strip, source.lines()), 1):
        if match := _TEXT_BOUND.fullmatch(line):
            spans = [list(map(int, span.split())) for span in match[3].split(";")]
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
