"""`w2fgn label`"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from ..corpus.reading import Reading
from ..corpus.texts import TEXT_FORMATS, read_texts
from ..terms.matching import Matcher
from ..terms.reading import read_terms
from .corpus_flags import add_reading_flags, add_writing_flags, claimed_output, write_output


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="w2fgn label", description="Label texts from a term list.")
    parser.add_argument("input", nargs="?", default="-", help="the texts (default: standard input)")
    parser.add_argument("--output", help="the file to write, or a new folder for brat (default: standard output)")
    parser.add_argument("--terms", required=True, metavar="FILE", help="a table with the columns term and type")
    parser.add_argument("--term_type", metavar="TYPE", help="the type of the terms that have none in the list")
    add_reading_flags(parser, TEXT_FORMATS, gold=False)
    add_writing_flags(parser)
    args = parser.parse_intermixed_args(argv)
    with claimed_output(args):
        matcher = Matcher(read_terms(args.terms, args.term_type))
        documents = read_texts(args.input, Reading.from_flags(args))
        write_output(
            (replace(own, annotated_types=()).with_entities(matcher.find(own.text)) for own in documents), args
        )
