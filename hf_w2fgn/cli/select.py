"""Choose the texts that are most worth annotating: those with most expected errors for each word, or without a model
the most varied. Near-duplicates are skipped.
"""

import argparse

from ..core.errors import InputError, check_count
from ..core.text_streams import character_bar
from ..corpus.output import check_apart
from ..corpus.reading import Reading
from ..corpus.renaming import TypeChanges
from ..corpus.texts import read_texts, with_ids
from ..labelling.selecting import select
from ..runtime.model_files import check_outside_model
from .corpus_flags import claimed_output, refuse_flags, write_output
from .streaming import add_stream_flags
from .tagging import PIPELINE_FLAGS, add_pipeline_flags, open_chain


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    add = parser.add_argument
    add("--model", help="a trained model, which chooses the texts and suggests their entities")
    add("--count", type=int, default=50, metavar="N", help="how many texts to choose (default: %(default)s)")
    add("--exclude", nargs="+", action="extend", default=[], metavar="FILE", help="corpora or texts that are done")
    add("--seed", type=int, default=42, help="without a model, it draws the sample to choose from (default: 42)")
    add_stream_flags(parser)
    add_pipeline_flags(parser)
    args = parser.parse_intermixed_args(argv)
    check_count("--count", args.count)
    if args.model is None:
        refuse_flags(parser, args, PIPELINE_FLAGS, "needs --model")
    else:
        refuse_flags(parser, args, ["seed"], "has no effect with --model, which reads every text")
    with claimed_output(args):
        if args.output is not None:
            check_apart(args.output, args.exclude)
            if args.model is not None:
                check_outside_model(args.output, args.model)
        pool = read_texts(args.input, Reading.from_flags(args), with_suggestions=args.model is None)
        pool = pool if args.id_column is None else with_ids(pool, args.id_column)
        done = [document.text for name in args.exclude for document in read_texts(name)]
        chain = None if args.model is None else open_chain(args.model, args)
        tagger, call, args.heads = (chain.tagger, chain.call, chain.processor) if chain else (None, None, None)
        with character_bar(None, show=args.progress) as bar:
            chosen = select(pool, args.count, done, tagger, call, seed=args.seed, progress=bar.update)
        if not chosen:
            raise InputError(f"{args.input} has no text that is not done. Give other texts.")
        changes = TypeChanges(args)
        write_output([changes.apply(doc, doc.entities) if doc.annotated else doc for doc in chosen], args)
