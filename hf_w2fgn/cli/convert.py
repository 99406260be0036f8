"""Write a corpus in another format."""

import argparse

from ..corpus.reading import Reading
from ..corpus.texts import read_corpus_or_texts
from .corpus_flags import add_reading_flags, add_writing_flags, claimed_output, write_output


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("input", help="a corpus, or plain texts: a file, a folder, a pattern or a data set")
    parser.add_argument("output", help="the file to write, a new folder for brat, or - for standard output")
    add_reading_flags(parser)
    add_writing_flags(parser)
    args = parser.parse_args(argv)
    with claimed_output(args):
        write_output(read_corpus_or_texts(args.input, Reading.from_flags(args)), args)
