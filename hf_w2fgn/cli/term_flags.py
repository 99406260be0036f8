"""The flags that name a term list, and say how to read it and to link by it."""

import argparse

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
