"""Reading a run's settings from flags, a recipe or a JSON file."""

import argparse
import dataclasses
import json
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from transformers import HfArgumentParser, PreTrainedConfig
from transformers.hf_argparser import string_to_bool

from ..core.configuration_slices import Slices
from ..core.errors import InputError
from ..corpus.loading import FORMATS
from ..corpus.reading import Reading
from ..hub.authors_config import is_authors_config, read_settings, translate_config
from ..hub.command import public_command
from ..runtime.models import ARCHITECTURES
from .arguments import W2FGNTrainingArguments
from .flags import (
    CorpusArguments,
    GlyphArguments,
    ModelArguments,
    ProcessorArguments,
    RunArguments,
    check_options,
    flag,
    rules_of,
)
from .recipes import RECIPE_FOLDER, find_settings

logger = logging.getLogger(__name__)

PUBLIC_READING = ("types", "encoding", "text_column", "label_column")  # a card may show their text


def _config_flags() -> list[tuple[str, Any, Any]]:
    """One flag for each setting of any model. It is None unless given, so that a checkpoint keeps its own values."""
    kinds: dict[str, Any] = {}
    defaults: dict[str, list[str]] = {}
    for architecture, model_class in ARCHITECTURES.items():
        for name, field in model_class.config_class.settings().items():
            kinds[name] = list[int] if isinstance(field.default, tuple) else field.type
            defaults.setdefault(name, []).append(f"{field.default} in a new {architecture}")
    del kinds["use_glyphs"]  # GlyphArguments has it
    return [(name, kind | None, flag(None, f"{', '.join(defaults[name])}.")) for name, kind in kinds.items()]


ConfigArguments = dataclasses.make_dataclass("ConfigArguments", _config_flags(), bases=(GlyphArguments,))


class _Switch(argparse.Action):
    """Like transformers' switches, it may take a value, as it does from a settings file."""

    def __init__(self, **options: Any) -> None:
        super().__init__(nargs="?", const=True, type=string_to_bool, **options)

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, values)


class SettingsParser(HfArgumentParser):
    groups: list[Any] = [ModelArguments, CorpusArguments, ProcessorArguments, ConfigArguments, W2FGNTrainingArguments]
    arguments = "[RECIPE | SETTINGS.json] [FLAGS]"

    def __init__(self, prog: str | None = None) -> None:
        super().__init__(self.groups, prog=prog, usage=f"%(prog)s {self.arguments}", allow_abbrev=False)
        self.register("action", "store_true", _Switch)
        Reading.add_flags(self, FORMATS, without=["split"])  # a run takes each of a data set's splits
        self.add_argument("--config_name", help=argparse.SUPPRESS)  # --dataset_config_name, by its keyword
        nargs = {
            option.name: option.metadata.get("nargs") for group in self.groups for option in dataclasses.fields(group)
        }
        for action in self._actions:
            if nargs.get(action.dest) == "*":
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
            from_file = _read_flags(path)
            if path.parent == RECIPE_FOLDER:
                start, base = f"{start} {path.stem}", from_file
            flags = from_file + flags[1:]
        return self.parse_flags(flags, start, base)

    def parse_flags(self, flags: Sequence[str], start: str, base: Sequence[str] = ()) -> tuple[Any, ...]:
        """The card's command begins with `start`, which already implies the flags in `base`."""
        flags = [re.sub(r"(?<=^--)[\w-]+(?==|$)", lambda name: name[0].replace("-", "_"), flag) for flag in flags]
        given, unknown = self.parse_known_args(flags)
        if unknown:
            raise InputError(f"Unknown flag or stray value: {' '.join(unknown)}. --help lists the flags.")
        for name in ("model_name_or_path", "train_file", "output_dir"):
            if getattr(given, name, "") is None and not (name == "train_file" and given.dataset_name):
                raise InputError(f"--{name} is required.")
        try:
            groups = self.make_groups(vars(given))
        except ValueError as error:
            raise InputError(str(error)) from error
        implied = vars(self.parse_args(base))
        groups[0].command = self._command(start, {k: value for k, value in vars(given).items() if value != implied[k]})
        return groups

    def _command(self, start: str, changed: dict[str, Any]) -> str:
        options = {name: rules for group in self.groups for name, rules in rules_of(group).items()}
        public = [*PUBLIC_READING, *(action.dest for action in self._actions if action.choices)]
        public += [name for name, rules in options.items() if rules.public]
        placeholders = {name: rules.placeholder for name, rules in options.items() if rules.placeholder}
        return public_command(start, changed, public, placeholders)

    def make_groups(self, values: dict[str, Any]) -> tuple[Any, ...]:
        """One object for each of `groups`. That of the corpus also has the reading options."""
        first, corpus, *others = self.parse_dict(values, allow_extra_keys=True)
        for group in (first, corpus, *others):
            check_options(group, rules_of(group))
        reading = {name: values[name] for name in Reading.options() if name in values}
        return first, argparse.Namespace(**vars(corpus), **reading), *others


def _read_flags(path: Path) -> list[str]:
    """Spell a file's settings as flags, so that both are checked alike."""
    settings, flags = read_settings(path), []
    if is_authors_config(settings):
        settings = translate_config(settings, path)
    for name, value in settings.items():
        if isinstance(value, list):
            flags += [f"--{name}", *map(str, value)] if value else []
        elif value is not None:
            flags.append(f"--{name}={value if isinstance(value, str) else json.dumps(value)}")
    return flags


def warn_of_idle_flags(config: PreTrainedConfig, args: W2FGNTrainingArguments, settings: Iterable[str]) -> None:
    """They are not refused, since a recipe may have set them, and a resumed run must keep them."""
    given = {*settings, *(name for name in rules_of(RunArguments) if getattr(args, name) != getattr(type(args), name))}
    has_bilstm = getattr(config, "use_bilstm", True)
    can_stage = config.model_type == "fgn" and (config.use_glyphs or has_bilstm)
    two_stages = can_stage and not (args.joint_training or args.freeze_encoder)
    first_stage = [name for name in rules_of(args) if name.startswith("first_stage_")]
    needs = [
        (["joint_training"], can_stage, "FGN with its glyphs or its BiLSTM, since other models have one stage anyway"),
        (first_stage, two_stages, "FGN with its glyphs or its BiLSTM, and without joint_training or freeze_encoder"),
        (["cache_encoder_states"], two_stages or args.freeze_encoder, "--freeze_encoder, or FGN's second stage"),
        (["font", "use_fusion", "glyph_dropout"], config.use_glyphs, "--use_glyphs"),
        (Slices._fields, config.slices() is not None, "--use_glyphs and --use_fusion"),
        (["lstm_hidden_size"], has_bilstm, "--use_bilstm"),
        (["relation_size"], config.relations, "a model that learns relations"),
        (["max_entity_length", "max_entity_gap"], getattr(config, "use_band", False), "--use_band"),
        (["none_bias"], not config.name_or_path, "a new head, since it only sets where a weight starts"),
    ]
    for names, is_met, need in needs:
        if not is_met and (idle := sorted(given.intersection(names))):
            logger.warning("--%s has no effect here. It needs %s.", idle[0], need)


def given_fields(arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in dataclasses.asdict(arguments).items() if value is not None}
