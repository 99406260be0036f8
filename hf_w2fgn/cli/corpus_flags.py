"""The flags that say how to read a corpus and how to write one."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ..core.documents import Document
from ..core.errors import InputError
from ..corpus.formats.entity_table_writing import TABLE_WRITERS
from ..corpus.loading import FORMATS
from ..corpus.output import check_apart
from ..corpus.reading import Reading
from ..corpus.writing import WRITERS, format_by_suffix, render_corpus, write_documents
from ..files import check_output, locked
from ..view.rows.entity_table import CONTEXTS

# The options of a reading that have no effect where only texts are read.
FOR_GOLD = (
    *("keep_unannotated", "keep_empty", "skip_empty", "fully_annotated", "prefer_annotation"),
    *("trust_offsets", "offset_unit", "offset_ends", "newline_length"),
)


def add_reading_flags(parser: argparse.ArgumentParser, formats: Sequence[str] = FORMATS, *, gold: bool = True) -> None:
    Reading.add_flags(parser, formats, without=() if gold else FOR_GOLD)


def refuse_flags(parser: argparse.ArgumentParser, args: argparse.Namespace, names: Iterable[str], why: str) -> None:
    """Those that would have no effect on this run."""
    for name in names:
        if getattr(args, name) != parser.get_default(name):
            parser.error(f"--{name} {why}")


def add_writing_flags(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    group = parser.add_argument_group("writing")
    usual = default or "by the output's suffix, such as .xlsx or .bio; a list on a terminal; otherwise jsonl"
    group.add_argument("--to", choices=list(WRITERS), default=default, help=f"the format to write (default: {usual})")
    group.add_argument("--allow_loss", action="store_true", help="drop and count what the format cannot hold")
    group.add_argument("--grid", action="store_true", help="in HTML, show each sentence's word-pair grid")
    group.add_argument(
        "--with_text", action="store_true", help="in a table, add the texts and long fields, so that it reads back"
    )
    group.add_argument("--context", choices=CONTEXTS, help="in a table, add each entity's sentence")
    parser.set_defaults(heads=None)  # a command that runs a model sets its processor, for a table's columns


def writing_options(args: argparse.Namespace) -> dict[str, Any]:
    if args.grid and args.to != "html":
        raise InputError("--grid needs --to html.")
    for name in ("with_text", "context"):
        if getattr(args, name) and args.to not in TABLE_WRITERS:
            raise InputError(f"--{name} needs one of {', '.join(TABLE_WRITERS)}. The other formats hold the text.")
    return {name: getattr(args, name) for name in ("allow_loss", "grid", "with_text", "context", "heads")}


@contextmanager
def claimed_output(args: argparse.Namespace) -> Iterator[None]:
    """Settle the format, refuse a wrong output and keep other runs away from it, before any work is done."""
    if args.output in (None, "-"):
        args.output, args.to = None, args.to or ("table" if sys.stdout.isatty() else "jsonl")
        if args.to in ("brat", "docbin", "xlsx", "parquet"):
            raise InputError(
                f"{args.to} cannot be printed. Name a {'folder' if args.to == 'brat' else 'file'} as the output."
            )
    else:
        args.to = args.to or format_by_suffix(args.output, "--to")
        check_apart(args.output, [args.input, args.text_dir])
        check_output(args.output, folder=args.to == "brat")
    writing_options(args)
    with nullcontext() if args.output is None else locked(Path(args.output)):
        yield


def write_output(documents: Iterable[Document], args: argparse.Namespace) -> None:
    if args.output is None:
        sys.stdout.writelines(render_corpus(documents, args.to, endless=args.input == "-", **writing_options(args)))
    else:
        write_documents(documents, args.output, args.to, **writing_options(args))
