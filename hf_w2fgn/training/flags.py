"""Our own options of `train` and `distill`, each defined once, and their short help. It loads no torch."""

import argparse
import hashlib
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from ..core.errors import InputError, check_count
from ..core.text_layout import LAYOUT_FIXES
from ..core.text_words import WORD_RULES
from ..corpus.reading import Reading

HELP_WIDTH = 116


class Rules(NamedTuple):
    """What holds for an option besides its flag. The defaults are the safe ones, and a plain field has them too."""

    recorded: bool = True  # a resumed run must have the same value
    public: bool = False  # its text may be shown on a card, as a number or a choice always may
    placeholder: str | None = None  # stands for its path in a card's command
    check: Callable[[str, Any], object] | None = None  # is given its name and any value but None


_RULES: dict[Field[Any], Rules] = {}  # a field's metadata cannot hold them: HfArgumentParser gives all that to argparse


def flag(default: Any, help: str, **options: Any) -> Any:
    """A dataclass field that `HfArgumentParser` turns into a documented flag. `options` are `Rules` or argparse's."""
    rules = Rules(**{name: options.pop(name) for name in Rules._fields if name in options})
    option = field(default=default, metadata={"help": help, **options})
    _RULES[option] = rules._replace(public=rules.public or "choices" in options)
    return option


def loose_flag(default: Any, help: str, **options: Any) -> Any:
    """One that a resumed run may change."""
    return flag(default, help, recorded=False, **options)


def rules_of(group: Any) -> dict[str, Rules]:
    """For each option of a dataclass or of its instance."""
    return {option.name: _RULES.get(option, Rules()) for option in fields(group) if option.init}


def check_options(group: object, options: Mapping[str, Rules]) -> None:
    for name, rules in options.items():
        if rules.check is not None and getattr(group, name) is not None:
            rules.check(name, getattr(group, name))


def recorded_values(group: object, options: Mapping[str, Rules]) -> dict[str, Any]:
    """Those that a resumed run must keep. Free text is hashed, since it may be private and a record may be pushed."""
    values = {name: getattr(group, name) for name, rules in options.items() if rules.recorded}
    for name, value in values.items():
        if not (options[name].public or value is None or isinstance(value, Real)):
            text = re.sub(r" at 0x\w+", "", repr(value))  # an object has another address in the next process
            values[name] = f"sha256:{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    return values


def check_limit(name: str, value: float) -> None:
    if not value < 2**31:
        raise InputError(f"{name} must be less than {2**31}.")


def check_size(name: str, value: int) -> None:
    check_limit(name, check_count(name, value))


def check_seed(name: str, value: int) -> None:
    if not 0 <= value < 2**32:
        raise InputError(f"{name} must be from 0 to {2**32 - 1}.")


def check_rate(name: str, value: float) -> None:
    if not value >= 0:
        raise InputError(f"{name} must be at least 0, not {value}.")


def check_fraction(name: str, value: float) -> None:
    if not 0 <= value < 1:
        raise InputError(f"{name} must be at least 0 and less than 1, not {value}.")


@dataclass
class ModelArguments:
    model_name_or_path: str | None = flag(
        None, "A pretrained encoder, or a trained model to continue from.", metavar="NAME"
    )
    architecture: str | None = flag(None, "By default w2ner. fgn finds flat entities only.", choices=["w2ner", "fgn"])
    attributes: list[str] | None = flag(
        None, "Attributes to learn too, such as negated.", nargs="*", metavar="NAME", public=True
    )
    relations: bool | None = flag(None, "Learn the relations between entities too, such as a drug's dose.")
    command: str | None = field(default=None, init=False)  # for the card; the parser sets it


@dataclass
class GlyphArguments:
    """The one setting of a model that the short help shows. The others come from the models' configs."""

    use_glyphs: bool | None = flag(None, "Read the glyphs of Chinese characters. By default only a new FGN does.")


@dataclass
class CorpusArguments:
    train_file: list[str] | None = flag(
        None, "One or more annotated corpora: files, folders or patterns.", nargs="+", metavar="F", placeholder="TRAIN"
    )
    validation_file: str | None = flag(
        None, "Picks the best checkpoint. By default a tenth of the training data.", metavar="F", placeholder="DEV"
    )
    test_file: str | None = flag(None, "A corpus to score once, after training.", metavar="F", placeholder="TEST")
    dataset_name: str | None = flag(
        None,
        "A data set's name or folder, whose splits replace any file that is not given.",
        metavar="NAME",
        placeholder="DATASET",
    )
    validation_share: float = flag(
        0.1, "With no dev corpus, the share of the training documents to hold back.", check=check_fraction
    )
    max_train_samples: int | None = flag(None, "Train on the first N documents.", metavar="N", check=check_count)


