"""i2b2 2010: a `.txt` file for each note, with concepts in `.con`, assertions in `.ast` and relations in `.rel`.

A place is a line from 1 and a word from 0, and the last word is included.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.documents import Document
from ...core.entities import Entity
from ...core.errors import InputError
from ...core.text_words import Span
from ..counting import Mark, check_mark, holds_quote
from ..links import Link, link_entities
from ..opening.listing import File, list_files, relative_name, texts_by_stem
from ..opening.source import Input, Source
from ..reading import Reading

_FOLDERS = {".txt": ["txt"], ".con": ["concept", "concepts", "con"], ".ast": ["ast"], ".rel": ["rel"]}
_PLACE = r"[0-9]{1,9}:[0-9]{1,9}"
_CONCEPT = rf'c="((?:(?!\|\|[tr]=").)*)" +({_PLACE} +{_PLACE})'
_TYPED = re.compile(rf'{_CONCEPT} *\|\| *t="([^"]+)"(?: *\|\| *a="([^"]+)")?')
_RELATION = re.compile(rf'{_CONCEPT} *\|\| *r="([^"]+)" *\|\| *{_CONCEPT}')
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_WORDS = (re.compile(r"\S+"), re.compile(r"(?<![^ \r\n])[^ \r\n]*"))  # some files count a word between two spaces


def is_i2b2(file: File) -> bool:
    return file.suffix.lower() == ".con"


def read_i2b2(folder: Input, files: Sequence[File], root: Path) -> list[Document]:
    """A note's files lie side by side, or in the folders txt, concept, ast and rel. An id leaves those out."""
    reading, documents = folder.reading, []
    notes: dict[str, dict[str, File]] = {}
    for file in files:
        if (suffix := file.suffix.lower()) not in _FOLDERS:
            reading.ignore("files other than .txt, .con, .ast and .rel")
            continue
        name = relative_name(file, root).with_suffix("")
        name = name.parent.parent / name.name if name.parent.name.lower() in _FOLDERS[suffix] else name
        if (other := notes.setdefault(str(name), {}).setdefault(suffix, file)) is not file:
            raise InputError(f"{other} and {file} belong to the same note. Move one of them away.")
    texts = texts_by_stem(list_files(str(reading.text_dir), Reading())[1]) if reading.text_dir else {}
    for key, note in notes.items():
        first = next(iter(note.values()))
        note |= {".txt": texts[first.stem][0]} if len(texts.get(first.stem, ())) == 1 else {}
        note |= {suffix: found for suffix in _FOLDERS if suffix not in note and (found := _companion(first, suffix))}
        with reading.skippable():
            if ".txt" not in note:
                raise InputError(
                    f"{first} has no text. Put {first.stem}.txt beside it, or name the folder of the texts with "
                    "--text_dir."
                )
            source = Source.from_text_file(note[".txt"], reading)
            entities = _read_entities(source, note) if ".con" in note and reading.gold else None
            document = source.document(source.text, entities, {"id": key})
            documents.append(replace(document, place=str(note.get(".con", first))))
    return documents


def _companion(file: File, suffix: str) -> File | None:
    """One that the path did not name."""
    parent: Any = file.absolute().parent if isinstance(file, Path) else file.parent
    is_sorted = parent.name.lower() in _FOLDERS[file.suffix.lower()]
    folders = [parent, *(parent.parent / name for name in _FOLDERS[suffix] if is_sorted)]
    return next((path for folder in folders if (path := folder / (file.stem + suffix)).exists()), None)


def _read_entities(text: Source, files: dict[str, File]) -> list[Entity]:
    reading, lines = text.reading, [line.span() for line in _LINE.finditer(text.text)]
    entities: list[Entity] = []
    at_place: dict[str, dict[str, int]] = {}  # each entity's position, by its type
    for suffix in (".con", ".ast"):
        for source, number, match in _lines(files.get(suffix), _TYPED, 'c="chest pain" 2:2 2:3||t="problem"', reading):
            quote, place, label, assertion = match.groups()
            with source.at(number):
                entity = _place(text, lines, Mark(label, [], quote), place)
            entity = replace(entity, attributes={"assertion": assertion}) if assertion else entity
            there = at_place.setdefault(" ".join(place.split()), {})
            if assertion and label in there and not entities[there[label]].attributes:
                entities[there[label]] = entity
            elif label not in there or assertion:
                there[label] = len(entities)
                entities.append(entity)
    links = []
    example = 'c="aspirin" 2:7 2:7||r="TrAP"||c="chest pain" 2:2 2:3'
    for _, _, match in _lines(files.get(".rel"), _RELATION, example, reading):
        ends = [at_place.get(" ".join(place.split()), {}) for place in (match[2], match[5])]
        if all(len(end) == 1 for end in ends):
            links.append(Link(match[3], *ends[0].values(), *ends[1].values()))
        else:
            reading.ignore("relations that do not name exactly one concept at each end")
    return link_entities(entities, links)


def _lines(
    file: File | None, form: re.Pattern[str], example: str, reading: Reading
) -> Iterator[tuple[Source, int, re.Match[str]]]:
    if file is None:
        return
    source = Source.from_path(file, reading)
    for number, line in enumerate(map(str.strip, source.lines()), 1):
        if match := form.fullmatch(line):
            yield source, number, match
        elif line:
            raise InputError(f"{source.where(number)}: {line!r:.80} is no i2b2 annotation. A line is like {example}.")


def _place(source: Source, lines: Sequence[Span], mark: Mark, place: str) -> Entity:
    """The quotes are in lower case, whatever the text is."""
    text, spans = source.text, []
    first_line, first_word, last_line, last_word = map(int, re.findall("[0-9]+", place))
    for pattern in _WORDS if 1 <= first_line <= last_line <= len(lines) else ():
        first, last = ([word.span() for word in pattern.finditer(text, *lines[n - 1])] for n in (first_line, last_line))
        if first[first_word:] and last[last_word:] and first[first_word][0] < last[last_word][1]:
            spans.append((first[first_word][0], last[last_word][1]))
    if not spans:
        raise InputError(f"the text has no words at {place}. Lines count from 1, and the words of a line from 0.")
    for start, end in spans:
        if holds_quote(found := text[start:end].lower(), [(0, len(found))], str(mark.quote).lower()):
            return check_mark(text, Mark(mark.label, [(start, end)]))
    return check_mark(text, mark._replace(spans=spans[:1]), source.reading)
