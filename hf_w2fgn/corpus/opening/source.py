"""An opened input: its text, and errors and documents that name the file and the line."""

import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, lookup
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from ...core.documents import Document, read_document_fields
from ...core.entities import Entity, unique_entities
from ...core.errors import InputError
from ...core.text_words import Span
from ..reading import Reading
from .foreign import describe_bytes
from .limits import LONGEST_JSON_LINE, LONGEST_TEXT, check_length, held
from .listing import File
from .packed import DAMAGE, open_file, unpacked

BLOCK_CHARACTERS = 1 << 18
REPEATS = "entities repeat another, and each is read once"

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_JSON_HEAD = re.compile(rb'[\s\0\xef\xbb\xbf\xfe\xff]*[\[{][\s\0]*[\[{"]')  # in any encoding, after any byte-order mark

Place = int | str
T = TypeVar("T")


@dataclass
class Input:
    name: str
    reading: Reading
    unit: str = field(default="line", kw_only=True)  # what a place counts

    def where(self, place: Place) -> str:
        return f"{self.name}, {self.unit} {place}"

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Put the file and the line before the message of a mistake."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.where(place)}: {error}") from None

    def each(self, items: Iterable[tuple[Place, Any]], read: Callable[[Any], T]) -> Iterator[tuple[Place, T]]:
        """Read the document at each place. A mistake names the place or, with `skip_invalid`, leaves it out."""
        for place, item in items:
            try:
                yield place, read(item)
            except InputError as error:
                self.reading.refuse(InputError(f"{self.where(place)}: {error}"))

    def documents(self, items: Iterable[tuple[Place, Any]], read: Callable[[Any], Document]) -> Iterator[Document]:
        """As `each`, for the step that ends in documents."""
        return (replace(document, place=self.where(place)) for place, document in self.each(items, read))

    def document(
        self, text: str, entities: Sequence[Entity] | None, fields: Mapping[str, Any], words: list[Span] | None = None
    ) -> Document:
        """From checked entities, or None where nobody annotated it, and what is left of its record."""
        unique, others = unique_entities(entities or ()), read_document_fields(fields, check_length(text))
        self.reading.notes[REPEATS] += len(entities or ()) - len(unique)
        if words is not None:
            others["fields"].pop("words", None)
            others["words"] = words
        return Document(text, unique, entities is not None, **others)

    def chose(self, how: str) -> None:
        """Add to what `w2fgn inspect` says of how the input was read."""
        self.reading.choices[self.name] += f"; {how}"


@dataclass
class Source(Input):
    """The first block of a text, which has whole lines. The `rest` can be read once."""

    text: str
    has_bom: bool = False
    rest: Iterable[str] = ()

    @classmethod
    def open(cls, name: str, blocks: Iterator[str], reading: Reading) -> "Source":
        first = next(blocks)
        return cls(name, reading, first.removeprefix("\ufeff"), first.startswith("\ufeff"), blocks)

    @classmethod
    def open_path(cls, path: File, reading: Reading) -> "Source":
        return cls.open(str(path), file_blocks(path, reading), reading)

    @classmethod
    def from_path(cls, path: File, reading: Reading | None = None) -> "Source":
        """The whole file."""
        return cls.open_path(path, reading or Reading()).whole()

    @classmethod
    def from_text_file(cls, path: File, reading: Reading) -> "Source":
        """A whole file that is one text."""
        source, text = cls.open_path(path, reading), ""
        for block in source.blocks():
            text = check_length(text + block, source.name)
        return replace(source, text=text, rest=())

    def blocks(self) -> Iterator[str]:
        return chain([self.text], self.rest)

    def whole(self) -> "Source":
        return replace(self, text="".join(held(self.name, self.blocks())), rest=())

    def head(self) -> "Source":
        """Its first lines, for recognising a format. Nothing that is found in them is counted."""
        end = self.text.find("\n", BLOCK_CHARACTERS // 4) + 1 or None
        return Source(self.name, Reading.from_flags(self.reading), self.text[:end])

    def lines(self) -> list[str]:
        return split_lines(self.text)


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this takes no form feed or U+2028 for the end of a line."""
    lines = _LINE_BREAK.split(text)
    return lines if lines[-1] else lines[:-1]


def file_blocks(path: File, reading: Reading) -> Iterator[str]:
    with open_file(path) as file:
        yield from text_blocks(str(path), file, reading)


def text_blocks(name: str, file: Any, reading: Reading) -> Iterator[str]:
    """A binary file, gzipped or not, as one or more texts that each hold whole lines and about BLOCK_CHARACTERS."""
    lines: list[str] = []
    first, size = 1, 0
    try:
        file = unpacked(name, file, reading.unpacking)
        head = file.peek(512)
        marked = head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        encoding = reading.encoding or ("UTF-16" if marked else "UTF-8")
        if known := describe_bytes(head):
            raise InputError(f"{name} is {known}")
        unmarked = not marked and lookup(encoding).name == "utf-16"
        longest = LONGEST_JSON_LINE if _JSON_HEAD.match(head) else LONGEST_TEXT
        with io.TextIOWrapper(file, "utf-16-le" if unmarked else encoding, newline="") as decoded:
            for line in iter(partial(decoded.readline, longest + len("\r\n")), ""):
                if len(line) > longest and line[longest] not in "\r\n":
                    raise InputError(
                        f"{name}, line {first + len(lines)}: the line has more than {longest:,} characters. "
                        "Put each text or record on a line of its own."
                    )
                if size >= BLOCK_CHARACTERS:
                    yield "".join(lines)
                    lines, first, size = [], first + len(lines), 0
                lines.append(line)
                size += len(line)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Name one such as gb18030 or cp1252.") from None
    except UnicodeError as error:
        number = first + len(lines) + getattr(error, "object", b"").count(b"\n", 0, getattr(error, "start", 0))
        raise InputError(f"{name}, line {number}: {_undecodable(error, str(encoding), head)}") from None
    except DAMAGE as error:
        raise InputError(f"{name} is cut short or damaged ({error}). Download or copy it again.") from None
    yield "".join(lines)


def _undecodable(error: UnicodeError, encoding: str, head: bytes) -> str:
    if getattr(error, "reason", "") in ("unexpected end of data", "truncated data", "incomplete multibyte sequence"):
        return "the file ends in the middle of a character. If it is cut short, copy it again; or name its --encoding."
    if b"\0\0" in head and "32" not in encoding:
        return "this is a binary file, not text. Export it as text, such as JSON Lines or CSV."
    return (
        f"this is not {encoding}. Name its encoding, such as --encoding gb18030 for GBK or --encoding cp1252, "
        "or save it as UTF-8."
    )
