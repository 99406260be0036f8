"""What an entity's bar says. Arcs would not survive a line wrap, so a relation names its object by a letter."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import count, product
from math import floor
from string import ascii_uppercase
from typing import NamedTuple

import regex

from ..core.entities import Entity, Key, Relation, unique_entities
from ..scoring.attributes import attribute_words

NOTE_WIDTH, NOTE_LINES = 24, 3  # columns and lines; a wider label would pull the words above it apart
LETTER_WIDTH = 3

UNIT = regex.compile(r"\r\n|[\r\n]|(?:(?=[\p{L}\p{N}])(?!\p{Han})\X){1,30}\p{Po}?[ ]?|\X[\p{Po}\p{Pe}]?[ ]?")
_CONTROL = {code: 0x2400 + code for code in range(32) if chr(code) != "\t"} | {10: None, 13: None}


class Note(NamedTuple):
    """It stands under a bar's type. A relation's object follows the text."""

    text: str
    classes: str = ""
    relation: Relation | None = None


class Bar(NamedTuple):
    """An entity as it is drawn."""

    entity: Entity
    notes: Sequence[Note]
    classes: str = ""


class Line(NamedTuple):
    html: str
    width: int  # in columns


def show(text: str) -> str:
    """A user's text as HTML, with control characters as their symbols."""
    return escape(text.translate(_CONTROL))


def show_score(score: float | None) -> str:
    """After a space. It is rounded down, so what shows as 0.70 passes a threshold of 0.70."""
    return "" if score is None else f" {floor(100 * score + 1e-9) / 100:.2f}"


def columns(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def entity_notes(entity: Entity) -> list[Note]:
    """Its attributes, its code and its relations."""
    attributes = attribute_words(entity.set_attributes)
    notes = [Note(attributes), Note(entity.code or ""), Note(entity.code_name or "", "name")]
    links = [Note(link.type + show_score(link.score), relation=link) for link in entity.relations]
    return [note for note in notes if note.text] + links


def object_letters(bars: Sequence[Bar]) -> dict[Key, str]:
    """A, B, ... Z, AA, ... for the objects of relations, in the order of the text."""
    keys = {(note.relation.spans, note.relation.label) for bar in bars for note in bar.notes if note.relation}
    objects = unique_entities(bar.entity for bar in bars if bar.entity.key in keys)
    letters = ("".join(chars) for size in count(1) for chars in product(ascii_uppercase, repeat=size))
    return {entity.key: letter for entity, letter in zip(objects, letters, strict=False)}


def label_lines(bar: Bar, letters: Mapping[Key, str]) -> list[list[Line]]:
    """For each fragment, the lines of its label. Only the first has the letter, the score and the notes."""
    entity, fragments = bar.entity, len(bar.entity.spans)
    names = [entity.label + f" {number}/{fragments}" * (fragments > 1) for number in range(1, fragments + 1)]
    head = _line("", letters.get(entity.key), _line(names[0] + show_score(entity.score)))
    notes = [line for note in bar.notes for line in _note_lines(note, letters)]
    return [[head, *notes], *([_line(name)] for name in names[1:])]


def _note_lines(note: Note, letters: Mapping[Key, str]) -> Iterator[Line]:
    if (relation := note.relation) is None:
        whole, lines = note.text, list(map(_line, _wrap(note.text)))
    else:
        whole, letter = f"{note.text} → {relation.word}", letters.get((relation.spans, relation.label))
        (*before, last), words = _wrap(note.text), _wrap(relation.word)
        fits = columns(f"{last} → {relation.word}") + LETTER_WIDTH <= NOTE_WIDTH
        mention = [Line(f'<span class="object">{show(part)}</span>', columns(part)) for part in words]
        lines = [*map(_line, before), _line(f"{last} →", letter, mention.pop(0) if fits else None), *mention]
    attributes = f' class="{note.classes}"' * bool(note.classes)
    attributes += f' title="{show(whole)}"' * any("…" in line.html for line in lines)
    return (line._replace(html=f"<b{attributes}>{line.html}</b>") for line in lines)


def _line(text: str, letter: str | None = None, rest: Line | None = None) -> Line:
    parts = [Line(show(text), columns(text)), Line(f"<i>{letter}</i>", LETTER_WIDTH) if letter else None, rest]
    given = [part for part in parts if part and part.html]
    return Line(" ".join(part.html for part in given), sum(part.width for part in given))


def _wrap(text: str) -> list[str]:
    lines = [""]
    for unit in UNIT.finditer(" ".join(text.split())):
        if lines[-1] and columns(lines[-1] + unit[0].rstrip()) > NOTE_WIDTH:
            if len(lines) == NOTE_LINES:
                lines[-1] += "…"
                break
            lines.append("")
        lines[-1] += unit[0]
    return [line.rstrip() for line in lines]
