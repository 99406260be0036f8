"""Find the entities in texts."""

import argparse
from contextlib import ExitStack
from functools import partial
from typing import cast

from ..jobs.launching import is_follower, is_shared, own_device
from ..runtime.loading import LIST_OPTIONS
from ..runtime.model_files import check_outside_model, model_digest, unchanged
from ..runtime.steps import Find
from .streaming import Stream, add_exclude_flag, add_stream_flags
from .tagging import RESULT_FLAGS, add_list_flags, add_pipeline_flags, open_chain
from .term_flags import TERM_FLAGS, cue_file, settle_cues


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("model", help="a trained model's folder or Hub id")
    add_stream_flags(parser)
    add_exclude_flag(parser)
    add_pipeline_flags(parser)
    add_list_flags(parser)
    args = parser.parse_intermixed_args(argv)

    if is_shared() and args.quantize is None:
        args.device = own_device(args.device)
    if is_follower():
        from ..jobs.sharding import follow

        return follow(open_chain(args.model, args, TERM_FLAGS if args.terms else ()).find)  # the leader links
    if args.output not in (None, "-"):
        check_outside_model(args.output, args.model)
    with ExitStack() as stack:
        _predict(args, stack)


def _predict(args: argparse.Namespace, stack: ExitStack) -> None:
    stream = Stream(args, stack, args.terms, args.link, args.examples, cue_file(args))
    settle_cues(args)
    with unchanged(args.model):
        chain, digest = open_chain(args.model, args, LIST_OPTIONS), stream.is_resumable and model_digest(args.model)
    args.grid = args.grid and chain  # which shades the cells
    args.heads, find = chain.heads, cast(Find, chain.find)
    if is_shared():
        from ..jobs.sharding import leading, tag_shared

        stack.enter_context(leading())
        find = partial(tag_shared, find, look_ahead=chain.tagger.look_ahead())
    flags = {f"--{name}": getattr(args, name) for name in RESULT_FLAGS}
    annotate = partial(chain.steps.annotate, find, judged=chain.judged)
    stream.write(annotate, {"model": digest} | chain.steps.digests | flags)
