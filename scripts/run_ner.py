#!/usr/bin/env python
"""Fine-tune a model for named-entity recognition, in the manner of transformers' example scripts.

    python scripts/run_ner.py --model_name_or_path google-bert/bert-base-chinese \\
        --train_file train.bmes --validation_file dev.bmes --output_dir runs/resume
    python scripts/run_ner.py settings.json

It takes the flags of `w2fgn train`, and `--help` lists them all. To change how a run goes, copy `run_training`.
"""

import json
import sys
from collections.abc import Sequence

from hf_w2fgn.cli.main import run_command
from hf_w2fgn.training.run import leave_process_group, run_training
from hf_w2fgn.training.settings import SettingsParser


def main(argv: Sequence[str]) -> None:
    model_args, data_args, processor_args, config_args, training_args = SettingsParser().parse_settings(argv)
    metrics = run_training(model_args, data_args, processor_args, config_args, training_args)
    if training_args.process_index == 0:
        print(json.dumps(metrics, indent=2))
    leave_process_group()


if __name__ == "__main__":
    sys.exit(run_command(main, sys.argv[1:]))
