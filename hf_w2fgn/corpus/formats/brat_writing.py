"""A corpus as a brat folder, with the configuration that lets brat edit it."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from ...core.documents import Document

logger = logging.getLogger(__name__)

CONFIGURATION = "annotation.conf"

_ONE_LINE = re.compile(r"\S+(?: +\S+)*")  # a fragment may hold no line break and no tab
_SAFE_FILE = re.compile(r"\w[\w .,()+=-]{0,99}(/\w[\w .,()+=-]{0,99}){0,9}")
_UNSAFE = re.compile(r"[^a-zA-Z0-9_-]|^-")  # brat replaces these in a configured name, which then fits no annotation
_ORIGINALS = "# w2fgn reads these names back as: "


def brat_files(documents: Sequence[Document]) -> Iterator[tuple[str, str]]:
    """Yield the name and the content of each file of a brat folder."""
    files = [str(document.fields.get("id", "")).removesuffix(".txt") for document in documents]
    if not all(map(_SAFE_FILE.fullmatch, files)) or len({name.casefold() for name in files}) < len(files):
        if any("id" in document.fields for document in documents):
            logger.warning("The ids cannot all serve as distinct file names, so the files are numbered in order.")
        files = [f"{number:0{len(str(len(documents)))}}" for number in range(1, len(documents) + 1)]
    entities = [entity for document in documents for entity in document.entities]
    types = sorted({entity.label for entity in entities})
    values: dict[str, set[str]] = {}
    for name, value in (item for entity in entities for item in entity.attributes.items()):
        values.setdefault(name, set()).update([value] if isinstance(value, str) else [])
    names = _storage_names([*types, *sorted(values), *sorted(value for own in values.values() for value in own)])
    for file, document in zip(files, documents, strict=True):
        yield f"{file}.txt", document.text
        if document.annotated:
            yield f"{file}.ann", "".join(_annotations(document, names))

    changed = {stored: name for name, stored in names.items() if stored != name}
    lines = [_ORIGINALS + json.dumps(changed)] if changed else []
    lines += ["[entities]", *(names[label] for label in types)]
    lines += ["[relations]", "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>", "[events]", "[attributes]"]
    for name, own in sorted(values.items()):
        choices = f", Value:{'|'.join(names[value] for value in sorted(own))}" if own else ""
        lines.append(f"{names[name]}\tArg:<ENTITY>{choices}")
    yield CONFIGURATION, "\n".join([*lines, ""])
    if changed:
        logger.info("brat allows only ASCII letters, digits, _ and - in a name, so the files have %s.", changed)
        labels = [f"{stored} | {' '.join(name.replace('|', '/').split())}" for stored, name in changed.items()]
        yield "visual.conf", "\n".join(["[labels]", *labels, "[drawing]", ""])


def _annotations(document: Document, names: Mapping[str, str]) -> Iterator[str]:
    """brat has no way to say that a flag is false, other than leaving it out."""
    attributes = 0
    for number, entity in enumerate(document.entities, 1):
        parts = [part for span in entity.spans for part in _ONE_LINE.finditer(document.text, *span)]
        offsets = ";".join(f"{part.start()} {part.end()}" for part in parts)
        yield f"T{number}\t{names[entity.label]} {offsets}\t{' '.join(part[0] for part in parts)}\n"
        for name, value in entity.attributes.items():
            if value is not False:
                attributes += 1
                yield f"A{attributes}\t{names[name]} T{number}{'' if value is True else f' {names[value]}'}\n"


def _storage_names(names: Iterable[str]) -> dict[str, str]:
    """A distinct name for each that brat takes as it is: PER_NAM for PER.NAM, and u75c7 for 症."""
    stored = dict.fromkeys(names, "")
    taken = {name for name in stored if name and not _UNSAFE.search(name)}
    for name in stored:
        own = _UNSAFE.sub(lambda match: "_" if match[0].isascii() else f"u{ord(match[0]):04x}", name) or "_"
        while own != name and own in taken:
            own += "_"
        stored[name] = own
        taken.add(own)
    return stored


def original_names(configuration: bytes) -> dict[str, str]:
    """The names that were changed when the folder was written, from the comment that says so."""
    for line in configuration.decode("utf-8-sig", errors="replace").splitlines():
        if line.startswith(_ORIGINALS):
            with suppress(ValueError, RecursionError, AttributeError):
                return {stored: str(name) for stored, name in json.loads(line.removeprefix(_ORIGINALS)).items()}
    return {}
