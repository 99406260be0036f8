"""`w2fgn predict`"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any

from ..core.documents import Document
from ..core.streams import character_bar
from ..corpus.reading import Reading
from ..corpus.renaming import TypeChanges
from ..corpus.texts import TEXT_FORMATS, read_texts, with_ids
from ..files import naming_full_disk
from ..jobs.launching import is_follower, is_shared, own_device
from ..jobs.resuming import write_resumably
from ..jobs.spool import Spool
from ..runtime.model_files import check_outside_model, model_digest, unchanged
from .corpus_flags import add_reading_flags, add_writing_flags, claimed_output, write_output
from .tagging import RESULT_FLAGS, add_pipeline_flags, open_pipeline, read_call


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="w2fgn predict", description="Find the entities in texts.")
    parser.add_argument("model", help="a trained model's folder or Hub id")
    parser.add_argument(
        "input",
        nargs="?",
        default="-",
        help="a text file with one text on each line, a folder with one in each file, JSON Lines, CSV, TSV, Parquet, "
        "or any corpus (default: standard input)",
    )
    parser.add_argument("--output", help="the file to write, or a new folder for brat (default: standard output)")
    parser.add_argument(
        "--id_column", metavar="NAME", help="the input's column that identifies each text in the output"
    )
    parser.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="show a progress bar (default: on a terminal)"
    )
    add_reading_flags(parser, TEXT_FORMATS, gold=False)
    add_writing_flags(parser)
    add_pipeline_flags(parser)
    args = parser.parse_intermixed_args(argv)

    if is_shared() and args.quantize is None:
        args.device = own_device(args.device)
    if is_follower():
        from ..jobs.sharding import follow

        pipeline = open_pipeline(args.model, args)
        follow(partial(pipeline.tag, call=read_call(pipeline, args)))
    else:
        with ExitStack() as stack:
            _predict(args, stack)


def _predict(args: argparse.Namespace, stack: ExitStack) -> None:
    if args.output not in (None, "-"):
        check_outside_model(args.output, args.model)
    stack.enter_context(claimed_output(args))
    changes = TypeChanges(args)
    documents = read_texts(args.input, Reading.from_flags(args))
    if args.id_column is not None:
        documents = with_ids(documents, args.id_column)
    spool = None
    if args.input != "-" or args.output is not None:  # from one pipe to another, the input may have no end
        folder = args.output and next(parent for parent in Path(args.output).resolve().parents if parent.exists())
        with naming_full_disk(f"a copy of the input in {folder or tempfile.gettempdir()}"):
            spool = Spool(documents, stack.enter_context(tempfile.TemporaryFile(dir=folder)))  # noqa: SIM115
    resumable = spool and args.output is not None and args.to == "jsonl"
    with unchanged(args.model):
        pipeline, digest = open_pipeline(args.model, args), model_digest(args.model) if resumable else None
    tagger: Callable[..., Any] = partial(pipeline.tag, call=read_call(pipeline, args))
    if is_shared():
        from ..jobs.sharding import leading, tag_shared

        stack.enter_context(leading())
        tagger = partial(tag_shared, tagger, look_ahead=pipeline.look_ahead())

    def tag(remaining: Iterable[Document], done: int = 0) -> Iterator[Document]:
        ahead, behind = tee(remaining)
        # On a terminal, a bar would be drawn among the results.
        show = False if args.progress is None and args.output is None and sys.stdout.isatty() else args.progress
        bar = stack.enter_context(character_bar(spool.characters if spool else None, show=show, done=done))
        results = tagger((document.text for document in ahead), progress=bar.update)
        return (changes.apply(document, found) for found, document in zip(results, behind, strict=True))

    if spool and resumable:
        run = {"input": spool.digest, "model": digest}
        run |= {f"--{name}": getattr(args, name) for name in (*RESULT_FLAGS, "types", "exclude_types", "rename_types")}
        write_resumably(args.output, run, spool, tag)
    else:
        write_output(tag(spool or documents), args)
