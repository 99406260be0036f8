"""Label texts from a term list or a language model, with no annotations."""

import argparse
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import cast

from ..core.documents import Document
from ..core.entities import Entity
from ..core.tagger import Progress
from ..corpus.renaming import TypeChanges
from ..runtime.steps import Steps
from ..terms.matching import Matcher
from ..terms.reading import TermList
from ..view.terminal import aligned
from .corpus_flags import refuse_flags
from .label_llm import LLM_FLAGS, add_llm_flags, label_with_llm
from .streaming import Stream, add_exclude_flag, add_stream_flags
from .term_flags import TERM_FLAGS, add_cue_flags, add_term_flags, cue_file

logger = logging.getLogger(__name__)

SHOWN_TERMS = 20


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    add_stream_flags(parser)
    add_exclude_flag(parser)
    add_term_flags(parser, "the terms to find")
    add_cue_flags(parser, "off")
    add_llm_flags(parser)
    args = parser.parse_intermixed_args(argv)
    if (args.terms is None) == (args.llm is None):
        parser.error("give exactly one of --terms and --llm")
    if args.terms is None:
        refuse_flags(parser, args, TERM_FLAGS, "needs --terms")
        return label_with_llm(args)
    refuse_flags(parser, args, LLM_FLAGS, "needs --llm")
    with ExitStack() as stack:
        _label_with_terms(args, Stream(args, stack, args.terms, cue_file(args)))


def _label_with_terms(args: argparse.Namespace, stream: Stream) -> None:
    steps = Steps(
        **{name: getattr(args, name) for name in (*TERM_FLAGS, "cues")}, changes=(changes := TypeChanges(args))
    )
    changes.check(steps.types, "The term list")
    matcher, rows, texts = cast(Matcher, steps.matcher), Counter[int](), Counter[bool]()
    terms, args.heads = matcher.terms, steps.heads()

    def find(inputs: Iterable[str], progress: Progress) -> Iterator[list[Entity]]:
        for text in inputs:
            matches = [match for match in matcher.matches(text) if changes.keeps(str(terms.types[match.row]))]
            rows.update(match.row for match in matches)
            texts[bool(matches)] += 1
            progress(len(text))
            yield [matcher.entity(text, match) for match in matches]

    def label(documents: Iterable[Document], progress: Progress) -> Iterator[Document]:
        return steps.annotate(find, (replace(document, annotated_types=()) for document in documents), progress)

    stream.write(label, steps.digests)
    logger.info("This run found %d matches, in %d of %d texts.", rows.total(), texts[True], texts.total())
    if rows:
        logger.info("The commonest are below. Remove any term that is wrong from %s.", terms.source)
        logger.info("%s", "\n".join(_commonest(terms, rows)))


def _commonest(terms: TermList, rows: Counter[int]) -> list[str]:
    commonest = rows.most_common(SHOWN_TERMS)
    cells = [(terms.terms[row], terms.types[row], count, terms.place(row)) for row, count in commonest]
    return aligned(["term", "type", "matches", "in the list"], cells)
