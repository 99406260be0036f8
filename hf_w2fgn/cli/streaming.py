"""What the commands that take texts and give their entities share: checking the input, a bar, and resuming."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..core.documents import Document
from ..core.tagger import Progress
from ..core.text_streams import character_bar
from ..corpus.output import check_apart
from ..corpus.reading import Reading
from ..corpus.texts import TEXT_FORMATS, read_texts, with_ids
from ..files import naming_full_disk
from ..jobs.new_notes import new_notes
from ..jobs.resuming import write_resumably
from ..jobs.spool import Spool
from .corpus_flags import add_reading_flags, add_writing_flags, claimed_output, write_output

Annotate = Callable[[Iterable[Document], Progress], Iterable[Document]]


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "input",
        nargs="?",
        default="-",
        help="a text file with one text on each line, a folder of texts, JSON Lines, CSV, TSV, Excel, Parquet, "
        "or any corpus (default: standard input)",
    )
    add("--progress", action=argparse.BooleanOptionalAction, help="show a progress bar (default: on a terminal)")


def progress_bar(args: argparse.Namespace, total: int | None, done: int) -> Any:
    """On a terminal, a bar would be drawn among the results."""
    show = False if args.progress is None and args.output is None and sys.stdout.isatty() else args.progress
    return character_bar(total, show=show, done=done)


def add_stream_flags(parser: argparse.ArgumentParser) -> None:
    add_input_flags(parser)
    add = parser.add_argument
    add("--output", help="the file to write, or a new folder for brat (default: standard output)")
    add("--id_column", metavar="NAME", help="the input's column that identifies each text in the output")
    add_reading_flags(parser, TEXT_FORMATS, gold=False)
    add_writing_flags(parser)


def add_exclude_flag(parser: argparse.ArgumentParser) -> None:
    help = "earlier JSON Lines outputs, oldest first. Skip each note that is there with the same id and text"
    parser.add_argument("--exclude", nargs="+", metavar="FILE", help=help)


class Stream:
    """It claims the output and checks the whole input at once, so make it before a model is loaded.

    The output may not replace one of the `others`, which are further files that the command reads.
    """

    def __init__(self, args: argparse.Namespace, stack: ExitStack, *others: str | None) -> None:
        self._args, self._stack, self._spool = args, stack, None
        stack.enter_context(claimed_output(args))
        if args.output is not None:
            check_apart(args.output, [*others, *(args.exclude or ())])
        self._documents: Iterable[Document] = read_texts(args.input, Reading.from_flags(args))
        if args.id_column is not None:
            self._documents = with_ids(self._documents, args.id_column)
        if args.exclude:
            self._documents = new_notes(self._documents, args.exclude)
        if args.input != "-" or args.output is not None:  # from one pipe to another, the input may have no end
            folder = args.output and next(parent for parent in Path(args.output).resolve().parents if parent.exists())
            with naming_full_disk(f"a copy of the input in {folder or tempfile.gettempdir()}"):
                file = stack.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
                self._documents = self._spool = Spool(self._documents, file)
        self.is_resumable = args.output is not None and args.to == "jsonl"

    def write(self, annotate: Annotate, run: dict[str, Any]) -> None:
        """`run` names all else that decides the entities. An unfinished output is resumed only if that is the same."""
        args, spool = self._args, self._spool

        def annotated(documents: Iterable[Document], done: int = 0) -> Iterator[Document]:
            with progress_bar(args, spool.characters if spool else None, done) as bar:
                yield from annotate(documents, bar.update)

        if spool and self.is_resumable:
            types = {f"--{name}": getattr(args, name) for name in ("types", "exclude_types", "rename_types")}
            write_resumably(
                args.output,
                {"input": spool.digest} | run | types,
                enumerate(spool, 1),
                lambda rows, done: map(Document.to_dict, annotated((document for _, document in rows), done)),
                lambda record, row: record["text"] == row[1].text,
            )
        else:
            write_output(annotated(self._documents), args)
