"""`w2fgn label`"""

import argparse
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from ..core.documents import Document
from ..core.tagger import Progress
from ..corpus.renaming import TypeChanges
from ..terms.matching import Matcher
from ..terms.reading import TermList, read_terms
from ..view.terminal import aligned
from .label_llm import add_llm_flags, label_with_llm
from .streaming import Stream, add_stream_flags
from .term_flags import TERM_FLAGS, add_term_flags

logger = logging.getLogger(__name__)

SHOWN_TERMS = 20


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="w2fgn label", description="Label texts from a term list or a language model, with no annotations."
    )
    add_stream_flags(parser)
    add_term_flags(parser, "the terms to find")
    add_llm_flags(parser)
    args = parser.parse_intermixed_args(argv)
    if (args.terms is None) == (args.llm is None):
        parser.error("give exactly one of --terms and --llm")
    unused = TERM_FLAGS if args.terms is None else ("llm_model", "describe", "examples", "llm_options")
    if stray := [name for name in unused if getattr(args, name) is not None]:
        parser.error(f"--{stray[0]} needs {'--terms' if args.terms is None else '--llm'}")
    if args.terms is None:
        return label_with_llm(args)
    with ExitStack() as stack:
        _label_with_terms(args, Stream(args, stack, args.terms))


def _label_with_terms(args: argparse.Namespace, stream: Stream) -> None:
    matcher, changes = Matcher(read_terms(args.terms, args.term_type, encoding=args.term_encoding)), TypeChanges(args)
    changes.check(matcher.types, "The term list")
    terms, rows, texts = matcher.terms, Counter[int](), Counter[bool]()

    def label(documents: Iterable[Document], progress: Progress) -> Iterator[Document]:
        for document in documents:
            matches = [match for match in matcher.matches(document.text) if changes.keeps(str(terms.types[match.row]))]
            rows.update(match.row for match in matches)
            texts[bool(matches)] += 1
            progress(len(document.text))
            entities = (matcher.entity(document.text, match) for match in matches)
            yield changes.apply(replace(document, annotated_types=()), entities)

    stream.write(label, {"term list": stream.is_resumable and terms.digest()})
    logger.info("This run found %d matches, in %d of %d texts.", rows.total(), texts[True], texts.total())
    if rows:
        logger.info("The commonest are below. Remove any term that is wrong from %s.", terms.source)
        logger.info("%s", "\n".join(_commonest(terms, rows)))


def _commonest(terms: TermList, rows: Counter[int]) -> list[str]:
    commonest = rows.most_common(SHOWN_TERMS)
    cells = [(terms.terms[row], terms.types[row], count, terms.place(row)) for row, count in commonest]
    return aligned(["term", "type", "matches", "in the list"], cells)
