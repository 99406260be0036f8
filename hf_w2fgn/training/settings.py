"""What a training run needs besides its training arguments, and reading all of it from flags or a JSON file."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from transformers import HfArgumentParser

from ..core.configuration_w2ner import W2NERConfig
from ..core.errors import InputError
from ..core.loading import ARCHITECTURES
from ..core.words import WORD_RULES
from ..corpus.files import READERS
from ..corpus.source import Source
from .arguments import W2FGNTrainingArguments, flag


@dataclass
class ModelArguments:
    model_name_or_path: str | None = flag(None, "A pretrained encoder, or a trained checkpoint to go on from.")
    architecture: str = flag("w2ner", "The model to put on an encoder.", choices=list(ARCHITECTURES))


@dataclass
class DataArguments:
    train_file: str | None = flag(None, "The annotated training file.")
    validation_file: str | None = flag(None, "The dev file, which picks the best checkpoint.")
    test_file: str | None = flag(None, "A file to score once, after training.")
    format: str | None = flag(None, "The files' format, if their content does not tell.", choices=list(READERS))
    max_train_samples: int | None = flag(None, "Train on the first so many documents.")


@dataclass
class ProcessorArguments:
    word_rule: str | None = flag(
        None, "How text splits into words. By default from the data.", choices=list(WORD_RULES)
    )
    window_size: int | None = flag(None, "Words in a window. By default from the data.")
    window_overlap: int | None = flag(None, "Words that windows share. By default the longest training entity.")
    fold_unknown_words: bool | None = flag(None, "Try an unknown word again in lower case and NFKC. On by default.")


# One flag for each field of the config. It is None unless given, so that a checkpoint keeps its own values.
ConfigArguments = dataclasses.make_dataclass(
    "ConfigArguments",
    [
        (
            name,
            (kind if isinstance(kind, type) else list[int]) | None,
            flag(None, f"{getattr(W2NERConfig, name)} in a new model."),
        )
        for name, kind in W2NERConfig.__annotations__.items()
    ],
)


class SettingsParser(HfArgumentParser):
    def __init__(self, prog: str | None = None) -> None:
        groups = [ModelArguments, DataArguments, ProcessorArguments, ConfigArguments, W2FGNTrainingArguments]
        super().__init__(groups, prog=prog, usage="%(prog)s [SETTINGS.json] [FLAGS]", allow_abbrev=False)  # type: ignore[arg-type]
        self.set_defaults(output_dir=None)

    def error(self, message: str) -> NoReturn:
        raise InputError(message)

    def parse_settings(self, argv: Sequence[str]) -> tuple[Any, ...]:
        """Read flags. If a JSON file of settings comes first, the flags override it."""
        flags = list(argv)
        if flags and not flags[0].startswith("-"):
            flags = self._read_file(Path(flags[0])) + flags[1:]
        given, unknown = self.parse_known_args(flags)
        if unknown:
            raise InputError(f"Unknown flag or stray value: {' '.join(unknown)}. --help lists the flags.")
        for name in ("model_name_or_path", "train_file", "output_dir"):
            if getattr(given, name) is None:
                raise InputError(f"--{name} is required.")
        try:
            return self.parse_args_into_dataclasses(flags, look_for_args_file=False)
        except ValueError as error:
            raise InputError(str(error)) from error

    def _read_file(self, path: Path) -> list[str]:
        """Spell a file's settings as flags, so that both are checked alike."""
        source = Source.from_path(path)
        settings = source.parse_json(source.text, 1, "The settings are one JSON object, with flag names as keys.")
        if not isinstance(settings, dict):
            raise InputError(f"{path} must hold one JSON object, with flag names as keys.")
        flags = []
        for name, value in settings.items():
            if isinstance(value, list):
                flags += [f"--{name}", *map(str, value)] if value else []
            elif value is not None:
                flags.append(f"--{name}={value if isinstance(value, str) else json.dumps(value)}")
        return flags


def given_fields(arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in dataclasses.asdict(arguments).items() if value is not None}
