"""Divide a corpus into training, dev and test files, or into folds for cross-validation. Repeats of a text stay
together, and rare types are spread over the parts.
"""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ..core.documents import Document
from ..corpus.output import check_apart
from ..corpus.reading import StrictReading
from ..corpus.splitting.dealing import split_documents
from ..corpus.writing import WRITERS, write_documents
from ..files import check_output, locked, writing
from ..view.terminal import aligned
from .corpus_flags import add_reading_flags, add_writing_flags, writing_options

logger = logging.getLogger(__name__)


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("input", help="a corpus: a file, a folder, a pattern or a data set")
    parser.add_argument("output", metavar="DIR", help="a new or empty folder")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--shares", type=float, nargs="+", metavar="SHARE", help="train, dev and test (default: 80 10 10)")
    how.add_argument("--folds", type=int, metavar="K", help="write K folders, each with its train and dev files")
    parser.add_argument("--seed", type=int, default=42, help="the same seed gives the same split (default: 42)")
    parser.add_argument(
        "--keep_split", metavar="EARLIER_DIR", help="an earlier split, whose documents stay in their parts and shares"
    )
    add_reading_flags(parser)
    add_writing_flags(parser, "jsonl")
    args = parser.parse_args(argv)
    check_apart(args.output, [args.input, args.text_dir])
    output, options = check_output(args.output, folder=True), writing_options(args)
    with locked(output):
        how_to = {"folds": args.folds, "seed": args.seed, "keep_split": args.keep_split}
        parts = split_documents(args.input, StrictReading.from_flags(args), args.shares, **how_to)
        with writing(check_output(output, folder=True), folder=True) as draft:
            for name, documents in parts.items():
                write_documents(documents, draft / f"{name}{WRITERS[args.to].suffix}", args.to, **options)
    print("\n".join(_lines(parts)))


def _lines(parts: Mapping[str, Sequence[Document]]) -> Iterator[str]:
    """A fold's training data is all the rest, so only its dev data is shown."""
    counts = {
        name: Counter(entity.label for document in documents for entity in document.entities)
        for name, documents in parts.items()
    }
    types = sorted(set().union(*counts.values()))
    shown = [name for name in parts if not name.endswith("/train")]
    rows = [["(documents)", *(len(parts[name]) for name in shown)]]
    rows += [["(entities)", *(counts[name].total() for name in shown)]]
    rows += [[label, *(counts[name][label] for name in shown)] for label in types]
    yield from aligned(["", *shown], rows)
    if missing := [label for label in types if not all(part[label] for part in counts.values())]:
        logger.warning("These types have too few examples to be in every part: %s.", missing)
