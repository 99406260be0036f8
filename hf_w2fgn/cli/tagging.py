"""What `predict` and `evaluate` share: the pipeline and its flags."""

import argparse
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.options import Decoding

if TYPE_CHECKING:
    from ..core.pipeline_w2fgn import W2FGNPipeline

RESULT_FLAGS = (*Decoding._fields, "window_size", "stride", "dtype", "quantize")  # they change entities
PIPELINE_FLAGS = (*RESULT_FLAGS, "batch_size", "device")


def add_pipeline_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tagging")
    group.add_argument("--threshold", type=float, help="drop entities that score less (default: the checkpoint's)")
    for name, allowed, forbidden in (
        ("allow_overlaps", "let entities share words", "of two entities that share a word, keep the better"),
        ("allow_gaps", "let entities be discontinuous", "find contiguous entities only"),
    ):
        group.add_argument(f"--{name}", action="store_true", default=None, help=f"{allowed} (default: likewise)")
        group.add_argument(f"--no_{name}", action="store_false", dest=name, default=None, help=forbidden)
    group.add_argument("--window_size", type=int, help="words in a window (default: the checkpoint's)")
    group.add_argument("--stride", "--window_overlap", type=int, help="words that windows share (default: likewise)")
    group.add_argument("--batch_size", type=int, help="windows in a batch (default: as many as suit the device)")
    group.add_argument("--device", help="such as cpu or cuda:0 (default: a GPU if there is one)")
    group.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], help="default: the checkpoint's")
    group.add_argument("--quantize", choices=["int8"], help="run the encoder in 8-bit integers, on the CPU")


def open_pipeline(model: str, args: argparse.Namespace) -> "W2FGNPipeline":
    from ..runtime.loading import load_pipeline

    options = {name: getattr(args, name) for name in ("device", "dtype", "batch_size", "quantize")}
    pipeline = load_pipeline(model, **options)
    # Set on the processor, so that `evaluate` reports on the windows that are really used.
    if args.window_size is not None:
        pipeline.processor.window_size = args.window_size
    if args.stride is not None:
        pipeline.processor.window_overlap = args.stride
    return pipeline


def call_options(pipeline: "W2FGNPipeline", args: argparse.Namespace) -> dict[str, Any]:
    known = pipeline.processor.entity_types
    if args.types and not set(args.types) & set(known):
        raise InputError(f"The model has none of the types {args.types}. Its types are {known}.")
    ignored = [name for name in known if args.types and name not in args.types]
    return {name: getattr(args, name) for name in Decoding._fields} | {"ignore_labels": ignored}
