"""Give precision, recall and F1 on an annotated corpus, and explain the errors.

Several models give a mean and a standard deviation.
"""

import argparse
import json
import logging
import sys
import warnings
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..core.decoding_candidates import SplitText
from ..core.decoding_options import Decoding, Threshold, threshold_of
from ..core.documents import Document, types_in
from ..core.entities import Entity
from ..core.tagger import Tagger
from ..core.text_streams import character_bar, read_ahead
from ..corpus.loading import read_corpus, read_every_document
from ..corpus.output import check_apart
from ..corpus.reading import Reading, StrictReading
from ..corpus.renaming import TypeChanges
from ..files import check_output, write_file
from ..runtime.chain import Results
from ..runtime.exported import find_export
from ..runtime.model_files import check_outside_model
from ..scoring.alignment import align_predictions
from ..scoring.annotated import report_unscored, scored_gold
from ..scoring.comparing.gate import check_complete, check_types, read_limits, too_much_worse
from ..scoring.coverage import report_coverage
from ..scoring.matching import judge_documents
from ..scoring.metrics import score_entities
from ..scoring.report import evaluate_entities, summarize_runs
from ..scoring.selection import select_predictions
from ..scoring.significance import SAMPLES
from ..view.curve import Advice
from ..view.error_page import ErrorPage, Source
from ..view.score_tables import describe_change, report_lines, run_lines, write_errors
from .corpus_flags import add_reading_flags, refuse_flags
from .main import print_report
from .tagging import PIPELINE_FLAGS, add_pipeline_flags, curve_flags, open_chain

logger = logging.getLogger(__name__)

CURVE_FLOOR = 0.01  # the lowest threshold on the error page's curve


class System(NamedTuple):
    name: str
    is_model: bool  # or else a file of predictions


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    args, systems, others = _parse(parser, argv)
    inputs = [*args.gold, *(system.name for system in [*systems, *others] if not system.is_model)]
    for output in filter(None, (args.html, args.errors)):
        check_apart(output, inputs)
        check_output(output)
        for system in (system for system in [*systems, *others] if system.is_model):
            check_outside_model(output, system.name)
    readings = [StrictReading.from_flags(args) for _ in args.gold]
    corpora = list(map(read_corpus, args.gold, readings))
    args.taken_as_renamed = {label for reading in readings for label in reading.taken_as_renamed}
    for name, corpus in zip(args.gold, corpora, strict=True):
        report_unscored(corpus, name)
    sampling = {"samples": args.samples, "seed": args.seed}

    if len(systems) > 1:
        runs = [
            {"name": system.name}
            | evaluate_entities(_run(system, gold, args).found, gold, by_score=args.by_score, **sampling)
            for system, gold in zip(systems, corpora if corpora[1:] else corpora * len(systems), strict=True)
        ]
        scores = summarize_runs(runs) | {"runs": runs}
        print(json.dumps(scores, indent=2, ensure_ascii=False) if args.json else "\n".join(run_lines(scores)))
        return

    (gold,) = corpora
    limits = read_limits(args.fail_if_worse, gold)
    found, threshold, candidates, model, overlapping = _run(systems[0], gold, args, curve=bool(args.html))
    compare = {system.name: _run(system, gold, args).found for system in others}
    for name in compare if limits else ():
        check_types(name, compare[name], gold)
    scores = evaluate_entities(found, gold, by_score=args.by_score, compare=compare, **sampling)
    failures = [(other, name) for other in scores.get("comparisons", []) for name in too_much_worse(other, limits)]
    if absent := [name for name, row in scores["by_type"].items() if not row["gold"]]:
        logger.warning(
            "The gold has no %s, so all that are found count as wrong. If nobody annotated that, use --exclude_types.",
            " and no ".join(absent),
        )
    if args.errors:
        write_errors(found, gold, args.errors)
    if args.html:
        advice = Advice(*curve_flags(args, model), score_entities(overlapping, gold)["recall"]) if model else Advice()
        source = Source(*systems[0], args.gold[0], threshold, judge_documents(candidates, gold), advice)
        write_file(args.html, [ErrorPage(judge_documents(found, gold), args.grid and (model or True), source).html])
    print_report(json.dumps(scores, indent=2, ensure_ascii=False) if args.json else "\n".join(report_lines(scores)))
    for other, name in failures:
        change = describe_change(name, other["differences"][name])
        logger.error("Worse than %s: %s, and the limit is %g.", other["name"], change, limits[name])
    if failures:
        sys.exit(1)


def _read_limit(given: str) -> tuple[str, float]:
    name, _, points = given.rpartition("=")
    with suppress(ValueError):
        if name and 0 <= float(points) < 100:
            return name, float(points)
    raise argparse.ArgumentTypeError(f"give a score and the points that it may fall, as in ADR.recall=2, not {given!r}")


