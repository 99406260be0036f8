"""What the files of a folder are: which are no data, which are one text each, and what their paths say of them."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from ...core.errors import InputError
from ..opening.excel_sheets import SUFFIXES
from ..opening.listing import File, has_suffix, relative_name
from ..opening.source import Source
from ..reading import Reading
from .brat import is_brat
from .detection import is_surely_corpus, may_be_corpus

_PAPERWORK = re.compile(r"(readme|licen[cs]e|notices?)(\.(md|txt))?", re.IGNORECASE)
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", *SUFFIXES)
_CORPORA = (".conll", ".conllu", ".bio", ".iob", ".iob2", ".bioes", ".bmes", ".spacy", ".pubtator")
_TEXT_SUFFIX = re.compile(r"(?<=[^/])\.txt(\.gz)?$", re.IGNORECASE)
_BRAT_SETTINGS = ("annotation.conf", "visual.conf", "tools.conf", "kb_shortcuts.conf")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_SAMPLE = 20  # files that tell notes from corpora


def without_bookkeeping(files: Sequence[File], root: Path, reading: Reading) -> list[File]:
    """Spark and brat keep files of their own there. Those of Delta and INCEpTION change what the others mean."""
    parts = [relative_name(file, root).parts for file in files]
    if ("exportedproject.json",) in parts:
        raise InputError(
            f"{root} is a whole INCEpTION project. Export it with WebAnno TSV v3 as its second format, unzip it, and "
            "name its folder curation, or one annotator's files, as in 'annotation/*/anna.tsv'."
        )
    if any("_delta_log" in path for path in parts):
        raise InputError(f"{root} is a Delta table, whose files also hold deleted rows. Export it as plain Parquet.")
    kept = [file for file, path in zip(files, parts, strict=True) if not any(map(_is_bookkeeping, path))]
    reading.ignore("of Spark's own files, such as _SUCCESS,", len(files) - len(kept))
    return [file for file in kept if file.name not in _BRAT_SETTINGS]


def _is_bookkeeping(name: str) -> bool:
    return name.startswith(("_SUCCESS", "_metadata", "_common_metadata", "_temporary", "_committed_", "_started_"))


def without_paperwork(files: Sequence[File], reading: Reading) -> list[File]:
    kept = [file for file in files if not _PAPERWORK.fullmatch(file.name) or is_brat(file)]
    reading.ignore("README or licence files", len(files) - len(kept) if kept else 0)
    return kept or list(files)


def find_notes(files: Sequence[File], reading: Reading) -> list[File]:
    """The files that are one text each: those that no suffix marks as a table or a corpus, unless they are corpora."""
    if reading.format or reading.text_column or reading.label_column or reading.tag_names:
        return []
    notes = [file for file in files if not has_suffix(file.name, *_TABLES, *_CORPORA)]
    judged = [file for file in notes if not _PAPERWORK.fullmatch(file.name)]
    if not judged and len(notes) < len(files):
        return []
    heads = (Source.open_path(file, Reading(encoding=reading.encoding)).head() for file in judged[:_SAMPLE])
    if not reading.gold:
        return [] if judged and all(map(is_surely_corpus, heads)) else notes
    doubtful = 0  # reading a faulty corpus says what is wrong with it
    for head in heads:
        if is_surely_corpus(head):
            return []
        doubtful += may_be_corpus(head)
    return [] if 2 * doubtful > len(judged[:_SAMPLE]) or (doubtful and len(notes) < len(files)) else notes


def note_ids(notes: Sequence[File], root: Path) -> dict[str, str]:
    """As in brat, a path below `root` without `.txt`. Files that would then share an id keep their whole names."""
    ids = {(name := str(relative_name(file, root))): _TEXT_SUFFIX.sub("", name) for file in notes}
    while len(counts := Counter(ids.values())) < len(ids):
        ids = {name: name if counts[stem] > 1 else stem for name, stem in ids.items()}
    return {str(file): ids[str(relative_name(file, root))] for file in notes}


def partition_columns(file: File, root: Path) -> dict[str, str | None]:
    """Spark, Hive and pandas write a column as folders such as `ward=A`."""
    pairs = (folder.partition("=") for folder in relative_name(file, root).parts[:-1])
    return {
        unquote(name): None if value == _NO_PARTITION else unquote(value)
        for name, sign, value in pairs
        if name and sign
    }
