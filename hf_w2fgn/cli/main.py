"""Pick the subcommand, and turn a user's mistake into one message and exit status 2."""

import argparse
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module

from .. import __version__
from ..core.errors import InputError

COMMANDS = {
    "demo": "train a toy model on the spot and tag new sentences",
    "train": "fine-tune a model on an annotated corpus",
    "distill": "train a small, fast student from a trained model",
    "predict": "find the entities in texts",
    "evaluate": "score a model, or its predictions, on an annotated corpus",
    "tune": "calibrate a model's scores, and set its thresholds for recall or precision",
    "export": "write a model as a small package that needs no torch",
    "inspect": "describe a corpus, and say which model suits it",
    "convert": "write a corpus in another format",
    "import-w2ner": "turn a model of the W2NER authors' code into a checkpoint",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(prog="w2fgn", description="Find flat, nested and discontinuous named entities.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    # Each command parses its own flags, so that only its own imports are paid for.
    command = import_module(f".{parser.parse_args(argv[:1]).command.replace('-', '_')}", __package__)
    return run_command(command.main, argv[1:])


def run_command(command: Callable[[Sequence[str]], None], argv: Sequence[str]) -> int:
    """Run a command with results on standard output and all else on standard error. Returns the exit status."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hf_w2fgn").setLevel(logging.INFO)
    # We check for missing weights ourselves; transformers' report would only list an encoder's unused heads.
    logging.getLogger("transformers.modeling_utils").addFilter(lambda record: "LOAD REPORT" not in record.getMessage())
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    try:
        command(argv)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's own last flush would complain
    except (InputError, OSError) as error:
        print(f"w2fgn: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
