"""Writing a corpus, and refusing what a format cannot hold."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..core.documents import Document, iter_records, read_document
from ..core.errors import InputError, check_choice
from ..files import write_bytes, write_folder
from ..view.page import page_lines
from ..view.rows.entity_table import Heads
from ..view.tables import table_lines
from ..view.word_grid import GridChoice
from .formats.brat_writing import brat_files, without_bom
from .formats.cluener import cluener_lines
from .formats.cmeee import cmeee_lines
from .formats.columns import TAG_SCHEMES, column_lines
from .formats.docbin import docbin_bytes
from .formats.doccano import doccano_lines
from .formats.entity_table_writing import TABLE_WRITERS
from .formats.jsonl import check_words, jsonl_lines
from .formats.label_studio_writing import label_studio_lines, without_false_gaps
from .formats.pubtator import CELL, PARTS, TITLE_LENGTH, as_pubtator, pubtator_lines
from .formats.w2ner_json import w2ner_lines
from .formats.writer import Writer
from .losses import fit_documents
from .opening.records import check_value, read_text

_OF_SPANS = Writer(
    cluener_lines, ".json", gaps=False, attributes=False, codes=False, relations=False, scores=False, entity_fields=()
)
_OF_LINES = _OF_SPANS._replace(unannotated=False, annotated_types=False, fields=())
_OF_TAGS = _OF_LINES._replace(overlaps=False, spacing=False, blanks=False, type_pattern=r"\S+( \S+)*")
WRITERS = {
    "jsonl": Writer(jsonl_lines, ".jsonl", streamed=True),
    **{
        name: _OF_TAGS._replace(
            render=partial(column_lines, scheme=name), suffix=".bio" if name == "columns" else f".{name}"
        )
        for name in TAG_SCHEMES
    },
    "w2ner": Writer(w2ner_lines, ".json", relations=False, scores=False, unannotated=False),
    "brat": Writer(brat_files, "", write_folder, scores=False, narrow=without_bom),
    "doccano": Writer(doccano_lines, ".jsonl", gaps=False, scores=False),
    "label_studio": Writer(label_studio_lines, ".json", narrow=without_false_gaps),
    "cluener": _OF_SPANS,
    "cmeee": _OF_SPANS._replace(render=cmeee_lines),
    "pubtator": _OF_LINES._replace(
        render=pubtator_lines,
        suffix=".pubtator",
        codes=True,
        code_names=False,
        fields=("id", TITLE_LENGTH),
        entity_fields=(PARTS,),
        type_pattern=CELL,
        narrow=as_pubtator,
    ),
    "docbin": Writer(docbin_bytes, ".spacy", write_bytes),
    **TABLE_WRITERS,
    "html": Writer(page_lines, ".html", options=("grid",), streamed=True, unannotated=False),
    "table": Writer(table_lines, ".txt", streamed=True, unannotated=False),
}
# `.json` and `.txt` name no one format.
SUFFIXES = {".bio": "columns", ".iob": "columns", ".iob2": "columns", ".conll": "columns", ".bioes": "bioes"}
SUFFIXES |= {".bmes": "bmes", ".spacy": "docbin", ".html": "html", ".htm": "html"}
SUFFIXES |= {WRITERS[name].suffix: name for name in ("pubtator", *TABLE_WRITERS)}
UNWRITTEN_SUFFIXES = (".ann", ".conllu", ".xls", ".xml", ".pdf", ".docx", ".gz", ".zip")


def format_by_suffix(path: str | os.PathLike[str], option: str) -> str:
    """`option` is how the caller could name a format."""
    if (suffix := Path(path).suffix.lower()) in UNWRITTEN_SUFFIXES:
        raise InputError(f"{suffix} files are not written. Name another output, or choose its format with {option}.")
    return SUFFIXES.get(suffix, "jsonl")


def write_corpus(
    documents: Iterable[Mapping[str, Any]],
    path: str | os.PathLike[str],
    format: str | None = None,
    *,
    allow_loss: bool = False,
    grid: GridChoice = False,
    with_text: bool = False,
    context: str | None = None,
) -> None:
    """Write documents, each with `text` and `entities`. The file, or brat's folder, appears whole or not at all.

    The `format` defaults to that of the path's suffix, or else JSON Lines. With `allow_loss`, what it cannot hold is
    left out and counted, and otherwise it is refused. `grid` adds word-pair grids to HTML. `with_text` adds the
    documents' texts to CSV, so that it can be read back. `context="sentence"` adds each entity's sentence to a table.
    """
    format = format or format_by_suffix(path, "format=")
    checked = (_check_record(*numbered, allow_loss) for numbered in enumerate(iter_records(documents), 1))
    write_documents(checked, path, format, allow_loss=allow_loss, grid=grid, with_text=with_text, context=context)


def write_documents(documents: Iterable[Document], path: str | os.PathLike[str], format: str, **options: Any) -> None:
    parts = render_corpus(documents, format, output=Path(path), **options)
    WRITERS[format].save(path, parts)


def render_corpus(
    documents: Iterable[Document],
    format: str,
    *,
    allow_loss: bool = False,
    grid: GridChoice = False,
    with_text: bool = False,
    context: str | None = None,
    endless: bool = False,
    heads: Heads | None = None,
    output: Path | None = None,
) -> Iterator[Any]:
    """`endless` says that the documents come from a pipe, so that a header must not wait for the last.

    `heads` are those of the model that found the entities, and `output` is where the result will be saved.
    """
    check_choice("The format to write", format, WRITERS)
    writer = WRITERS[format]
    if not writer.streamed or (with_text and not endless):
        documents = fit_documents(documents, format, writer, allow_loss)
    options: dict[str, Any] = {
        "allow_loss": allow_loss,
        "grid": grid,
        "with_text": with_text,
        "context": context,
        "endless": endless,
    }
    options |= {"heads": heads, "output": output}
    return writer.render(documents, **{name: options[name] for name in writer.options})


def _check_record(number: int, record: Any, allow_loss: bool) -> Document:
    try:
        if not isinstance(record, Mapping):
            raise InputError(f'it must be a record with "text" and "entities", not {record!r:.60}.')
        read_text(check_value(record), "text")
        document = check_words(read_document(record))
        if not allow_loss and (twice := next((entity for entity in document.entities if entity.rivals), None)):
            raise InputError(
                f"the {twice.label!r} entity at {[twice.start, twice.end]} is given more than once, with other "
                "attributes or another code. Keep one copy, or pass allow_loss=True to merge them."
            )
        return document
    except InputError as error:
        raise InputError(f"Document {number}: {error}") from None
