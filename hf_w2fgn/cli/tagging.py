"""What the commands that tag share: the chain and its flags."""

import argparse
from collections.abc import Iterable
from typing import Any

from ..core.processing_call import SELECTING
from ..corpus.renaming import TypeChanges
from ..runtime.chain import Chain
from ..runtime.loading import load_chain
from .term_flags import add_cue_flags, add_link_flags, add_term_flags

CALL_FLAGS = (*(name for name in SELECTING if name != "ignore_labels"), "window_size", "stride")  # --types ignores
RESULT_FLAGS = (*CALL_FLAGS, "dtype", "quantize")  # they change entities
PIPELINE_FLAGS = (*RESULT_FLAGS, "batch_size", "device")


class Thresholds(argparse.Action):
    """`--threshold 0.5`, or `--threshold Drug=0.9 --threshold ADR=0.2`."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        name, by_type, number = values.rpartition("=")
        try:
            value = float(number)
        except ValueError:
            raise argparse.ArgumentError(self, f"give a number or TYPE=NUMBER, not {values!r}") from None
        earlier = namespace.threshold
        if earlier is not None and isinstance(earlier, dict) != bool(by_type):
            raise argparse.ArgumentError(self, "give one number for all types, or TYPE=NUMBER for some, not both")
        namespace.threshold = (earlier or {}) | {name: value} if by_type else value


def add_pipeline_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tagging")
    add = group.add_argument
    add(
        "--threshold",
        action=Thresholds,
        metavar="[TYPE=]SCORE",
        help="the least score; repeat it for several types (default: the model's)",
    )
    add("--relation_threshold", type=float, metavar="SCORE", help="a relation's least score (default: the model's)")
    add_overlap_flags(group)
    add(
        "--max_entity_length",
        type=int,
        metavar="WORDS",
        help="look for no longer entity, which is faster on long windows",
    )
    add("--window_size", type=int, help="the most words in a window (default: the model's, or a whole sentence)")
    add("--stride", "--window_overlap", type=int, help="words that windows share (default: the model's)")
    add_device_flags(group)
    add("--dtype", choices=["float32", "bfloat16", "float16"], help="default: the model's")
    add("--quantize", choices=["int8"], help="run the encoder in 8-bit integers, on the CPU")


def add_overlap_flags(group: Any) -> None:
    for name, allowed, forbidden in (
        (
            "allow_overlaps",
            "let entities of any types share words",
            "of two entities that share a word, keep the better",
        ),
        ("allow_gaps", "let entities be discontinuous", "give contiguous entities only"),
    ):
        group.add_argument(f"--{name}", action="store_true", default=None, help=f"{allowed} (default: the model's)")
        group.add_argument(f"--no_{name}", action="store_false", dest=name, default=None, help=forbidden)


def add_device_flags(group: Any) -> None:
    group.add_argument("--batch_size", type=int, help="windows in a batch (default: as many as suit the device)")
    group.add_argument("--device", help="such as cpu or cuda:0 (default: a GPU if there is one)")


def add_list_flags(parser: argparse.ArgumentParser) -> None:
    add_term_flags(parser, "add these terms' matches to the model's entities")
    add = add_link_flags(parser).add_argument
    add("--link", metavar="FILE", help="give each entity a code from this term list")
    add("--replace_codes", action="store_true", help="link the matches too that have a code from --terms")
    add_cue_flags(parser, "on with --link")


def open_chain(model: str, args: argparse.Namespace, list_flags: Iterable[str] = ()) -> Chain:
    options = {name: getattr(args, name) for name in (*PIPELINE_FLAGS, *list_flags)}
    return load_chain(model, changes=TypeChanges(args), **options)


def curve_flags(args: argparse.Namespace, chain: Chain) -> tuple[list[str], list[str]]:
    """The flags that change entities, but for the threshold: those that `tune` can store, and the others."""
    storable = ("allow_overlaps",) if chain.call.decoding.drop_gaps else ("allow_overlaps", "allow_gaps")
    stored, others = list[str](), list[str]()
    for name in (*RESULT_FLAGS, "types", "exclude_types", "rename_types"):
        if name != "threshold" and (value := getattr(args, name)) is not None:
            values = [] if isinstance(value, bool) else value if isinstance(value, list) else [str(value)]
            (stored if name in storable else others).extend([f"--{'no_' * (value is False)}{name}", *values])
    return stored, others
