"""The settings of a distillation, from flags or from keywords."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...core.errors import InputError, check_count
from ..arguments import W2FGNTrainingArguments, flag
from ..settings import ConfigArguments, DataArguments, ProcessorArguments, SettingsParser


@dataclass
class DistillArguments:
    layers: int | None = flag(None, "Keep the first N layers of the encoder. By default 2 of the teacher's.")
    student: str | None = flag(None, "A pretrained encoder for the student, instead of the teacher's layers.")
    unlabeled_file: str | None = flag(None, "Texts without annotations, in any form that `w2fgn predict` reads.")
    teacher_weight: float = flag(
        0.5, "The teacher's share of the loss. With 0, the student learns from the gold alone."
    )
    temperature: float = flag(1.0, "Above 1, this softens the teacher's probabilities.")
    command: str | None = dataclasses.field(default=None, init=False)  # for the card; the parser sets it

    def __post_init__(self) -> None:
        if self.layers is not None:
            check_count("layers", self.layers)
        if not 0 <= self.teacher_weight <= 1:
            raise InputError(f"teacher_weight must be from 0 to 1, not {self.teacher_weight}.")
        if not 0 < self.temperature < float("inf"):
            raise InputError(f"temperature must be more than 0, not {self.temperature}.")


@dataclass
class StudentTrainingArguments(W2FGNTrainingArguments):
    learning_rate: float = flag(5e-5, "The encoder's peak learning rate.")
    joint_training: bool = flag(True, "Train an FGN student's encoder and head together, in one stage.")

    def __post_init__(self) -> None:
        self.joint_training = self.joint_training and not self.freeze_encoder
        super().__post_init__()


GROUPS: list[Any] = [DistillArguments, DataArguments, ProcessorArguments, ConfigArguments, StudentTrainingArguments]


class DistillParser(SettingsParser):
    groups = GROUPS
    arguments = "TEACHER [FLAGS]"

    def parse_settings(self, argv: Sequence[str]) -> tuple[Any, ...]:
        if not argv or argv[0].startswith("-"):
            raise InputError("Name the teacher first: w2fgn distill TEACHER --train_file F --output_dir DIR")
        return argv[0], *self.parse_flags(argv[1:], "w2fgn distill TEACHER")


def from_keywords(settings: dict[str, Any]) -> list[Any]:
    """One instance of each of GROUPS."""
    settings = {name: os.fspath(own) if isinstance(own, os.PathLike) else own for name, own in settings.items()}
    names = [{field.name for field in dataclasses.fields(group) if field.init} for group in GROUPS]
    if unknown := sorted(settings.keys() - set().union(*names)):
        raise InputError(f"distill has no setting {', '.join(unknown)}. `w2fgn distill --help_all` lists them.")
    if settings.get("train_file") is None and settings.get("dataset_name") is None:
        raise InputError("distill needs a train_file or a dataset_name.")
    return [
        group(**{name: settings[name] for name in own & settings.keys()})
        for group, own in zip(GROUPS, names, strict=True)
    ]
