"""`w2fgn predict`"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import InputError
from ..corpus.files import write_corpus
from ..corpus.jsonl import format_record
from ..corpus.texts import TEXT_FORMATS, read_texts
from .tagging import add_pipeline_flags, open_pipeline, tag_records


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="w2fgn predict", description="Find the entities in texts.")
    parser.add_argument("model", help="a trained model's folder or Hub id")
    parser.add_argument(
        "input",
        nargs="?",
        default="-",
        help="a text file or - (one text a line), a folder (one text a file), JSON Lines, CSV or a corpus",
    )
    parser.add_argument("--output", help="the file to write (default: standard output)")
    parser.add_argument("--to", choices=["jsonl"], default="jsonl", help="the output's format")
    parser.add_argument("--format", choices=TEXT_FORMATS, help="the input's format, if its content does not tell")
    parser.add_argument("--text_column", help="the field of JSON Lines or CSV that holds the text (default: text)")
    add_pipeline_flags(parser)
    args = parser.parse_intermixed_args(argv)

    if args.output and args.input != "-" and Path(args.output).resolve().is_relative_to(Path(args.input).resolve()):
        raise InputError(f"The output {args.output} is the input, or lies in its folder. Name another file.")
    records = read_texts(args.input, args.format, args.text_column)
    results = tag_records(open_pipeline(args.model, args), records, args)
    tagged = ({**record, "entities": entities} for record, entities in zip(records, results, strict=True))
    if args.output:
        write_corpus(tagged, args.output, args.to)
    else:
        sys.stdout.writelines(map(format_record, tagged))
