"""Our own flags of `train` and `distill`, and their short help. It loads neither torch nor transformers."""

import argparse
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from ..core.errors import InputError, check_count
from ..core.text_layout import LAYOUT_FIXES
from ..core.text_words import WORD_RULES
from ..corpus.reading import Reading

HELP_WIDTH = 116


def flag(default: Any, help: str, **argparse_options: Any) -> Any:
    """A dataclass field that `HfArgumentParser` turns into a documented flag."""
    return field(default=default, metadata={"help": help, **argparse_options})


@dataclass
class ModelArguments:
    model_name_or_path: str | None = flag(
        None, "A pretrained encoder, or a trained model to continue from.", metavar="NAME"
    )
    architecture: str | None = flag(None, "By default w2ner. fgn finds flat entities only.", choices=["w2ner", "fgn"])
    attributes: list[str] | None = flag(None, "Attributes to learn too, such as negated.", nargs="*", metavar="NAME")
    relations: bool | None = flag(None, "Learn the relations between entities too, such as a drug's dose.")
    command: str | None = field(default=None, init=False)  # for the card; the parser sets it


@dataclass
class GlyphArguments:
    """The one setting of a model that the short help shows. The others come from the models' configs."""

    use_glyphs: bool | None = flag(None, "Read the glyphs of Chinese characters. By default only a new FGN does.")


@dataclass
class CorpusArguments:
    train_file: list[str] | None = flag(
        None, "One or more annotated corpora: files, folders or patterns.", nargs="+", metavar="F"
    )
    validation_file: str | None = flag(
        None, "Picks the best checkpoint. By default a tenth of the training data.", metavar="F"
    )
    test_file: str | None = flag(None, "A corpus to score once, after training.", metavar="F")
    dataset_name: str | None = flag(
        None, "A data set's name or folder, whose splits replace any file that is not given.", metavar="NAME"
    )
    validation_share: float = flag(0.1, "With no dev corpus, the share of the training documents to hold back.")
    max_train_samples: int | None = flag(None, "Train on the first N documents.", metavar="N")


@dataclass
class ProcessorArguments:
    word_rule: str | None = flag(
        None, "How text splits into words. By default from the data.", choices=list(WORD_RULES)
    )
    window_size: int | None = flag(None, "Words in a window. By default from the data.")
    window_overlap: int | None = flag(None, "Words that windows share. By default the longest training entity.")
    fold_unknown_words: bool | None = flag(None, "Try an unknown word again in lower case and NFKC. On by default.")
    layout_fixes: list[str] | None = flag(
        None, "The layouts that the model is made to cope with. By default all.", nargs="*", choices=list(LAYOUT_FIXES)
    )
    as_tokenized: bool | None = flag(
        None, "Keep the corpus's own tokens as words, and each of its texts in one window."
    )
    font: str | None = flag(None, "A font file to draw the glyphs with. By default Noto Sans CJK SC.")


