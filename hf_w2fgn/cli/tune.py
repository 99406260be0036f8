"""Calibrate a model's scores and set its thresholds on dev data, without training. The default aim is the best F1."""

import argparse
import json
import logging

from ..core.errors import InputError
from ..corpus.loading import read_corpus
from ..corpus.reading import Reading, StrictReading
from ..corpus.renaming import TypeChanges
from ..runtime.loading import load_pipeline
from ..runtime.tuning import store_threshold, tune_model
from ..view.tables import printable
from ..view.tuning_table import tuning_lines
from .corpus_flags import add_reading_flags, refuse_flags
from .main import print_report
from .tagging import Thresholds, add_device_flags, add_overlap_flags

logger = logging.getLogger(__name__)


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("model", help="a trained model's folder or Hub id, or an export")
    parser.add_argument("dev", nargs="?", help="an annotated corpus that the model was not trained on")
    parser.add_argument("--output_dir", required=True, metavar="DIR", help="a new or empty folder, or the model's own")
    aim = parser.add_mutually_exclusive_group()
    aim.add_argument("--min_recall", type=float, metavar="R", help="reach this recall, from 0 to 1")
    aim.add_argument("--min_precision", type=float, metavar="P", help="reach this precision, from 0 to 1")
    aim.add_argument("--threshold", action=Thresholds, metavar="[TYPE=]SCORE", help="store this one, with no dev data")
    parser.add_argument("--by_type", action="store_true", help="give each entity type its own threshold")
    parser.add_argument("--json", action="store_true", help="print JSON, with scores from 0 to 1")
    add_reading_flags(parser)
    add_overlap_flags(group := parser.add_argument_group("tagging"))
    add_device_flags(group)
    args = parser.parse_intermixed_args(argv)

    if (args.dev is None) == (args.threshold is None):
        raise InputError("Give either dev data, to choose a threshold on, or the --threshold to store.")
    if args.dev is None:
        refuse_flags(parser, args, ["by_type", "json", "batch_size", *Reading.options()], "needs dev data")
        store_threshold(args.model, args.threshold, args.output_dir, args.allow_overlaps, args.allow_gaps)
        return logger.info("Saved the model with that threshold in %s.", args.output_dir)
    names = ("min_recall", "min_precision", "by_type", "allow_overlaps", "allow_gaps", "device", "batch_size")
    dev = read_corpus(args.dev, reading := StrictReading.from_flags(args))
    if reading.taken_as_renamed:
        known = load_pipeline(args.model, device="cpu").processor.entity_types
        TypeChanges(args).check_no_merge("the model", known, reading.taken_as_renamed)
    result = tune_model(args.model, dev, args.output_dir, **{name: getattr(args, name) for name in names})
    print_report(json.dumps(result, indent=2, ensure_ascii=False) if args.json else "\n".join(tuning_lines(result)))
    for note in result["notes"] if result["met"] else result["notes"][:-1]:
        logger.warning(printable(note))
    if not result["met"]:
        raise InputError(result["notes"][-1])
    logger.info("Saved the tuned model in %s.", args.output_dir)
