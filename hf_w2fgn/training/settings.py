"""What a training run needs besides its training arguments, and reading all of it from flags or a JSON file."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from transformers import HfArgumentParser
from transformers.hf_argparser import string_to_bool

from ..core.errors import InputError
from ..core.words import WORD_RULES
from ..corpus.loading import FORMATS
from ..corpus.reading import Reading
from ..hub.authors_config import is_authors_config, read_settings, translate_config
from ..hub.command import public_command
from ..runtime.models import ARCHITECTURES
from .arguments import W2FGNTrainingArguments, flag
from .recipes import RECIPE_FOLDER, find_settings


@dataclass
class ModelArguments:
    model_name_or_path: str | None = flag(None, "A pretrained encoder, or a trained model to continue from.")
    architecture: str | None = flag(
        None, "The model to put on an encoder. By default w2ner.", choices=list(ARCHITECTURES)
    )
    attributes: list[str] | None = flag(None, "Attributes of the entities to learn too, such as negated.")
    command: str | None = dataclasses.field(default=None, init=False)  # for the card; the parser sets it


@dataclass
class CorpusArguments:
    train_file: str | None = flag(None, "The annotated training corpus: a file, a folder or a pattern.")
    validation_file: str | None = flag(None, "The dev corpus, which picks the best checkpoint.")
    test_file: str | None = flag(None, "A corpus to score once, after training.")
    dataset_name: str | None = flag(
        None, "A data set's name or folder, whose splits replace any file that is not given."
    )
    validation_share: float = flag(0.1, "With no dev corpus, the share of the training documents to hold back.")
    max_train_samples: int | None = flag(None, "Train on the first N documents.")


@dataclass
class ProcessorArguments:
    word_rule: str | None = flag(
        None, "How text splits into words. By default from the data.", choices=list(WORD_RULES)
    )
    window_size: int | None = flag(None, "Words in a window. By default from the data.")
    window_overlap: int | None = flag(None, "Words that windows share. By default the longest training entity.")
    fold_unknown_words: bool | None = flag(None, "Try an unknown word again in lower case and NFKC. On by default.")
    as_tokenized: bool | None = flag(
        None, "Keep the corpus's own tokens as words, and each of its texts in one window."
    )
    font: str | None = flag(None, "A font file to draw the glyphs with. By default Noto Sans CJK SC.")


def _reading_flags() -> list[tuple[str, Any, Any]]:
    """The reading options, but for `split`: a run takes each of a data set's splits."""
    flags = []
    for own in dataclasses.fields(Reading):
        if own.init and own.name != "split":
            settings: dict[str, Any] = dict(own.metadata, aliases=[f"--{name}" for name in own.metadata["flags"]])
            del settings["flags"]
            kind = bool if settings.pop("switch", False) else list[str] | None if "nargs" in settings else str | None
            settings |= {"choices": list(FORMATS)} if own.name == "format" else {}
            flags.append((own.name, kind, flag(False if kind is bool else None, **settings)))
    return flags


def _config_flags() -> list[tuple[str, Any, Any]]:
    """One flag for each setting of any model. It is None unless given, so that a checkpoint keeps its own values."""
    kinds: dict[str, Any] = {}
    defaults: dict[str, list[str]] = {}
    for architecture, model_class in ARCHITECTURES.items():
        for name, field in model_class.config_class.settings().items():
            kinds[name] = list[int] if isinstance(field.default, tuple) else field.type
            defaults.setdefault(name, []).append(f"{field.default} in a new {architecture}")
    return [(name, kind | None, flag(None, f"{', '.join(defaults[name])}.")) for name, kind in kinds.items()]


DataArguments = dataclasses.make_dataclass("DataArguments", _reading_flags(), bases=(CorpusArguments,))
ConfigArguments = dataclasses.make_dataclass("ConfigArguments", _config_flags())


class SettingsParser(HfArgumentParser):
    groups: list[Any] = [ModelArguments, DataArguments, ProcessorArguments, ConfigArguments, W2FGNTrainingArguments]
    arguments = "[RECIPE | SETTINGS.json] [FLAGS]"

    def __init__(self, prog: str | None = None) -> None:
        super().__init__(self.groups, prog=prog, usage=f"%(prog)s {self.arguments}", allow_abbrev=False)
        self.set_defaults(output_dir=None)
        for action in (action for action in self._actions if action.dest == "attributes"):
            action.nargs = "*"  # HfArgumentParser wants at least one value for a list
        # HfArgumentParser makes a switch of a bool, but not of one that is None unless given.
        for action in [action for action in self._actions if action.type is string_to_bool and action.nargs is None]:
            action.nargs, action.const = "?", True
            self.add_argument(f"--no_{action.dest}", dest=action.dest, action="store_false", default=None)

    def error(self, message: str) -> NoReturn:
        raise InputError(message)

    def parse_settings(self, argv: Sequence[str]) -> tuple[Any, ...]:
        """Read flags. If a recipe or a JSON file of settings comes first, the flags override it."""
        flags, start, base = list(argv), "w2fgn train", []
        if flags and not flags[0].startswith("-"):
            path = find_settings(flags[0])
            from_file = self._read_file(path)
            if path.parent == RECIPE_FOLDER:
                start, base = f"{start} {path.stem}", from_file
            flags = from_file + flags[1:]
        return self.parse_flags(flags, start, base)

    def parse_flags(self, flags: Sequence[str], start: str, base: Sequence[str] = ()) -> tuple[Any, ...]:
        """The card's command begins with `start`, which already implies the flags in `base`."""
        given, unknown = self.parse_known_args(flags)
        if unknown:
            raise InputError(f"Unknown flag or stray value: {' '.join(unknown)}. --help lists the flags.")
        for name in ("model_name_or_path", "train_file", "output_dir"):
            if getattr(given, name, "") is None and not (name == "train_file" and given.dataset_name):
                raise InputError(f"--{name} is required.")
        try:
            groups = self.parse_args_into_dataclasses(list(flags), look_for_args_file=False)
        except ValueError as error:
            raise InputError(str(error)) from error
        groups[0].command = public_command(start, self._actions, given, self.parse_args(base))
        return groups

    def _read_file(self, path: Path) -> list[str]:
        """Spell a file's settings as flags, so that both are checked alike."""
        settings = read_settings(path)
        if is_authors_config(settings):
            settings = translate_config(settings, path)
        flags = []
        for name, value in settings.items():
            if isinstance(value, list):
                flags += [f"--{name}", *map(str, value)] if value else []
            elif value is not None:
                flags.append(f"--{name}={value if isinstance(value, str) else json.dumps(value)}")
        return flags


def given_fields(arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in dataclasses.asdict(arguments).items() if value is not None}
