"""The flags that say how to read a corpus and how to write one."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..core.entities import Record
from ..core.errors import InputError
from ..corpus.loading import FORMATS
from ..corpus.output import check_apart
from ..corpus.reading import Reading
from ..corpus.writing import WRITERS, render_corpus, write_corpus
from ..files import check_output


def add_reading_flags(parser: argparse.ArgumentParser, formats: Sequence[str] = FORMATS, *, gold: bool = True) -> None:
    Reading.add_flags(parser, formats, without=() if gold else ["keep_unannotated"])


def add_writing_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("writing")
    group.add_argument(
        "--to", choices=list(WRITERS), help="default: csv or html by the suffix, table on a terminal, and else jsonl"
    )
    group.add_argument("--allow_loss", action="store_true", help="drop and count what the format cannot hold")
    group.add_argument("--grid", action="store_true", help="in HTML, show each sentence's word-pair grid")


def prepare_output(args: argparse.Namespace) -> None:
    """Settle the format and refuse a wrong output, before any work is done."""
    if args.output in (None, "-"):
        args.output, args.to = None, args.to or ("table" if sys.stdout.isatty() else "jsonl")
        if args.to == "brat":
            raise InputError("brat is a folder of files. Name one as the output.")
    else:
        args.to = args.to or {".csv": "csv", ".html": "html"}.get(Path(args.output).suffix.lower(), "jsonl")
        check_apart(args.output, [args.input])
        check_output(args.output, folder=args.to == "brat")
    if args.grid and args.to != "html":
        raise InputError("--grid needs --to html.")


def write_output(records: Iterable[Record], args: argparse.Namespace) -> None:
    if args.output is None:
        sys.stdout.writelines(render_corpus(records, args.to, allow_loss=args.allow_loss, grid=args.grid))
    else:
        write_corpus(records, args.output, args.to, allow_loss=args.allow_loss, grid=args.grid)
