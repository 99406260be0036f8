"""`w2fgn evaluate`"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..core.entities import Record
from ..corpus.loading import read_corpus
from ..corpus.output import check_apart
from ..corpus.reading import Reading
from ..files import check_output, write_file
from ..scoring.alignment import align_predictions
from ..scoring.bands import score_bands
from ..scoring.coverage import report_coverage
from ..scoring.metrics import score_entities
from ..scoring.significance import SAMPLES, compare_systems, f1_interval
from ..view.page import show_entities
from ..view.tables import printable
from .corpus_flags import add_reading_flags
from .tagging import PIPELINE_FLAGS, add_pipeline_flags, call_options, open_pipeline


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="w2fgn evaluate",
        usage="%(prog)s (MODEL | --predictions FILE) FILE [FLAGS]",
        description="Give exact-match precision, recall and F1 on an annotated corpus.",
    )
    parser.add_argument("paths", nargs="+", metavar="MODEL FILE", help="a model's folder or Hub id; the gold corpus")
    parser.add_argument("--predictions", metavar="FILE", help="score this output of `predict` in place of a model")
    parser.add_argument(
        "--compare",
        action="append",
        default=[],
        metavar="OTHER",
        help="another model or predictions file, for a paired test; repeat the flag for more",
    )
    parser.add_argument("--by_score", action="store_true", help="add the precision in each band of scores")
    parser.add_argument("--json", action="store_true", help="print JSON, with scores from 0 to 1")
    parser.add_argument("--html", metavar="FILE", help="write a page with the gold beside the predictions")
    parser.add_argument("--grid", action="store_true", help="on that page, show each sentence's word-pair grid")
    parser.add_argument("--samples", type=int, default=SAMPLES, help="bootstrap samples (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="the bootstrap's seed (default: %(default)s)")
    add_reading_flags(parser)
    add_pipeline_flags(parser)
    args = parser.parse_intermixed_args(argv)
    if len(args.paths) != (1 if args.predictions else 2):
        parser.error("give the gold file, and either a model before it or --predictions")
    models = [name for name in args.compare if not Path(name).exists() or Path(name, "config.json").exists()]
    given = [name for name in PIPELINE_FLAGS if getattr(args, name) is not None]
    if given and args.predictions and not models:
        parser.error(f"--{given[0]} needs a model, and has no effect on --predictions")
    if args.html:
        check_apart(
            args.html, [args.paths[-1], args.predictions, *(name for name in args.compare if name not in models)]
        )
        check_output(args.html)

    gold = read_corpus(args.paths[-1], Reading.from_flags(args))
    found = _read_predictions(args.predictions, gold, args) if args.predictions else _predict(args.paths[0], gold, args)
    sampling = {"samples": args.samples, "seed": args.seed}
    scores = score_entities(found, gold) | {"f1_interval": f1_interval(found, gold, **sampling), "documents": len(gold)}
    if args.by_score:
        scores["by_score"] = score_bands(found, gold)
    for name in args.compare:
        other = (_predict if name in models else _read_predictions)(name, gold, args)
        result = {"f1": score_entities(other, gold)["f1"]} | compare_systems(found, other, gold, **sampling)
        scores.setdefault("comparison", result)
        scores.setdefault("comparisons", []).append({"name": name} | result)
    if args.html:
        write_file(args.html, [show_entities(found, gold, grid=args.grid).html])
    print(json.dumps(scores, indent=2, ensure_ascii=False) if args.json else "\n".join(_lines(scores)))


def _predict(model: str, gold: list[Record], args: argparse.Namespace) -> list[Any]:
    pipeline = open_pipeline(model, args)
    documents = pipeline.preprocess([record["text"] for record in gold])
    report_coverage(documents, [record["entities"] for record in gold], pipeline.processor, "gold")
    return pipeline([record["text"] for record in gold], progress=sys.stderr.isatty(), **call_options(pipeline, args))


def _read_predictions(path: str, gold: list[Record], args: argparse.Namespace) -> list[Any]:
    records = align_predictions(read_corpus(path, Reading(keep_unannotated=True)), gold, path)
    return [[e for e in record["entities"] if not args.types or e["entity_group"] in args.types] for record in records]


def _lines(scores: dict[str, Any]) -> Iterator[str]:
    # The type comes last, where the width of its characters cannot upset the columns.
    yield "precision  recall      F1    gold  predicted"
    kinds = [(f"({kind})", row) for kind, row in scores["by_kind"].items() if row["gold"] or row["predicted"]]
    for label, row in [*scores["by_type"].items(), *kinds, ("(macro)", scores["macro"]), ("(all)", scores)]:
        measures = f"{100 * row['precision']:9.2f}{100 * row['recall']:8.2f}{100 * row['f1']:8.2f}"
        yield f"{measures}{row.get('gold', ''):8}{row.get('predicted', ''):11}  {printable(label)}"
    yield ""
    low, high = scores["f1_interval"]
    yield f"95% interval of F1, from {scores['documents']} documents: {100 * low:.2f} to {100 * high:.2f}"
    yield "Errors: " + ", ".join(f"{count} {kind}" for kind, count in scores["errors"].items())
    for other in scores.get("comparisons", []):
        name = printable(other["name"]) if len(scores["comparisons"]) > 1 else "The other"
        low, high = other["interval"]
        yield (
            f"{name} scores {100 * other['f1']:.2f}. Difference: {100 * other['difference']:+.2f}, "
            f"95% interval {100 * low:+.2f} to {100 * high:+.2f}, p = {other['p_value']:.4f}"
        )
    if "by_score" in scores:
        yield "\nscore from  predicted  precision  as a threshold: precision  recall"
        for row in scores["by_score"]:
            band = f"{row['threshold']:10.2f}{row['predicted']:11}{100 * row['band_precision']:11.2f}"
            yield f"{band}{100 * row['precision']:27.2f}{100 * row['recall']:8.2f}"