@dataclass
class RunArguments:
    """What `W2FGNTrainingArguments` adds to transformers' arguments, or gives another default or help."""

    output_dir: str | None = flag(None, "Where the model goes.", metavar="DIR")
    per_device_train_batch_size: int = flag(8, "Windows in a batch.")
    seed: int = flag(42, "The same seed repeats a run.")
    push_to_hub: bool = flag(False, "Push the model and its card to the Hub.")
    hub_model_id: str | None = flag(None, "The repository. By default the output folder's name.", metavar="ID")
    hub_private_repo: bool = flag(True, "Keep a new repository private.")
    learning_rate: float = flag(2e-5, "The encoder's peak learning rate.")
    head_learning_rate: float = flag(1e-3, "The peak learning rate of everything but the encoder.")
    freeze_encoder: bool = flag(False, "Train only the head, in one stage.")
    first_stage_epochs: float | None = flag(None, "The epochs of FGN's first stage. By default num_train_epochs.")
    first_stage_head_learning_rate: float | None = flag(None, "For FGN's first stage. By default head_learning_rate.")
    first_stage_dropout: float | None = flag(None, "For FGN's first stage. By default the model's word_dropout.")
    joint_training: bool = flag(False, "Train FGN's encoder and head together, in one stage.")
    cache_encoder_states: bool | None = flag(
        None,
        "Run a frozen encoder once, and keep its states on disk. By default on, but for a custom training step.",
    )
    lora_rank: int | None = flag(None, "Train LoRA adapters of this rank in place of the encoder's own weights.")
    early_stopping_patience: int | None = flag(None, "Stop after this many evaluations with no better dev score.")
    tune_decoding: bool = flag(True, "Learn whether entities overlap or have gaps, and calibrate and tune on dev.")
    corpus_name: str | None = flag(None, "The corpus's name, for the model card.")
    corpus_credit: str | None = flag(None, "Who made the corpus and on what terms, for the model card.")
    language: list[str] | None = flag(None, "Language codes for the model card. By default zh and en are recognised.")
    overwrite_output_dir: bool = flag(False, "Replace the model that the output folder holds.")
    resume_from_checkpoint: str | None = flag(
        None, "Continue from the newest complete checkpoint, or from DIR.", nargs="?", const="latest", metavar="DIR"
    )
    num_train_epochs: float | None = flag(
        None, "Passes over the training data. By default 10, and up to 100 for a small corpus."
    )
    warmup_steps: float = flag(0.1, "Warm-up steps, or their share of all steps if less than 1.")
    max_grad_norm: float = flag(5.0, "The norm that gradients are clipped to.")
    train_sampling_strategy: str = flag(
        "group_by_length", "The order of training windows.", choices=["group_by_length", "random", "sequential"]
    )
    eval_strategy: str | None = flag(
        None, "By default each epoch, or with each checkpoint if those go by steps.", choices=["no", "steps", "epoch"]
    )
    save_strategy: str | None = flag(
        None,
        "By default with each evaluation, or each epoch if there is none.",
        choices=["no", "steps", "epoch", "best"],
    )
    save_total_limit: int | None = flag(2, "How many checkpoints stay. The best and the newest always do.")
    load_best_model_at_end: bool | None = flag(
        None, "End on the best checkpoint. By default on, if there are evaluations and checkpoints."
    )
    metric_for_best_model: str | None = flag(
        "auto", "The dev metric that picks the best checkpoint: f1, or end_to_end_f1 with attributes or relations."
    )
    logging_steps: float = flag(50, "Steps between logs of the loss.")


@dataclass
class DistillArguments:
    layers: int | None = flag(None, "Keep the first N layers of the encoder. By default 2 of the teacher's.")
    student: str | None = flag(
        None, "A pretrained encoder for the student, instead of the teacher's layers.", metavar="ENCODER"
    )
    unlabeled_file: str | None = flag(
        None, "Texts without annotations, in any form that `w2fgn predict` reads.", metavar="F"
    )
    teacher_weight: float = flag(0.5, "The teacher's share of the loss. 0 trains the student alone.")
    temperature: float = flag(1.0, "Above 1, this softens the teacher's probabilities.")
    command: str | None = field(default=None, init=False)  # for the card; the parser sets it

    def __post_init__(self) -> None:
        if self.layers is not None:
            check_count("layers", self.layers)
        if not 0 <= self.teacher_weight <= 1:
            raise InputError(f"teacher_weight must be from 0 to 1, not {self.teacher_weight}.")
        if not 0 < self.temperature < float("inf"):
            raise InputError(f"temperature must be more than 0, not {self.temperature}.")


def short_help(usage: str, description: str, shown: Mapping[str, str]) -> str:
    """`shown` has the names of some flags under each heading. The full list needs torch, and fills several screens."""
    formatter = partial(argparse.RawDescriptionHelpFormatter, width=HELP_WIDTH, max_help_position=36)
    description = "\n\n".join(
        textwrap.fill(part, HELP_WIDTH, break_on_hyphens=False) for part in description.split("\n\n")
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
