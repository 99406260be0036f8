"""`w2fgn predict`"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import tee
from typing import Any

from ..core.documents import Document
from ..core.tagger import Progress
from ..corpus.renaming import TypeChanges
from ..jobs.launching import is_follower, is_shared, own_device
from ..runtime.model_files import check_outside_model, model_digest, unchanged
from ..runtime.term_lists import LIST_OPTIONS, TermLists
from ..terms.adding import WithTerms
from .link import link_and_report
from .streaming import Stream, add_stream_flags
from .tagging import CALL_FLAGS, RESULT_FLAGS, add_list_flags, add_pipeline_flags, open_pipeline


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="w2fgn predict", description="Find the entities in texts.")
    parser.add_argument("model", help="a trained model's folder or Hub id")
    add_stream_flags(parser)
    add_pipeline_flags(parser)
    add_list_flags(parser)
    args = parser.parse_intermixed_args(argv)

    if is_shared() and args.quantize is None:
        args.device = own_device(args.device)
    if is_follower():
        from ..jobs.sharding import follow

        matcher = TermLists(args.terms, None, args.terms and args.term_type, args.term_encoding).matcher
        return follow(_tagging(WithTerms(open_pipeline(args.model, args), matcher), args))
    if args.output not in (None, "-"):
        check_outside_model(args.output, args.model)
    with ExitStack() as stack:
        _predict(args, stack)


def _predict(args: argparse.Namespace, stack: ExitStack) -> None:
    changes, stream = TypeChanges(args), Stream(args, stack, args.terms, args.link, args.examples)
    lists = TermLists(**{name: getattr(args, name) for name in (*LIST_OPTIONS, "rename_types")})
    with unchanged(args.model):
        pipeline, digest = open_pipeline(args.model, args), stream.is_resumable and model_digest(args.model)
    args.grid = args.grid and pipeline  # which shades the cells
    tag = _tagging(WithTerms(pipeline, lists.matcher), args)
    if is_shared():
        from ..jobs.sharding import leading, tag_shared

        stack.enter_context(leading())
        tag = partial(tag_shared, tag, look_ahead=pipeline.look_ahead())

    def annotate(documents: Iterable[Document], progress: Progress) -> Iterator[Document]:
        ahead, behind = tee(documents)
        results = tag((document.text for document in ahead), progress=progress)
        tagged = (changes.apply(document, found) for found, document in zip(results, behind, strict=True))
        return tagged if lists.linker is None else link_and_report(lists.linker, tagged)

    flags = {f"--{name}": getattr(args, name) for name in RESULT_FLAGS}
    stream.write(annotate, {"model": digest} | lists.digests | flags)


def _tagging(model: WithTerms, args: argparse.Namespace) -> Callable[..., Any]:
    ignored = TypeChanges(args).check(model.types, "The model" + " with its term list" * bool(args.terms))
    return partial(
        model.tag, call=model.read_options({name: getattr(args, name) for name in CALL_FLAGS}, ignored=ignored)
    )
