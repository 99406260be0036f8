"""Serve a model over HTTP, with a playground and a Label Studio backend. If W2FGN_API_KEY is set, requests must send it
as their API key.
"""

import argparse
from dataclasses import fields

from ..runtime.loading import LIST_OPTIONS
from ..serving.limits import Limits
from ..serving.server import HOST, PORT, serve
from .tagging import PIPELINE_FLAGS, add_list_flags, add_pipeline_flags


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("model", help="a model's folder or Hub id, or an export")
    parser.add_argument("--host", default=HOST, help="the address to listen on (default: this machine only)")
    parser.add_argument("--port", type=int, default=PORT, help="0 picks a free one (default: %(default)s)")
    parser.add_argument("--allow_no_key", action="store_true", help="serve other machines without an API key")
    group = parser.add_argument_group("limits")
    for limit in fields(Limits):
        help = f"{limit.metadata['help']} (default: %(default)s)"
        group.add_argument(f"--{limit.name}", type=int, default=limit.default, metavar="N", help=help)
    add_pipeline_flags(parser)
    add_list_flags(parser)
    args = parser.parse_args(argv)
    names = ["host", "port", "allow_no_key", *(limit.name for limit in fields(Limits)), *PIPELINE_FLAGS, *LIST_OPTIONS]
    serve(args.model, **{name: getattr(args, name) for name in names})
