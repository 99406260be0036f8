"""The settings of a distillation, from flags or from keywords."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...core.errors import InputError
from ..arguments import W2FGNTrainingArguments
from ..flags import CorpusArguments, DistillArguments, WindowArguments, flag
from ..settings import ConfigArguments, SettingsParser

# Nothing of a tiny student but its embeddings is pretrained.
TINY_TRAINING = {"learning_rate": 3e-3, "head_learning_rate": 3e-3, "per_device_train_batch_size": 16}


@dataclass
class StudentTrainingArguments(W2FGNTrainingArguments):
    learning_rate: float = flag(5e-5, "The encoder's peak learning rate.")
    joint_training: bool = flag(True, "Train an FGN student's encoder and head together, in one stage.")

    def __post_init__(self) -> None:
        self.joint_training = self.joint_training and not self.freeze_encoder
        super().__post_init__()


class DistillParser(SettingsParser):
    groups = [DistillArguments, CorpusArguments, WindowArguments, ConfigArguments, StudentTrainingArguments]
    arguments = "TEACHER [FLAGS]"

    def suit_student(self, is_tiny: bool) -> None:
        self.set_defaults(**TINY_TRAINING if is_tiny else {})

    def parse_settings(self, argv: Sequence[str]) -> tuple[Any, ...]:
        if not argv or argv[0].startswith("-"):
            raise InputError("Name the teacher first: w2fgn distill TEACHER --train_file F --output_dir DIR")
        self.suit_student(self.parse_known_args(argv[1:])[0].tiny)
        return argv[0], *self.parse_flags(argv[1:], "w2fgn distill TEACHER")


def from_keywords(settings: dict[str, Any]) -> tuple[Any, ...]:
    settings = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in settings.items()}
    parser = DistillParser()
    parser.suit_student(bool(settings.get("tiny")))
    defaults = vars(parser.parse_args([]))
    if unknown := sorted(settings.keys() - defaults.keys()):
        raise InputError(f"distill has no setting {', '.join(unknown)}. `w2fgn distill --help_all` lists them.")
    if settings.get("train_file") is None and settings.get("dataset_name") is None:
        raise InputError("distill needs a train_file or a dataset_name.")
    return parser.make_groups(defaults | settings)
