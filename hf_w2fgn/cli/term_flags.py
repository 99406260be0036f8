"""The flags that name a term list, and say how to read it and to link by it. Likewise a table of cues."""

import argparse

from ..corpus.writing import WRITERS

TERM_FLAGS = ("terms", "term_type", "term_encoding", "term_columns")


def add_term_flags(parser: argparse.ArgumentParser, purpose: str) -> None:
    add = parser.add_argument_group("term list").add_argument
    add("--terms", metavar="FILE", help=f"{purpose}: a table, a vocabulary such as UMLS, or a term on each line")
    add("--term_type", "--type", metavar="TYPE", help="the type of the terms that have none in the list")
    add("--term_encoding", metavar="ENCODING", help="the list's, such as gb18030 (default: UTF-8)")
    columns = "the header, or the position from 1, of the term, type, code or name, as in term=concept_name code=1"
    add("--term_columns", nargs="+", metavar="PART=COLUMN", help=columns)


def add_link_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("linking")
    add = group.add_argument
    add("--examples", metavar="FILE", help="a corpus whose entities people have coded; they outrank the list")
    add("--encoder", help="a sentence encoder that reranks the candidate codes, such as SapBERT")
    add("--code_threshold", type=float, metavar="SCORE", help="the lowest probability that gets a code (default: 0.5)")
    return group


def add_cue_flags(parser: argparse.ArgumentParser, default: str) -> None:
    add = parser.add_argument_group("cues").add_mutually_exclusive_group().add_argument
    purpose = "mark what is negated, uncertain, hypothetical or about the family, by our table of cues or yours"
    add("--cues", nargs="?", const=True, metavar="FILE", help=f"{purpose} (default: {default})")
    add("--no_cues", action="store_false", dest="cues", default=None, help="use no cues")


def settle_cues(args: argparse.Namespace) -> None:
    """Unless they are asked for, an output that cannot hold attributes gets none."""
    if args.cues is None and not WRITERS[args.to].attributes:
        args.cues = False


def cue_file(args: argparse.Namespace) -> str | None:
    return args.cues if isinstance(args.cues, str) else None
