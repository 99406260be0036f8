"""PubTator: `ID|t|title`, `ID|a|abstract`, and then a line of tab-separated fields for each entity."""

import re

from ...core.documents import Document
from ...core.errors import InputError
from ..counting import Counting, Mark
from ..offsets import Draft, Offsets
from ..opening.source import Source

_PASSAGE = re.compile(r"([^|\s]+)\|([ta])\|(.*)")
_ENTITY = re.compile(r"([^\t]+)\t([0-9]{1,18})\t([0-9]{1,18})\t([^\t]*)\t([^\t]+)(?:\t([^\t]*).*)?")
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
            concept = {} if code in ("", "-", "-1") else {"code": code}
            marks.append(Mark(entity[5].strip(), [(int(entity[2]), int(entity[3]))], entity[4], concept))
        elif _RELATION.fullmatch(line):
            source.reading.ignore("relations")
        else:
            raise InputError(
                f"{source.where(number)}: {line!r:.80} is no PubTator line of the document {name!r:.40}. An entity's "
                "line has the id, the start, the end, the text and the type, separated by tabs."
            )
    return Draft(" ".join(passages), marks, {"id": name})
