"""Replace names, numbers, dates and addresses in texts by numbered tags. No tool removes everything."""

import argparse
import hashlib
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..corpus.formats.jsonl import json_line
from ..corpus.loading import stream_documents
from ..corpus.output import check_apart
from ..corpus.reading import Reading
from ..corpus.texts import TEXT_FORMATS, read_texts
from ..corpus.writing import format_by_suffix
from ..files import check_output, locked
from ..jobs.resuming import Rows, write_resumably
from ..redaction.redactor import ROW, Columns, Redactor, check_sources
from ..redaction.review import REVIEWED, Review
from ..redaction.withholding import Withholder
from ..redaction.writing import choose_format, write_records
from ..runtime.model_files import check_outside_model, model_digest
from ..view.terminal import aligned
from .corpus_flags import FOR_GOLD, refuse_flags
from .streaming import add_input_flags, progress_bar
from .term_flags import TERM_FLAGS, add_term_flags

logger = logging.getLogger(__name__)

_SETTINGS = ("patterns_only", "exclude_types", "threshold")


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    args = _parse(parser, argv)
    check_sources(bool(args.model or args.terms or args.known), args.patterns_only)
    columns = Columns(args.known, args.keep, args.text_column)
    format = choose_format(args.output, columns)
    withholder = Withholder(parser._option_string_actions, is_off=args.show_originals)
    with ExitStack() as stack:
        _claim_outputs(args, stack)
        for handler in [*logging.getLogger().handlers, *logging.getLogger("transformers").handlers]:
            handler.addFilter(withholder)
            stack.callback(handler.removeFilter, withholder)
        _redact(args, columns, format, withholder)
    if withholder.warnings:
        logger.warning("There were warnings, which could quote an identifier. --show_originals shows them.")


def _parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    add = parser.add_argument
    add_input_flags(parser)
    add("--output", help="a .jsonl, .csv, .tsv, .xlsx, .parquet or .txt file (default: JSON Lines on standard output)")
    add("--model", help="a model that finds names: one of ours, or a token classifier such as dslim/bert-base-NER")
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--known", metavar="COLUMN", help="columns that hold each row's own name, address or number", **names)
    add("--patterns_only", action="store_true", help="remove only numbers, dates and web addresses, and no names")
    add("--keep", metavar="COLUMN", help="columns to write as they are; entities moves the annotations", **names)
    add("--exclude_types", metavar="KIND", help="kinds to leave in the text, such as DATE", **names)
    add("--threshold", type=float, metavar="SCORE", help="the model's least score; lower removes more (default: 0.05)")
    add("--device", help="such as cpu or cuda:0 (default: a GPU if there is one)")
    add = parser.add_argument_group(f"review: these hold the originals, of the first {REVIEWED:,} texts").add_argument
    add("--html", metavar="FILE", help="a page that shows what is removed")
    add("--found", metavar="FILE", help="a corpus with what is removed as its entities, to correct or to evaluate")
    add("--show_originals", action="store_true", help="let errors and warnings quote the input")
    add_term_flags(parser, "names of staff or places to remove")
    Reading.add_flags(parser, TEXT_FORMATS, without=("types", "exclude_types", "rename_types", "skip_invalid"))
    args = parser.parse_intermixed_args(argv)
    if "entities" not in args.keep:
        refuse_flags(parser, args, FOR_GOLD, "needs --keep entities")
    args.output = None if args.output == "-" else args.output
    return args


def _claim_outputs(args: argparse.Namespace, stack: ExitStack) -> None:
    outputs = list(filter(None, [args.output, args.html, args.found]))
    if len({Path(output).resolve() for output in outputs}) < len(outputs):
        raise InputError("Give --output, --html and --found a file each.")
    if args.found:
        format_by_suffix(args.found, "w2fgn convert")
    for output in outputs:
        check_apart(output, [args.input, args.text_dir, args.terms])
        if args.model:
            check_outside_model(output, args.model)
        stack.enter_context(locked(check_output(output)))


def _redact(args: argparse.Namespace, columns: Columns, format: str, withholder: Withholder) -> None:
    def read() -> Rows:
        reading = Reading.from_flags(argparse.Namespace(**vars(args) | {"exclude_types": None}))
        documents = (stream_documents if columns.keeps_entities else read_texts)(args.input, reading)
        failure = f"{'Standard input' if args.input == '-' else args.input} cannot be read"
        return withholder.each(enumerate(documents, 1), failure)

    # A file is read twice, because a copy of it could outlast a kill.
    is_file = args.input != "-" and not Path(args.input).is_fifo()
    digest, characters = _check_input(read(), columns) if is_file else (None, None)
    options = {name: getattr(args, name) for name in (*_SETTINGS, *TERM_FLAGS, "device")}
    redactor, review = Redactor(columns, withholder, args.model, **options), Review(bool(args.html or args.found))

    def records(rows: Rows, done: int = 0) -> Iterator[dict[str, Any]]:
        with progress_bar(args, characters, done) as bar:
            for redacted in redactor.run(rows):
                bar.update(len(redacted.original.text))
                review.add(redacted)
                with withholder.guard(f"Text {redacted.row} cannot be redacted"):
                    record = columns.record(redacted)
                yield record

    rows = review.watch(read())
    if args.output is None:
        sys.stdout.writelines(map(json_line, records(rows)))
    elif format == "jsonl" and is_file:
        run = {"input": digest, "model": args.model and model_digest(args.model)}
        run |= {"--terms": redactor.terms and redactor.terms.rows.digest()}
        run |= {f"--{name}": getattr(args, name) for name in (*_SETTINGS, "known", "keep")}
        write_resumably(args.output, run, rows, records, lambda record, row: record[ROW] == row[0])
    else:
        write_records(records(rows), args.output, format, columns)
    _report(redactor)
    review.write(redactor, args.html, args.found)
    for name in filter(None, [args.html, args.found]):
        logger.warning("%s holds the originals of %d texts. Do not send it out.", name, len(review))


def _check_input(rows: Rows, columns: Columns) -> tuple[str, int]:
    """A mistake on the last line shows before a model is loaded. Returns a hash of the input, and its characters."""
    digest, characters = hashlib.sha256(), 0
    for row, document in rows:
        columns.cells(document, [*columns.known, *columns.kept], row)
        digest.update(json_line(document.to_dict()).encode())
        characters += len(document.text)
    return digest.hexdigest(), characters


def _report(redactor: Redactor) -> None:
    logger.info("This run removed %d identifiers. Some will remain, so read a sample.", redactor.counts.total())
    if redactor.counts:
        logger.info("%s", "\n".join(aligned(["kind", "removed"], redactor.counts.most_common())))
    if redactor.unknown:
        logger.warning("In %d rows, every column of --known is blank, so it removed nothing there.", redactor.unknown)
