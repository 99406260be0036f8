"""Write a model as a Python package that runs on ONNX Runtime, with no torch."""

import argparse
import shlex
from pathlib import Path

from ..corpus.loading import read_corpus
from ..corpus.reading import Reading, StrictReading
from .corpus_flags import add_reading_flags, refuse_flags


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("model", help="a trained model's folder or Hub id")
    parser.add_argument("output_dir", metavar="DIR", help="a new or empty folder")
    parser.add_argument("--name", default="my_ner", help="the package's name, for `import` (default: %(default)s)")
    parser.add_argument("--quantize", choices=["int8"], help="use 8-bit integers: faster, and a third of the size")
    parser.add_argument(
        "--validation_file",
        help="an annotated corpus, to compare the export with the model, and to meet its aim again after int8",
    )
    add_reading_flags(parser)
    args = parser.parse_intermixed_args(argv)
    if args.validation_file is None:
        refuse_flags(parser, args, Reading.options(), "needs --validation_file")

    from ..export.changes import describe_changes
    from ..export.writing import export_model

    gold = args.validation_file and read_corpus(args.validation_file, StrictReading.from_flags(args))
    report = export_model(args.model, args.output_dir, name=args.name, quantize=args.quantize, validation=gold)
    print(f"Wrote {args.output_dir} ({report['bytes'] / 1e6:,.1f} MB).")
    print(f"On sample texts, its logits differ from the checkpoint's by {report['error']:.2%}.")
    if "lost" in report:
        print(describe_changes(report, "validation" if gold else "made-up"))
    for measure in sorted(report.keys() & {"recall", "precision"}):
        print(f"Tuned again for its aim, it has a {measure} of {report[measure]:.1%}.")
    if "f1" in report:
        print(
            f"F1 of the checkpoint: {100 * report['checkpoint_f1']:.2f}\nF1 of the export:     {100 * report['f1']:.2f}"
        )
    folder = args.output_dir if Path(args.output_dir).is_absolute() else f"./{Path(args.output_dir).as_posix()}"
    print(f"Install it with: pip install {shlex.quote(folder)}")
