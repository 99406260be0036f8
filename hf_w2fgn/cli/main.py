"""Pick the subcommand, and turn a user's mistake into one message and exit status 2."""

import argparse
import io
import json
import logging
import os
import pickle
import re
import sys
import warnings
import zipfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from importlib import import_module
from traceback import walk_tb
from typing import Any

from .. import __version__
from ..core.errors import InputError, is_out_of_memory
from ..files import naming_full_disk
from ..view.escapes import HarmlessOutput, HarmlessRecord, harmless

COMMANDS = {
    "demo": "train a toy model on the spot and tag new sentences",
    "label": "label texts from a term list or a language model, with no annotations",
    "select": "choose the texts that are most worth annotating",
    "train": "fine-tune a model on an annotated corpus",
    "distill": "train a small, fast student from a trained model",
    "predict": "find the entities in texts",
    "link": "give each entity a code from your term list",
    "count": "count the documents and mentions of each code, leaving out what is denied",
    "redact": "replace names, numbers and dates in texts by numbered tags",
    "evaluate": "score a model, or its predictions, on an annotated corpus",
    "tune": "calibrate a model's scores, and set its thresholds for recall or precision",
    "export": "write a model as a small package that needs no torch",
    "split": "divide a corpus into training, dev and test data, or into folds",
    "serve": "serve a model over HTTP, with a playground and a Label Studio backend",
    "inspect": "describe a corpus, and say which model suits it",
    "convert": "write a corpus in another format",
    "import-w2ner": "turn a model of the W2NER authors' code into a checkpoint",
}
LOADERS = re.compile(r"(torch|transformers|safetensors|peft)\.[\w.]*\._?(load(_\w+)?|from_pretrained|get_config_dict)")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(prog="w2fgn", description="Find flat, nested and discontinuous named entities.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    # Each command parses its own flags, so that only its own imports are paid for.
    name = parser.parse_args(argv[:1]).command
    command = import_module(f".{name.replace('-', '_')}", __package__)
    parser = argparse.ArgumentParser(prog=f"w2fgn {name}", description=command.__doc__)
    return run_command(partial(command.main, parser), argv[1:])


def run_command(command: Callable[[Sequence[str]], None], argv: Sequence[str]) -> int:
    """Run a command with results on standard output and all else on standard error. Returns the exit status."""
    logging.setLogRecordFactory(HarmlessRecord)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hf_w2fgn").setLevel(logging.INFO)
    # We check for missing weights ourselves; transformers' report would only list an encoder's unused heads.
    logging.getLogger("transformers.modeling_utils").addFilter(lambda record: "LOAD REPORT" not in record.getMessage())
    warnings.formatwarning = lambda message, *_, **__: harmless(f"Warning: {message}\n")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    output: Any = sys.stdout  # a file or a pipe gets the data exactly
    if output.isatty():
        output = HarmlessOutput(output)
        os.environ["PYTHON_COLORS"] = "0"  # from Python 3.14, argparse would colour its help
    try:
        with naming_full_disk("the output"), redirect_stdout(output):
            command(argv)
            sys.stdout.flush()
    except BrokenPipeError:
        _abandon_standard_output()
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if (message := explain(error, argv)) is None:
            raise
        print(harmless(f"w2fgn: error: {message}"), file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_standard_output()
        return 2
    return 0


def print_report(report: str) -> None:
    """For a command whose verdict follows. A reader that stops early, as `head` does, must not end it as a success."""
    try:
        print(report, flush=True)
    except BrokenPipeError:
        _abandon_standard_output()


def explain(error: Exception, argv: Sequence[str]) -> str | None:
    """The message for an error that the input or the machine caused, or None for a bug.

    Our own readers name the file and the line. The later cases are for files that another library opens.
    """
    if is_out_of_memory(error):
        return "There is not enough memory. Use a smaller input, --window_size or batch size."
    if isinstance(error, InputError | OSError):
        return str(error)
    if isinstance(error, RecursionError) and "JSON" in str(error):
        return "A JSON file, of the model or of the settings, is nested too deeply. Restore it from its source."
    is_overflow = isinstance(error, OverflowError) or "Overflow when unpacking" in str(error)
    if is_overflow and (huge := [flag for flag in argv if re.fullmatch(r"(--\w+=)?-?\d{10,}", flag)]):
        return f"{huge[0]:.80} is too large. Give a smaller number."
    if (is_overflow and _was_loading(error)) or "integer string conversion" in str(error):
        return "A number in the settings or the model's files is too large. Correct it."
    is_cut = isinstance(error, json.JSONDecodeError | EOFError | pickle.UnpicklingError | zipfile.BadZipFile)
    is_cut |= type(error).__name__ == "SafetensorError" or bool(re.search("PytorchStreamReader|EOF while", str(error)))
    if is_cut and _was_loading(error):
        return f"A file of the model or the run is cut short or damaged ({error!s:.200}). Copy it again."
    return None


def _was_loading(error: Exception) -> bool:
    """Whether it came from a function with which another library reads a model's files."""
    frames = (frame for frame, _ in walk_tb(error.__traceback__))
    return any(LOADERS.fullmatch(f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}") for frame in frames)


def _abandon_standard_output() -> None:
    """Or Python's own last flush would fail too, and print a second message."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
