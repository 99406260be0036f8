"""`w2fgn predict`"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from ..corpus.texts import TEXT_FORMATS, read_texts
from .corpus_flags import add_reading_flags, add_writing_flags, prepare_output, reading_from, write_output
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
    parser.add_argument("--output", help="the file to write, or a new folder for brat (default: standard output)")
    add_reading_flags(parser, TEXT_FORMATS, gold=False)
    add_writing_flags(parser)
    add_pipeline_flags(parser)
    args = parser.parse_intermixed_args(argv)

    prepare_output(args)
    records = read_texts(args.input, replace(reading_from(args), types=None))
    results = tag_records(open_pipeline(args.model, args), records, args)
    write_output(({**record, "entities": entities} for record, entities in zip(records, results, strict=True)), args)
