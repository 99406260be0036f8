"""PubTator: `ID|t|title`, `ID|a|abstract`, and then a line of tab-separated fields for each entity."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...core.documents import Document, stand_in_id
from ...core.entities import Entity
from ...core.errors import InputError
from ..counting import Counting, Mark
from ..offsets import Draft, Offsets
from ..opening.source import Source

TITLE_LENGTH = "title_length"  # a document's field, where its title is not its first sentence
PARTS = "composite_mentions"  # an entity's field: the seventh column, with a mention for each of its codes
CELL = r"\S([^\t\r\n]*\S)?"

_NO_CODE = ("-1", "-", "")
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=.)")
_PASSAGE = re.compile(r"([^|\s]+)\|([ta])\|(.*)")
_ENTITY = re.compile(r"([^\t]+)\t([0-9]{1,18})\t([0-9]{1,18})\t([^\t]*)\t([^\t]+)(?:\t([^\t]*)\t?(.*))?")
_RELATION = re.compile(r"[^\t]+\t[^\t0-9][^\t]*\t.*")


def looks_like_pubtator(source: Source) -> bool:
    return re.match(r"\s*[^|\s]+\|t\|", source.text) is not None


def read_pubtator(source: Source) -> list[Document]:
    documents: list[list[tuple[int, str]]] = []
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            if not documents or ((passage := _PASSAGE.fullmatch(line)) and passage[2] == "t"):
                documents.append([])
            documents[-1].append((number, line))
    drafts = []
    for lines in documents:
        with source.reading.skippable():
            drafts.append((lines[0][0], _read_document(source, lines)))
    source.chose("title and abstract joined by a space")
    return list(source.documents(drafts, Offsets(source, (draft for _, draft in drafts), Counting()).document))


def _read_document(source: Source, lines: list[tuple[int, str]]) -> Draft:
    passages, marks, name = [], [], lines[0][1].partition("|")[0].strip()
    for number, line in lines:
        if (passage := _PASSAGE.fullmatch(line.lstrip())) and passage[1] == name:
            passages.append(passage[3])
        elif (entity := _ENTITY.fullmatch(line.strip())) and entity[1] == name:
            code = (entity[6] or "").strip()
            concept = {"code": None if code in _NO_CODE else code, PARTS: entity[7] or None}
            if source.reading.gold:
                marks.append(Mark(entity[5].strip(), [(int(entity[2]), int(entity[3]))], entity[4], concept))
        elif _RELATION.fullmatch(line):
            source.reading.ignore("relations between concepts")
        else:
            raise InputError(
                f"{source.where(number)}: {line!r:.80} is no PubTator line of the document {name!r:.40}. An entity's "
                "line has the id, the start, the end, the text and the type, separated by tabs."
            )
    text = " ".join(passages if passages[1:] != [""] else passages[:1])
    is_usual = not passages or len(passages[0]) == _first_sentence(text)
    return Draft(text, marks, {"id": name} if is_usual else {"id": name, TITLE_LENGTH: len(passages[0])})


def _first_sentence(text: str) -> int:
    return match.start() if (match := _SENTENCE_END.search(text)) else len(text)


def as_pubtator(document: Document) -> Document:
    """Without line breaks, and without values that would break a line's fields."""
    text, fields = re.sub(r"[\r\n]", " ", document.text), dict(document.fields)
    if not re.fullmatch(r"[^|\s\[{]+", str(fields.get("id", ""))):
        fields.pop("id", None)
    length = fields.get(TITLE_LENGTH)
    if not (type(length) is int and 0 <= length <= len(text) and re.match(r" .|\Z", text[length:])):
        fields.pop(TITLE_LENGTH, None)
    return replace(document, text=text, fields=fields, entities=list(map(_in_cells, document.entities)))


def _in_cells(entity: Entity) -> Entity:
    def fits(value: object) -> bool:
        return isinstance(value, str) and re.fullmatch(CELL, value) is not None

    code = entity.code if fits(entity.code) and entity.code not in _NO_CODE else None
    return replace(entity, code=code, fields={name: value for name, value in entity.fields.items() if fits(value)})


def pubtator_lines(documents: Sequence[Document]) -> Iterator[str]:
    has_ids = any(document.id is not None for document in documents)
    for number, document in enumerate(documents, 1):
        name, text = stand_in_id(number, has_ids) if document.id is None else document.id, document.text
        length = document.fields.get(TITLE_LENGTH, _first_sentence(text))
        yield f"{name}|t|{text[:length]}\n{name}|a|{text[length + 1 :]}\n"
        for entity in document.entities:
            mention = text[entity.start : entity.end].replace("\t", " ")
            cells = [name, entity.start, entity.end, mention, entity.label, entity.code or _NO_CODE[0]]
            yield "\t".join(map(str, [*cells, *entity.fields.values()])) + "\n"
        yield "\n"