@dataclass
class WindowArguments:
    """The processor's settings but for its words, which a student takes from its teacher."""

    window_size: int | None = flag(None, "Words in a window. By default from the data.")
    window_overlap: int | None = flag(None, "Words that windows share. By default the longest training entity.")
    fold_unknown_words: bool | None = flag(None, "Try an unknown word again in lower case and NFKC. On by default.")
    layout_fixes: list[str] | None = flag(
        None, "The layouts that the model is made to cope with. By default all.", nargs="*", choices=list(LAYOUT_FIXES)
    )
    font: str | None = flag(
        None, "A font file to draw the glyphs with. By default Noto Sans CJK SC.", placeholder="FONT"
    )


@dataclass
class ProcessorArguments(WindowArguments):
    word_rule: str | None = flag(
        None, "How text splits into words. By default from the data.", choices=list(WORD_RULES)
    )
    as_tokenized: bool | None = flag(
        None, "Keep the corpus's own tokens as words, and each of its texts in one window."
    )


# Those that a processor keeps under the same name. The others are a file, and a way to choose these.
PROCESSOR_SETTINGS = [name for name in rules_of(ProcessorArguments) if name not in ("font", "as_tokenized")]


@dataclass
class RunArguments:
    """What `W2FGNTrainingArguments` adds to transformers' arguments, or gives another default or help.

    A resumed run may change its length, where and how often it reports and saves, and how it splits a step's batch.
    """

    output_dir: str | None = loose_flag(None, "Where the model goes.", metavar="DIR", placeholder="DIR")
    per_device_train_batch_size: int = loose_flag(8, "Windows in a batch.", check=check_size)
    push_to_hub: bool = loose_flag(False, "Push the model and its card to the Hub.")
    hub_model_id: str | None = loose_flag(None, "The repository. By default the output folder's name.", metavar="ID")
    hub_private_repo: bool = loose_flag(True, "Keep a new repository private.")
    learning_rate: float = flag(2e-5, "The encoder's peak learning rate.", check=check_rate)
    head_learning_rate: float = flag(1e-3, "The peak learning rate of everything but the encoder.", check=check_rate)
    freeze_encoder: bool = flag(False, "Train only the head, in one stage.")
    first_stage_epochs: float | None = flag(
        None, "The epochs of FGN's first stage. By default num_train_epochs.", check=check_limit
    )
    first_stage_head_learning_rate: float | None = flag(
        None, "For FGN's first stage. By default head_learning_rate.", check=check_rate
    )
    first_stage_dropout: float | None = flag(
        None, "For FGN's first stage. By default the model's word_dropout.", check=check_fraction
    )
    joint_training: bool = flag(False, "Train FGN's encoder and head together, in one stage.")
    cache_encoder_states: bool | None = loose_flag(
        None, "Run a frozen encoder once, and keep its states on disk. By default on, but for a custom training step."
    )
    lora_rank: int | None = flag(
        None, "Train LoRA adapters of this rank in place of the encoder's own weights.", check=check_size
    )
    early_stopping_patience: int | None = loose_flag(
        None, "Stop after this many evaluations with no better dev score.", check=check_count
    )
    seed: int = flag(42, "The same seed repeats a run.", check=check_seed)
    tune_decoding: bool = flag(True, "Learn whether entities overlap or have gaps, and calibrate and tune on dev.")
    corpus_name: str | None = loose_flag(None, "The corpus's name, for the model card.")
    corpus_credit: str | None = loose_flag(None, "Who made the corpus and on what terms, for the model card.")
    language: list[str] | None = loose_flag(
        None, "Language codes for the model card. By default zh and en are recognised."
    )
    overwrite_output_dir: bool = loose_flag(False, "Replace the model that the output folder holds.")
    resume_from_checkpoint: str | None = loose_flag(
        None, "Continue from the newest complete checkpoint, or from DIR.", nargs="?", const="latest", metavar="DIR"
    )
    num_train_epochs: float | None = loose_flag(
        None, "Passes over the training data. By default 10, and up to 100 for a small corpus.", check=check_limit
    )
    warmup_steps: float = flag(0.1, "Warm-up steps, or their share of all steps if less than 1.")
    max_grad_norm: float = flag(5.0, "The norm that gradients are clipped to.")
    train_sampling_strategy: str = flag(
        "group_by_length", "The order of training windows.", choices=["group_by_length", "random", "sequential"]
    )
    eval_strategy: str | None = loose_flag(
        None, "By default each epoch, or with each checkpoint if those go by steps.", choices=["no", "steps", "epoch"]
    )
    save_strategy: str | None = loose_flag(
        None,
        "By default with each evaluation, or each epoch if there is none.",
        choices=["no", "steps", "epoch", "best"],
    )
    save_total_limit: int | None = loose_flag(2, "How many checkpoints stay. The best and the newest always do.")
    average_weights: bool | None = loose_flag(
        None, "End on the mean of the later weights, unless the last are better. By default on from 500 steps."
    )
    load_best_model_at_end: bool | None = loose_flag(
        None, "End on the best checkpoint. By default on, if there are evaluations and checkpoints."
    )
    metric_for_best_model: str | None = flag(
        "auto",
        "The dev metric that picks the best checkpoint: f1, or end_to_end_f1 with attributes or relations.",
        public=True,
    )
    logging_steps: float = loose_flag(50, "Steps between logs of the loss.")


