"""Reading a corpus from a file, a folder, a pattern or a data set."""

import glob
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.entities import Record, unique_entities
from ..core.errors import InputError
from .detection import detect_format
from .formats.brat import is_brat, read_brat
from .formats.cluener import read_cluener
from .formats.cmeee import read_cmeee
from .formats.columns import read_columns
from .formats.doccano import read_doccano
from .formats.hub_dataset import is_dataset, open_dataset, read_dataset
from .formats.inline import read_inline
from .formats.jsonl import read_jsonl
from .formats.label_studio import read_label_studio
from .formats.spacy_json import read_spacy
from .formats.tagged import read_tagged
from .formats.w2ner_json import read_w2ner_json
from .reading import Reading
from .source import Source

logger = logging.getLogger(__name__)

READERS = {
    "jsonl": read_jsonl,
    "columns": read_columns,
    "w2ner": read_w2ner_json,
    "inline": read_inline,
    "doccano": read_doccano,
    "label_studio": read_label_studio,
    "spacy": read_spacy,
    "cluener": read_cluener,
    "cmeee": read_cmeee,
    "tagged": read_tagged,
}
FORMATS = (*READERS, "brat", "datasets")

_PAPERWORK = re.compile(r"(readme|licen[cs]e|notices?)(\.(md|txt))?", re.IGNORECASE)


def read_corpus(origin: Any, reading: Reading | None = None) -> list[Record]:
    """Return the records of a corpus, with their entities sorted and each once, and report what is left out."""
    reading = reading or Reading()
    if reading.format not in (None, *FORMATS):
        raise InputError(f"The format must be one of {', '.join(FORMATS)}, not {reading.format!r}.")
    if not isinstance(origin, str | os.PathLike):
        return finish_records(read_dataset(origin, "The data set", reading), "The data set", reading)
    name, path = os.fspath(origin), Path(origin)
    by_name = reading.split is not None and not path.exists()
    if reading.format == "datasets" or (reading.format is None and (by_name or is_dataset(path))):
        return finish_records(read_dataset(open_dataset(name, reading.config_name), name, reading), name, reading)
    root, files = list_files(name, reading)
    if len(files) > 1:
        reading.ignore("README or licence files", sum(map(_is_paperwork, files)))
        files = [file for file in files if not _is_paperwork(file)]
    if reading.format == "brat" or (reading.format is None and any(map(is_brat, files))):
        return finish_records(read_brat(files, root, reading), name, reading)
    records = []
    for file in files:
        source = Source.from_path(file, reading)
        records += READERS[reading.format or detect_format(source)](source)
    return finish_records(records, name, reading)


def list_files(name: str, reading: Reading) -> tuple[Path, list[Path]]:
    """The folder that a path or a pattern starts from, and its files in natural order: `2` before `10`."""
    path = Path(name)
    if path.is_dir():
        root, found = path, [file for file in path.rglob("*") if file.is_file()]
        files = [file for file in found if not any(part.startswith(".") for part in file.relative_to(root).parts)]
        reading.ignore("hidden files", len(found) - len(files))
    elif not path.exists() and glob.has_magic(name):
        root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
        files = [file for file in root.glob(str(path.relative_to(root))) if file.is_file() and file.name[0] != "."]
    elif path.exists():
        return path.parent, [path]
    else:
        raise InputError(f"{name}: No such file or folder. Check the path; a data set's name also needs its --split.")
    if not files:
        raise InputError(f"{name} holds no files." if path.is_dir() else f"No file matches {name}.")
    return root, sorted(files, key=lambda file: (re.sub("[0-9]+", lambda n: n[0].zfill(20), file.as_posix()), file))


def finish_records(records: Sequence[Record], name: str, reading: Reading) -> list[Record]:
    types = {entity["entity_group"] for record in records for entity in record["entities"] or ()}
    wanted = types if reading.types is None else {reading.types} if isinstance(reading.types, str) else {*reading.types}
    if types and not types & wanted:
        raise InputError(f"{name} has none of the types {sorted(wanted)}. Its types are {sorted(types)}.")
    if absent := sorted(wanted - types):
        logger.warning("%s has no entity of the types %s. Its types are %s.", name, absent, sorted(types))
    kept = [record for record in records if record["entities"] is not None or reading.keep_unannotated]
    cure = "--keep_unannotated reads them as having no entities"
    reading.notes[f"documents that nobody is known to have annotated are left out; {cure}"] += len(records) - len(kept)
    for record in kept:
        entities = [entity for entity in record["entities"] or () if entity["entity_group"] in wanted]
        unique = unique_entities(entities)
        reading.ignore("entities of other types", len(record["entities"] or ()) - len(entities))
        reading.notes["entities repeat another, and each is read once"] += len(entities) - len(unique)
        record["entities"] = unique
    reading.report(name)
    _report_spellings(name, types & wanted)
    if not kept:
        raise InputError(f"{name} holds no annotated documents; {cure}." if records else f"{name} holds no documents.")
    return kept


def _is_paperwork(path: Path) -> bool:
    return _PAPERWORK.fullmatch(path.name) is not None and not is_brat(path)


def _report_spellings(name: str, types: set[str]) -> None:
    spellings: dict[str, set[str]] = {}
    for label in types:
        spellings.setdefault(label.strip().casefold(), set()).add(label)
    if alike := sorted(sorted(group) for group in spellings.values() if len(group) > 1):
        logger.warning("%s: these types differ only in letter case or spaces, and stay apart: %s.", name, alike)
