"""Turn a model of the W2NER authors' code into a checkpoint."""

import argparse
from pathlib import Path


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("model_pt", type=Path, help="the weights; no code in the file is run")
    parser.add_argument("--config", type=Path, required=True, help="the JSON config that it was trained with")
    parser.add_argument("--train_file", type=Path, required=True, help="its train.json, which gives the labels")
    parser.add_argument("--validation_file", "--dev_file", type=Path, help="its dev.json, on which it is scored")
    parser.add_argument("--test_file", type=Path, help="its test.json, which may add labels")
    parser.add_argument("--model_name_or_path", help="the encoder, in place of the config's bert_name")
    parser.add_argument("--output_dir", type=Path, required=True, help="a new or empty folder")
    args = parser.parse_args(argv)

    from ..hub.importing import import_w2ner

    files = [file for file in (args.train_file, args.validation_file, args.test_file) if file is not None]
    import_w2ner(args.model_pt, args.config, files, args.output_dir, args.model_name_or_path)
