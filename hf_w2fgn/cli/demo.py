"""Train a toy model and tag new sentences."""

import argparse
import logging
import shlex
import sys
import tempfile
from pathlib import Path

from ..core.documents import Document
from ..core.errors import InputError
from ..demo.toy import ENCODER, FLAGS, MODEL_FLAGS, SENTENCES
from ..view.tables import table_lines

logger = logging.getLogger(__name__)


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("--architecture", choices=list(MODEL_FLAGS), default="w2ner")
    parser.add_argument("--model_name_or_path", default=ENCODER, help="the encoder (default: %(default)s)")
    parser.add_argument("--output_dir", help="keep the model in this folder")
    parser.add_argument("--overwrite_output_dir", action="store_true", help="replace the model in that folder")
    args = parser.parse_args(argv)
    if args.overwrite_output_dir and not args.output_dir:
        raise InputError("--overwrite_output_dir has no effect without --output_dir. Add that, or remove it.")
    logger.info("Training a toy model on %s and a small model-labelled corpus.", args.model_name_or_path)

    from ..runtime.loading import load_pipeline
    from ..training.run import run_training
    from ..training.settings import SettingsParser

    with tempfile.TemporaryDirectory() as scratch:
        folder = args.output_dir or scratch
        model = [*MODEL_FLAGS[args.architecture], f"--model_name_or_path={args.model_name_or_path}"]
        output = [f"--output_dir={folder}", f"--overwrite_output_dir={args.overwrite_output_dir}"]
        metrics = run_training(*SettingsParser().parse_settings([*FLAGS, *model, *output]), summary=False)
        ner = load_pipeline(folder)
        documents = list(map(Document, SENTENCES, ner.tag(SENTENCES, ner.read_options())))
    print("\nSentences that the model has not seen:\n")
    print(*table_lines(documents), sep="", end="")
    if args.architecture == "fgn":
        print("FGN finds flat entities only, so it misses the nested and discontinuous ones. W2NER finds those too.")
    print(
        f"This model is a toy. It scores {100 * metrics['eval_f1']:.1f} F1 on made-up sentences like those it learned "
        "from,\nand is of no use on real notes. To train on your own corpus, see `w2fgn train --help`."
    )
    if args.output_dir:
        program = shlex.quote(sys.argv[0]) if Path(sys.argv[0]).name == "w2fgn" else "w2fgn"  # it may not be on PATH
        print(f"\nTo try it in your browser, run:\n  {program} serve {shlex.quote(args.output_dir)}")
