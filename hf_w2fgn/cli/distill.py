"""Train a small, fast student from a trained model, and print the F1, speed and size of both. The student learns from
the annotations, usually the teacher's own, from the teacher's probabilities, and from any unlabelled text.
"""

import argparse

from ..training.flags import short_help

USAGE = "w2fgn distill TEACHER --train_file F --output_dir DIR [FLAGS]"
SHOWN = {
    "data": "train_file validation_file test_file unlabeled_file",
    "student": "tiny copies layers student teacher_weight temperature",
    "training": "output_dir num_train_epochs resume_from_checkpoint",
}


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    if not argv or {"-h", "--help"} & set(argv):
        print(short_help(USAGE, str(parser.description), SHOWN), end="")
        return

    from ..training.distillation.comparison import comparison_lines
    from ..training.distillation.run import run_distillation
    from ..training.distillation.settings import DistillParser
    from ..training.run import leave_process_group

    settings_parser = DistillParser(parser.prog)
    if "--help_all" in argv:
        settings_parser.print_help()
        return
    metrics = run_distillation(*settings_parser.parse_settings(argv))
    if "student" in metrics:  # of several processes, only the first measures
        print(*comparison_lines(metrics["teacher"], metrics["student"]), sep="\n")
    leave_process_group()
