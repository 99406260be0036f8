"""What `predict` and `evaluate` share: the pipeline's flags, and running it over records."""

import argparse
from collections.abc import Iterator, Sequence

from tqdm import tqdm

from ..core.entities import Entity
from ..corpus.source import Record

_LOADING = ("device", "dtype", "batch_size")
_CALLING = ("threshold", "allow_overlaps", "window_size", "stride")
PIPELINE_FLAGS = _LOADING + _CALLING


def add_pipeline_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tagging")
    group.add_argument("--threshold", type=float, help="drop entities that score less, from 0 to 1")
    group.add_argument(
        "--allow_overlaps", action="store_true", default=None, help="let entities share words (the default)"
    )
    group.add_argument(
        "--no_allow_overlaps",
        action="store_false",
        dest="allow_overlaps",
        default=None,
        help="of two entities that share a word, keep the better",
    )
    group.add_argument("--window_size", type=int, help="words in a window (default: the checkpoint's)")
    group.add_argument("--stride", "--window_overlap", type=int, help="words that windows share (default: likewise)")
    group.add_argument("--batch_size", type=int, help="windows in a batch")
    group.add_argument("--device", help="such as cpu or cuda:0 (default: a GPU if there is one)")
    group.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], help="default: the checkpoint's")


def tag_records(model: str, records: Sequence[Record], args: argparse.Namespace) -> Iterator[list[Entity]]:
    from ..core.loading import load_pipeline

    pipeline = load_pipeline(model, **{name: getattr(args, name) for name in _LOADING})
    options = {name: getattr(args, name) for name in _CALLING}
    results = pipeline((record["text"] for record in records), **options)
    return iter(tqdm(results, total=len(records), unit="text", disable=None))