def _parse(parser: argparse.ArgumentParser, argv: list[str]) -> tuple[argparse.Namespace, list[System], list[System]]:
    parser.usage = "%(prog)s (MODEL ... | --predictions FILE) GOLD [FLAGS]"
    add = parser.add_argument
    add("paths", nargs="*", metavar="MODEL GOLD", help="models (folders or Hub ids), and last the annotated corpus")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--predictions", metavar="FILE", help="score a file from predict, label or link; repeatable", **repeated)
    add("--gold", nargs="+", metavar="FILE", help="in place of GOLD, a corpus for each model, as with folds")
    add(
        "--compare", metavar="OTHER", help="a model or predictions file for a significance test; repeatable", **repeated
    )
    add(
        "--fail_if_worse",
        nargs="+",
        action="extend",
        default=[],
        type=_read_limit,
        metavar="SCORE=POINTS",
        help="exit with status 1 if a score, such as f1, ADR.recall or negated.f1, is over so many points worse",
    )
    add("--errors", metavar="FILE", help="write a CSV file with a row for each error")
    add("--html", metavar="FILE", help="write a page that shows the errors in their texts")
    add("--grid", action="store_true", help="on that page, show each sentence's word-pair grid")
    add("--by_score", action="store_true", help="add the precision in each band of scores")
    add("--json", action="store_true", help="print JSON, with scores from 0 to 1")
    add("--samples", type=int, default=SAMPLES, help="bootstrap samples (default: %(default)s)")
    add("--seed", type=int, default=0, help="the bootstrap's seed (default: %(default)s)")
    add_reading_flags(parser)
    add_pipeline_flags(parser)
    args = parser.parse_intermixed_args(argv)

    models = args.paths if args.gold else args.paths[:-1]
    args.gold = args.gold or args.paths[-1:]
    if not args.gold or bool(models) == bool(args.predictions):
        parser.error("give the gold file, and either a model before it or --predictions")
    systems = [System(name, not Path(name).is_file()) for name in models]
    systems += [System(name, False) for name in args.predictions]
    others = [
        System(name, not Path(name).exists() or Path(name, "config.json").exists() or bool(find_export(name)))
        for name in args.compare
    ]
    if len(args.gold) not in (1, len(systems)):
        parser.error(f"--gold names {len(args.gold)} corpora for {len(systems)} models; give one, or one for each")
    if args.fail_if_worse and not others:
        parser.error("--fail_if_worse needs --compare, with the model or the predictions to be no worse than")
    for flag in ("compare", "errors", "html"):
        if systems[1:] and getattr(args, flag):
            parser.error(f"--{flag} works on one model, and {len(systems)} are named")
    if args.errors and args.html and Path(args.errors).resolve() == Path(args.html).resolve():
        parser.error("--errors and --html name the same file")
    if not args.html:
        refuse_flags(parser, args, ["grid"], "needs --html")
    if not any(system.is_model for system in [*systems, *others]):
        for_models = [name for name in PIPELINE_FLAGS if name != "threshold"]
        refuse_flags(parser, args, for_models, "needs a model, and has no effect on --predictions")
    return args, systems, others


class Run(NamedTuple):
    found: list[Document]
    threshold: Threshold
    candidates: list[Document]  # those below the threshold too, if they were asked for
    model: Any = None  # which shades the grid's cells
    overlapping: Sequence[Document] = ()  # the candidates, if any entities could overlap


def _run(system: System, gold: list[Document], args: argparse.Namespace, *, curve: bool = False) -> Run:
    changes = TypeChanges(args)

    def changed(found: Iterable[Sequence[Entity]]) -> list[Document]:
        return list(map(changes.apply, gold, found))

    if not system.is_model:
        stored = align_predictions(read_every_document(system.name, Reading()), gold, system.name)
        if args.fail_if_worse:
            check_complete(system.name, stored)
        elif untagged := sum(not document.annotated for document in stored):
            logger.warning("%s: %d documents were never tagged, so their entities are missed.", system.name, untagged)
        stored = [document.with_entities(document.entities) for document in stored]
        changes.check_no_merge(system.name, types_in(stored), args.taken_as_renamed)
        named = stored if args.rename_types else gold  # as with a model, a threshold names a type before its renaming
        judged = judge_documents(stored, [document.entities for document in named])
        found = changed(document.predicted for document in select_predictions(judged, threshold=args.threshold))
        return Run(found, args.threshold, changed(document.entities for document in stored) if curve else [])
    chain, scored = open_chain(system.name, args), scored_gold(gold)
    changes.check_no_merge(system.name, chain.types, args.taken_as_renamed)
    texts, decoding = chain.tagger.preprocess([doc.text for doc in gold], chain.call.windowing), chain.call.decoding
    by_text = {split.text: split for split in texts}
    report_coverage([by_text[doc.text] for doc in scored], scored, chain.processor, "gold")
    lowest = min(CURVE_FLOOR, *(threshold_of(decoding.threshold, label) for label in chain.types))
    wide = decoding._replace(threshold=lowest) if curve and decoding.threshold else decoding
    others = [wide, wide._replace(allow_overlaps=True, nested_types=None)] if curve else []
    results, *wider = map(changed, _tag_once(chain.tagger, texts, decoding, others))
    candidates, overlapping = wider or ([], [])
    return Run(results, decoding.threshold, candidates, chain, overlapping)


def _tag_once(tagger: Tagger, texts: list[SplitText], decoding: Decoding, wider: list[Decoding]) -> list[Results]:
    """The entities of a decoding, and of `wider` ones that share a search, from one pass of the model."""
    search, found = [decoding, *wider][-1].search, [list[Sequence[Entity]]() for _ in (decoding, *wider)]
    with character_bar(sum(len(split.text) for split in texts), show=None) as bar:
        for chunk in read_ahead(texts, tagger.look_ahead(), lambda split: len(split.text)):
            is_wider = search != decoding.search
            with warnings.catch_warnings(record=True, action="always") if is_wider else nullcontext() as crowded:
                outputs = tagger.forward(chunk, search, progress=bar.update)
            # A crowded grid gives only some of its entities.
            found[0] += tagger.postprocess(tagger.forward(chunk, decoding.search) if crowded else outputs, decoding)
            for entities, other in zip(found[1:], wider, strict=True):
                entities += tagger.postprocess(outputs, other)
    return [*found]
