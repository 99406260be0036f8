"""The flags that name a term list, and say how to read it."""

import argparse

TERM_FLAGS = ("terms", "term_type", "term_encoding")


def add_term_flags(parser: argparse.ArgumentParser, purpose: str) -> None:
    add = parser.add_argument_group("term list").add_argument
    add("--terms", metavar="FILE", help=f"{purpose}: a table with the columns term and type, or a term on each line")
    add("--term_type", "--type", metavar="TYPE", help="the type of the terms that have none in the list")
    add("--term_encoding", metavar="ENCODING", help="the list's, such as gb18030 (default: UTF-8)")
