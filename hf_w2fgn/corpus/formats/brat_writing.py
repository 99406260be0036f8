"""A corpus as a brat folder, with the configuration that lets brat edit it."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, zip_longest

from ...core.documents import Document
from ...core.entities import Entity
from ..opening.records import Record
from .jsonl import json_line, own_fields
from .notes import entity_details, write_note

logger = logging.getLogger(__name__)

CONFIGURATION = "annotation.conf"
FIELDS_SUFFIX = ".w2fgn"  # of the file beside a text that holds its fields, for which brat has no place
NO_RESOURCE = "code"  # brat needs a resource before each code, as in MESH:D005334

_ONE_LINE = re.compile(r"\S+(?: +\S+)*")  # a fragment may hold no line break and no tab
_SAFE_FILE = re.compile(r"\w[\w .,()+=-]{0,99}(/\w[\w .,()+=-]{0,99}){0,9}")
_UNSAFE = re.compile(r"[^a-zA-Z0-9_-]|^-")  # brat replaces these in a configured name, which then fits no annotation
_ORIGINALS = "# w2fgn reads these names back as: "


def brat_files(documents: Sequence[Document]) -> Iterator[tuple[str, str]]:
    """Yield the name and the content of each file of a brat folder."""
    files = ["" if document.id is None else str(document.id).removesuffix(".txt") for document in documents]
    if not all(map(_is_safe_file, files)) or len({name.casefold() for name in files}) < len(files):
        files = [f"{number:0{len(str(len(documents)))}}" for number in range(1, len(documents) + 1)]
    entities = [entity for document in documents for entity in document.entities]
    types = sorted({entity.label for entity in entities})
    values: dict[str, set[str]] = {}
    for name, value in (item for entity in entities for item in entity.attributes.items()):
        values.setdefault(name, set()).update([value] if isinstance(value, str) else [])
    ends: dict[str, set[tuple[str, str]]] = {}  # the types that each relation joins
    for entity in entities:
        for relation in entity.relations:
            ends.setdefault(relation.type, set()).add((entity.label, relation.label))
    names = _storage_names([*types, *sorted(values), *sorted(set().union(*values.values())), *sorted(ends)])
    for file, document in zip(files, documents, strict=True):
        yield f"{file}.txt", document.text
        if document.annotated:
            yield f"{file}.ann", "".join(_annotations(document, names))
        empty = None, document.text  # such as the column that the text came from
        fields = {name: value for name, value in own_fields(document).items() if value not in empty}
        if fields and fields != {"id": file}:
            yield file + FIELDS_SUFFIX, json_line(fields)

    changed = {stored: name for name, stored in names.items() if stored != name}
    lines = [_ORIGINALS + json.dumps(changed)] if changed else []
    lines += ["[entities]", *(names[label] for label in types)]
    lines += ["[relations]", "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"]
    for name, pairs in sorted(ends.items()):
        lines += [f"{names[name]}\tArg1:{names[first]}, Arg2:{names[second]}" for first, second in sorted(pairs)]
    lines += ["[events]", "[attributes]"]
    for name, options in sorted(values.items()):
        choices = f", Value:{'|'.join(names[value] for value in sorted(options))}" if options else ""
        lines.append(f"{names[name]}\tArg:<ENTITY>{choices}")
    yield CONFIGURATION, "\n".join([*lines, ""])
    if changed:
        logger.info("brat allows only ASCII letters, digits, _ and - in a name, so the files have %s.", changed)
        labels = [f"{stored} | {' '.join(name.replace('|', '/').split())}" for stored, name in changed.items()]
        yield "visual.conf", "\n".join(["[labels]", *labels, "[drawing]", ""])


def _is_safe_file(name: str) -> bool:
    return bool(_SAFE_FILE.fullmatch(name)) and all(len(part.encode()) < 245 for part in name.split("/"))


def without_bom(document: Document) -> Document:
    """At the start of a file, the mark would not be read as a character of the text."""
    return replace(document, text=f" {document.text[1:]}") if document.text.startswith("\ufeff") else document


def _annotations(document: Document, names: Mapping[str, str]) -> Iterator[str]:
    """brat has no way to say that a flag is false, other than leaving it out."""
    ids = {entity.key: f"T{number}" for number, entity in enumerate(document.entities, 1)}
    numbers = {kind: count(1) for kind in "AN#R"}

    def line(kind: str, content: str) -> str:
        return f"{kind}{next(numbers[kind])}\t{content}\n"

    for entity, entity_id in zip(document.entities, ids.values(), strict=True):
        parts = [part for span in entity.spans for part in _ONE_LINE.finditer(document.text, *span)]
        offsets = ";".join(f"{part.start()} {part.end()}" for part in parts)
        yield f"{entity_id}\t{names[entity.label]} {offsets}\t{' '.join(part[0] for part in parts)}\n"
        for name, value in entity.set_attributes.items():
            yield line("A", f"{names[name]} {entity_id}{f' {names[value]}' if isinstance(value, str) else ''}")
        references = _references(entity)
        yield from (line("N", f"Reference {entity_id} {code}\t{name}") for code, name in references)
        rest = replace(entity, code=None, code_name=None) if references else entity
        if note := write_note(entity_details(replace(rest, attributes={}))):
            yield line("#", f"AnnotatorNotes {entity_id}\t{note}")
    for entity in document.entities:
        for relation in entity.relations:
            yield line("R", f"{names[relation.type]} Arg1:{ids[entity.key]} Arg2:{ids[relation.spans, relation.label]}")


def _references(entity: Entity) -> list[tuple[str, str]]:
    """Each of its codes, with its name. There are none if they would not read back, and then the note has them."""
    codes, name = (entity.code or "").split("|"), entity.code_name or ""
    if not all(re.fullmatch(r"\S+", code) for code in codes) or not name.isprintable():
        return []
    stored = [code if re.fullmatch(rf"(?!{NO_RESOURCE}:)[^:]+:.+", code) else f"{NO_RESOURCE}:{code}" for code in codes]
    references = list(
        zip_longest(stored, name.split("|") if name.count("|") == len(codes) - 1 else [name], fillvalue="")
    )
    return references if read_references(references) == {"code": entity.code, "code_name": entity.code_name} else []


def read_references(references: Iterable[tuple[str, str]]) -> Record:
    names = {code.removeprefix(f"{NO_RESOURCE}:"): name.strip() for code, name in references}
    return {"code": "|".join(names), "code_name": "|".join(filter(None, names.values())) or None}


def _storage_names(names: Iterable[str]) -> dict[str, str]:
    """A distinct name for each that brat takes as it is: PER_NAM for PER.NAM, and u75c7 for 症."""
    stored = dict.fromkeys(names, "")
    taken = {name for name in stored if name and not _UNSAFE.search(name)}
    for name in stored:
        safe = _UNSAFE.sub(lambda match: "_" if match[0].isascii() else f"u{ord(match[0]):04x}", name) or "_"
        while safe != name and safe in taken:
            safe += "_"
        stored[name] = safe
        taken.add(safe)
    return stored


def original_names(configuration: bytes) -> dict[str, str]:
    """The names that were changed when the folder was written, from the comment that says so."""
    for line in configuration.decode("utf-8-sig", errors="replace").splitlines():
        if line.startswith(_ORIGINALS):
            with suppress(ValueError, RecursionError, AttributeError):
                return {stored: str(name) for stored, name in json.loads(line.removeprefix(_ORIGINALS)).items()}
    return {}
