"""The flags that say how to read a corpus and how to write one."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path

from ..core.errors import InputError
from ..corpus.files import FORMATS
from ..corpus.output import check_apart, check_output
from ..corpus.reading import Reading
from ..corpus.source import Record
from ..corpus.writing import WRITERS, render_corpus, write_corpus


def add_reading_flags(parser: argparse.ArgumentParser, formats: Sequence[str] = FORMATS, *, gold: bool = True) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument("--format", choices=formats, help="the input's format, if its content does not tell")
    group.add_argument("--encoding", help="such as gb18030 (default: UTF-8, or UTF-16 with its byte-order mark)")
    group.add_argument("--text_column", "--text_column_name", help="the field of texts or tokens, or its number")
    group.add_argument("--label_column", "--label_column_name", help="the field of tags, or its number")
    group.add_argument("--split", help="a data set's split, such as test")
    group.add_argument("--dataset_config_name", dest="config_name", help="a data set's configuration")
    group.add_argument("--skip_invalid", action="store_true", help="leave out faulty documents, and count them")
    group.add_argument("--types", nargs="+", metavar="TYPE", help="keep only these entity types")
    if gold:
        group.add_argument(
            "--keep_unannotated", action="store_true", default=None, help="take such documents as having no entities"
        )


def reading_from(args: argparse.Namespace) -> Reading:
    return Reading(**{own.name: getattr(args, own.name) for own in fields(Reading) if hasattr(args, own.name)})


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