_check_copies = partial(check_count, minimum=0)


@dataclass
class DistillArguments:
    """The student's encoder and the texts are not recorded as options, because a resumed run compares them."""

    tiny: bool = loose_flag(False, "The fastest student: a few convolutions, with no attention.")
    copies: int | None = loose_flag(
        None, "For --tiny, the varied copies of each text that the teacher labels. By default 4.", check=_check_copies
    )
    layers: int | None = loose_flag(
        None, "Keep the first N layers of the encoder. By default 2 of the teacher's.", check=check_count
    )
    student: str | None = loose_flag(
        None, "A pretrained encoder for the student, instead of the teacher's layers.", metavar="ENCODER"
    )
    unlabeled_file: str | None = loose_flag(
        None, "Texts without annotations, in any form that `w2fgn predict` reads.", metavar="F", placeholder="TEXTS"
    )
    teacher_weight: float = flag(0.5, "The teacher's share of the loss. 0 trains the student alone.")
    temperature: float = flag(1.0, "Above 1, this softens the teacher's probabilities.")
    command: str | None = field(default=None, init=False)  # for the card; the parser sets it

    def __post_init__(self) -> None:
        if not 0 <= self.teacher_weight <= 1:
            raise InputError(f"teacher_weight must be from 0 to 1, not {self.teacher_weight}.")
        if not 0 < self.temperature < float("inf"):
            raise InputError(f"temperature must be more than 0, not {self.temperature}.")
        if self.tiny and (self.layers or self.temperature != 1 or self.teacher_weight not in (0, 0.5)):
            raise InputError(
                "A tiny student has none of the teacher's layers, and learns from its entities. Remove --layers, "
                "--temperature, and any --teacher_weight but 0."
            )
        if self.copies is not None and not (self.tiny and self.teacher_weight):
            raise InputError("--copies needs --tiny, and a teacher_weight above 0.")


def short_help(usage: str, description: str, shown: Mapping[str, str]) -> str:
    """`shown` has the names of some flags under each heading. The full list needs torch, and fills several screens."""
    formatter = partial(argparse.RawDescriptionHelpFormatter, width=HELP_WIDTH, max_help_position=36)
    description = "\n\n".join(
        textwrap.fill(part.strip(), HELP_WIDTH, break_on_hyphens=False) for part in description.split("\n\n")
    )
    ending = "--help_all lists every flag: these, the model's settings, and those of transformers' TrainingArguments."
    parser = argparse.ArgumentParser(None, usage, description, ending, formatter_class=formatter, add_help=False)
    classes = (ModelArguments, GlyphArguments, CorpusArguments, ProcessorArguments, RunArguments, DistillArguments)
    known = {option.name: option for kind in classes for option in fields(kind)}
    for heading, names in shown.items():
        if heading == "reading":
            Reading.add_flags(parser, formats=(), without={*Reading.options()} - {*names.split()})
            continue
        group = parser.add_argument_group(heading)
        for option in (known[name] for name in names.split()):
            flags, options = [f"--{option.name}"], dict(option.metadata)
            if option.type in (bool, bool | None):
                flags += [f"--no_{option.name}"] if option.default else []
                options["action"] = "store_true"
            elif "choices" not in options:
                options.setdefault("metavar", "N")
            options["help"] += f" By default {option.default}." if option.default else ""
            group.add_argument(*flags, **options)
    return parser.format_help()
