"""`w2fgn label --llm`"""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..core.documents import Document
from ..core.errors import InputError
from ..core.tagger import Progress
from ..corpus.output import check_apart
from ..corpus.renaming import TypeChanges
from ..corpus.writing import WRITERS
from ..labelling.client import KEY_VARIABLE, TIMEOUT
from ..labelling.llm import CONCURRENCY, Labeller
from ..runtime.steps import Steps
from .streaming import Stream
from .term_flags import cue_file

LLM_FLAGS = ("llm_model", "describe", "examples", "llm_options", "llm_concurrency", "llm_timeout")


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
    add("--llm_concurrency", type=int, metavar="N", help=f"requests at a time (default: {CONCURRENCY})")
    add("--llm_timeout", type=float, metavar="SECONDS", help=f"how long to wait for an answer (default: {TIMEOUT:g})")


def label_with_llm(args: argparse.Namespace) -> None:
    output = None if args.output in (None, "-") else Path(args.output).resolve()
    answers_file = None if output is None else f"{output}.answers"
    for name in (args.output, answers_file) if answers_file else ():
        check_apart(name, [args.input, args.examples])
    with ExitStack() as stack:
        stream, steps = Stream(args, stack, cue_file(args)), Steps(cues=args.cues)
        stream.is_resumable = False  # the answers file does that for any format, and knows what failed
        concurrency = CONCURRENCY if args.llm_concurrency is None else args.llm_concurrency
        settings = args.llm_options, concurrency, TIMEOUT if args.llm_timeout is None else args.llm_timeout
        labeller = Labeller(args.llm, args.llm_model, args.describe, args.examples, *settings, answers_file)
        changes = TypeChanges(args)
        changes.check(labeller.types, "--describe")
        writer = WRITERS[args.to]
        # Every type in the output is complete, so nothing is lost where a format cannot list them.
        kept = tuple(filter(changes.keeps, labeller.types)) if writer.annotated_types else None
        can_mark, had_output = writer.unannotated, output is not None and output.exists()

        def label(documents: Iterable[Document], progress: Progress) -> Iterator[Document]:
            for document in labeller.label(documents):
                progress(len(document.text))
                if document.annotated:
                    yield changes.apply(replace(document, annotated_types=kept), document.entities)
                elif can_mark:
                    yield document
            if labeller.failures and not labeller.counts["labelled"] and (had_output or not can_mark):
                raise InputError("No text was labelled, so the output is left as it was.")

        stack.callback(labeller.report)
        stream.write(lambda documents, progress: steps.finish(label(documents, progress)), {})
    if failed := labeller.failures.total():
        fate = "unannotated" if can_mark else f"out, as {args.to} cannot mark them as unannotated"
        run = "Move the folder away, and run" if args.to == "brat" else "Run"
        fix = f"{run} the same command again to ask" if output else "With --output, a second run would ask"
        total = failed + labeller.counts["labelled"]
        raise InputError(f"{failed} of {total} texts are left {fate}. {fix} only for those.")
