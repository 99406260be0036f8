"""`w2fgn evaluate`"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..corpus.files import READERS, read_corpus
from ..corpus.source import Source
from ..training.metrics import score_entities
from .tagging import PIPELINE_FLAGS, add_pipeline_flags, open_pipeline, tag_records


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="w2fgn evaluate",
        usage="%(prog)s (MODEL | --predictions FILE) FILE [FLAGS]",
        description="Give exact-match precision, recall and F1 on an annotated file.",
    )
    parser.add_argument("paths", nargs="+", metavar="MODEL FILE", help="a model's folder or Hub id; the gold file")
    parser.add_argument("--predictions", metavar="FILE", help="score this output of `predict` in place of a model")
    parser.add_argument("--format", choices=list(READERS), help="the gold's format, if its content does not tell")
    parser.add_argument("--json", action="store_true", help="print JSON, with scores from 0 to 1")
    add_pipeline_flags(parser)
    args = parser.parse_intermixed_args(argv)
    if len(args.paths) != (1 if args.predictions else 2):
        parser.error("give the gold file, and either a model before it or --predictions")
    if args.predictions and (given := [name for name in PIPELINE_FLAGS if getattr(args, name) is not None]):
        parser.error(f"--{given[0]} needs a model, and has no effect on --predictions")

    gold = read_corpus(Source.from_path(Path(args.paths[-1])), args.format)
    if args.predictions:
        scores = score_entities(read_corpus(Source.from_path(Path(args.predictions))), gold)
    else:
        from ..training.coverage import report_coverage
        from ..training.data import WindowDataset

        pipeline = open_pipeline(args.paths[0], args)
        report_coverage(WindowDataset(gold, pipeline.processor), pipeline.processor, "gold")
        scores = score_entities(tag_records(pipeline, gold, args), gold)
    print(json.dumps(scores, indent=2, ensure_ascii=False) if args.json else format_scores(scores))


def format_scores(scores: dict[str, Any]) -> str:
    # The type comes last, where the width of its characters cannot upset the columns.
    rows = [
        f"{100 * row['precision']:9.2f}{100 * row['recall']:8.2f}{100 * row['f1']:8.2f}"
        f"{row['gold']:8}{row['predicted']:11}  {label if label.isprintable() else repr(label)}"
        for label, row in [*scores["by_type"].items(), ("(all)", scores)]
    ]
    return "\n".join(["precision  recall      F1    gold  predicted  type", *rows])
