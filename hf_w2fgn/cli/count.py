"""Count the documents and mentions of each code. What is denied, doubted, supposed or the family's is counted apart."""

import argparse
import sys
from pathlib import Path

from ..corpus.formats.plain_table import format_among
from ..corpus.output import check_apart
from ..corpus.reading import Reading
from ..counts.counting import count_mentions
from ..counts.mentions import Mentions
from ..counts.writing import count_lines, write_counts
from ..files import check_output, locked
from .corpus_flags import add_reading_flags
from .term_flags import add_cue_flags, cue_file


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    add = parser.add_argument
    inputs = "outputs of label, predict or link, oldest first (default: JSON Lines on standard input)"
    add("inputs", nargs="*", default=["-"], metavar="ENTITIES", help=inputs)
    add("--by", nargs="+", default=[], metavar="COLUMN", help="split the counts by these columns")
    add("--output", help="an .xlsx, .csv, .tsv, .parquet or .jsonl file (default: a list on a terminal, or else CSV)")
    add_cue_flags(parser, "on")
    add_reading_flags(parser)
    args = parser.parse_args(argv)
    mentions = Mentions(args.inputs, args.cues, Reading.from_flags(args))
    if args.output in (None, "-"):
        counts = count_mentions(mentions, args.by)
        sys.stdout.writelines(count_lines(counts, for_terminal=sys.stdout.isatty()))
        return
    format_among(args.output)
    check_apart(args.output, [*args.inputs, cue_file(args)])
    check_output(args.output)
    with locked(Path(args.output)):
        write_counts(count_mentions(mentions, args.by), args.output)
