"""Give each entity a code from your term list."""

import argparse
import logging
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from ..core.documents import Document
from ..core.entities import make_entity
from ..core.errors import InputError
from ..corpus.loading import read_every_document, stream_jsonl
from ..corpus.output import check_apart
from ..corpus.reading import Reading
from ..corpus.renaming import TypeChanges
from ..runtime.steps import Steps
from .corpus_flags import add_reading_flags, add_writing_flags, claimed_output, write_output
from .term_flags import TERM_FLAGS, add_cue_flags, add_link_flags, add_term_flags, cue_file, settle_cues

if TYPE_CHECKING:
    from ..terms.linking.linker import Linker

logger = logging.getLogger(__name__)

LONGEST_MENTION = 300  # characters


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument(
        "input",
        nargs="?",
        default="-",
        help="any corpus of entities, or a table of bare mentions (default: JSON Lines on standard input)",
    )
    parser.add_argument("--output", help="the file to write, or a new folder for brat (default: standard output)")
    add_term_flags(parser, "the terms and their codes")
    add = add_link_flags(parser).add_argument
    add("--validation_file", metavar="FILE", help="a corpus that people have coded, on which to choose the threshold")
    add("--replace_codes", action="store_true", help="link the entities that have a code too, and drop that code")
    add_cue_flags(parser, "on")
    add_reading_flags(parser)
    add_writing_flags(parser)
    args = parser.parse_args(argv)
    if args.terms is None:
        parser.error("give --terms, a table with the columns term and code")
    if args.validation_file and args.code_threshold is not None:
        parser.error("give --validation_file or --code_threshold, not both")
    if args.output not in (None, "-"):
        check_apart(args.output, [args.terms, args.examples, args.validation_file, cue_file(args)])
    with claimed_output(args):
        settle_cues(args)
        documents = (stream_jsonl if args.input == "-" else read_every_document)(args.input, Reading.from_flags(args))
        names = (*TERM_FLAGS[1:], "cues", "examples", "encoder", "code_threshold", "replace_codes")
        options = {name: getattr(args, name) for name in names} | {"validation": args.validation_file}
        steps = Steps(link=args.terms, changes=TypeChanges(args), input_has_codes=True, **options)
        if isinstance(documents, list) and not any(document.entities for document in documents):
            documents = _as_mentions(documents, cast("Linker", steps.linker).types, args)
        write_output(steps.finish_and_report(documents), args)


def _as_mentions(documents: list[Document], types: list[str], args: argparse.Namespace) -> list[Document]:
    """A column of bare diagnoses: texts that nobody has annotated, each no longer than a mention."""
    if any(document.annotated or len(document.text) > LONGEST_MENTION for document in documents):
        logger.warning("%s has no entities. Find them first, with w2fgn predict or w2fgn label.", args.input)
        return documents
    if types[1:] and args.term_type not in types:
        raise InputError(f"The list has the types {types[:20]}. Say which of them the texts are, with --term_type.")
    label = args.term_type or (types[0] if types else "Mention")
    logger.warning("%s has no entities, so each text is linked as one mention. For notes, use w2fgn label.", args.input)
    return [
        replace(document, entities=[make_entity(text, label, [(0, len(text))])], annotated=True, annotated_types=())
        if (text := document.text).strip()
        else document
        for document in documents
    ]
