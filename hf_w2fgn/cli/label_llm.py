"""`w2fgn label --llm`"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..core.documents import Document
from ..core.errors import InputError
from ..core.streams import character_bar
from ..corpus.output import check_apart
from ..corpus.reading import Reading
from ..corpus.renaming import TypeChanges
from ..corpus.texts import read_texts, with_ids
from ..corpus.writing import WRITERS
from ..files import naming_full_disk
from ..jobs.spool import Spool
from ..labelling.client import KEY_VARIABLE, TIMEOUT
from ..labelling.llm import CONCURRENCY, Labeller
from .corpus_flags import claimed_output, write_output


def add_llm_flags(parser: argparse.ArgumentParser) -> None:
    about = f"The key, if the server needs one, is in the environment variable {KEY_VARIABLE}."
    add = parser.add_argument_group("language model", about).add_argument
    add("--llm", metavar="URL", help="send the texts to this OpenAI-compatible server, as in http://localhost:8000/v1")
    add("--llm_model", metavar="NAME", help="the name by which the server knows the model")
    add(
        "--describe",
        nargs="+",
        action="extend",
        metavar="TYPE=PHRASE",
        help='each type to find, as in "Drug=a medicine"',
    )
    add("--examples", metavar="FILE", help="a few annotated texts, which go with every request")
    add("--llm_options", metavar="JSON", help="""further fields of each request, such as '{"temperature": 0}'""")
    add(
        "--llm_concurrency",
        type=int,
        default=CONCURRENCY,
        metavar="N",
        help="requests at a time (default: %(default)s)",
    )
    add(
        "--llm_timeout",
        type=float,
        default=TIMEOUT,
        metavar="SECONDS",
        help="how long to wait for an answer (default: %(default)g)",
    )


def label_with_llm(args: argparse.Namespace) -> None:
    with claimed_output(args), ExitStack() as stack:
        output = args.output and Path(args.output).resolve()
        answers_file = output and f"{output}.answers"
        for name in filter(None, [args.output, answers_file]):
            check_apart(name, [args.input, args.examples])
        settings = args.llm_options, args.llm_concurrency, args.llm_timeout
        labeller = Labeller(args.llm, args.llm_model, args.describe, args.examples, *settings, answers_file)
        changes = TypeChanges(args)
        dropped = changes.check(labeller.types, "--describe")
        kept = tuple(name for name in labeller.types if name not in dropped)
        documents = read_texts(args.input, Reading.from_flags(args))
        if args.id_column is not None:
            documents = with_ids(documents, args.id_column)
        spool = None
        if args.input != "-" or output:  # so that a mistake on the last line shows before anything is paid for
            with naming_full_disk("a copy of the input"):
                spool = Spool(documents, stack.enter_context(tempfile.TemporaryFile(dir=output and output.parent)))
        show = False if args.progress is None and not output and sys.stdout.isatty() else args.progress
        bar = stack.enter_context(character_bar(spool.characters if spool else None, show=show))
        can_mark, had_output = WRITERS[args.to].unannotated, output and output.exists()

        def results() -> Iterator[Document]:
            for document in labeller.label(spool or documents):
                bar.update(len(document.text))
                if document.annotated:
                    yield changes.apply(replace(document, annotated_types=kept), document.entities)
                elif can_mark:
                    yield document
            if labeller.failures and not labeller.counts["labelled"] and (had_output or not can_mark):
                raise InputError("No text was labelled, so nothing is written.")

        write_output(results(), args)
    if failed := labeller.failures.total():
        fate = "are left unannotated" if can_mark else f"are left out, as {args.to} cannot mark them as unannotated"
        run = "Delete the folder, and run" if args.to == "brat" else "Run"
        fix = f"{run} the same command again" if output else "With --output, a second run would be able"
        raise InputError(f"{failed} texts {fate}. {fix} to ask only for those.")
