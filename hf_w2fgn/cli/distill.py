"""`w2fgn distill`"""

from collections.abc import Sequence

# Written out, because listing the real flags needs torch and fills several screens.
HELP = """\
usage: w2fgn distill TEACHER --train_file F --output_dir DIR [FLAGS]

Train a small, fast student from a trained model, and print the F1, speed and size of both.
The student learns from the annotations, from the teacher's probabilities, and from any unlabelled text.

  --train_file F             an annotated corpus, usually the one that the teacher was trained on
  --validation_file F        picks the best checkpoint; by default a tenth of the training data
  --test_file F              a file to score once, after training
  --unlabeled_file F         more text of the same kind, in any form that `w2fgn predict` reads
  --output_dir DIR           where the student goes

  --layers N                 keep the first N layers of the teacher's encoder; by default 2
  --student ENCODER          use this pretrained encoder instead; with --layers, its first N layers
  --teacher_weight X         the teacher's share of the loss; by default 0.5, and 0 trains the student alone
  --temperature X            above 1, softens the teacher's probabilities; by default 1

  --num_train_epochs N       passes over all the text; by default 10, and up to 100 for a small corpus
  --resume_from_checkpoint   continue from the newest complete checkpoint
  --help_all                 list every flag: these, the sizes of the head, and the others of `w2fgn train`
"""


def main(argv: Sequence[str]) -> None:
    if not argv or {"-h", "--help"} & set(argv):
        print(HELP, end="")
        return

    from ..training.distillation.comparison import comparison_lines
    from ..training.distillation.run import run_distillation
    from ..training.distillation.settings import DistillParser

    parser = DistillParser("w2fgn distill")
    if "--help_all" in argv:
        parser.print_help()
        return
    metrics = run_distillation(*parser.parse_settings(argv))
    if "student" in metrics:  # of several processes, only the first measures
        print(*comparison_lines(metrics["teacher"], metrics["student"]), sep="\n")
