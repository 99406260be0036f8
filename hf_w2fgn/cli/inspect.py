"""Describe a corpus before training on it."""

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.entities import KINDS
from ..core.errors import check_count
from ..core.text_words import WORD_RULES
from ..corpus.reading import Reading
from ..corpus.statistics import inspect_corpora
from ..corpus.texts import read_corpus_or_texts
from ..view.tables import printable
from ..view.terminal import aligned
from .corpus_flags import add_reading_flags

SHOWN_CHARACTERS = 160
SHOWN_ENTITIES = 8
SHOWN_FILES = 3


def main(parser: argparse.ArgumentParser, argv: list[str]) -> None:
    parser.add_argument("paths", nargs="+", metavar="FILE", help="a corpus, or its splits with the training one first")
    parser.add_argument(
        "--word_rule", choices=list(WORD_RULES), help="how text splits into words (default: as training would choose)"
    )
    parser.add_argument(
        "--window_size",
        type=int,
        metavar="WORDS",
        help="the window that must hold a relation (default: as training would choose)",
    )
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument(
        "--conflicts", type=int, default=10, metavar="N", help="how many conflicting mentions to list (default: 10)"
    )
    shown.add_argument("--json", action="store_true", help="print JSON, with every conflicting mention")
    add_reading_flags(parser)
    args = parser.parse_intermixed_args(argv)
    check_count("--conflicts", args.conflicts, 0)
    if args.window_size is not None:
        check_count("--window_size", args.window_size)
    reading = Reading.from_flags(args)
    splits = {path: read_corpus_or_texts(path, reading) for path in args.paths}
    report = inspect_corpora(splits, args.word_rule, args.window_size)
    report["read_as"] = reading.choices
    lines = map(printable, _lines(report, args.conflicts))
    print(json.dumps(report, indent=2, ensure_ascii=False, default=str) if args.json else "\n".join(lines))


def _lines(report: dict[str, Any], conflicts: int) -> Iterator[str]:
    files: dict[str, list[str]] = {}
    for name, choice in report["read_as"].items():
        files.setdefault(choice, []).append(name)
    for choice, names in files.items():
        more = f" and {len(names) - SHOWN_FILES} more" * (len(names) > SHOWN_FILES)
        yield f"{', '.join(names[:SHOWN_FILES])}{more}: read as {choice}"
    yield ""
    for name, split in report.get("splits", {"": report}).items():
        yield from [f"== {name}"] if name else []
        yield from _text_lines(split["first_texts"])
        yield from _plain_lines(split) if split["unannotated"] else _split_lines(split)
    if report["entities"]:
        yield from _conflict_lines(report["conflicting_mentions"], conflicts)
    for pair in report.get("overlap", ()):
        new = f", which lacks its types {', '.join(pair['new_types'])}" if pair["new_types"] else ""
        yield f"{pair['documents']} documents of {pair['second']} are also in {pair['first']}{new}."
    yield from report["advice"]
    if report["unannotated"] < report["documents"]:
        yield "Suggested: --architecture {architecture} ({reason}).".format_map(report["suggestion"])


def _text_lines(records: Sequence[dict[str, Any]]) -> Iterator[str]:
    for record in records:
        text, entities = record["text"], record["entities"]
        yield f"{record['where']}: {text[:SHOWN_CHARACTERS]}{'…' * (len(text) > SHOWN_CHARACTERS)}"
        for entity in entities[:SHOWN_ENTITIES]:
            words = " … ".join(text[start:end] for start, end in entity["spans"])[:SHOWN_CHARACTERS]
            attributes = f"  {json.dumps(entity['attributes'], ensure_ascii=False)}" if "attributes" in entity else ""
            yield f"  {entity['entity_group']}: {words}{attributes}"
        yield from [f"  and {len(entities) - SHOWN_ENTITIES} more"] * (len(entities) > SHOWN_ENTITIES)
    yield ""


def _conflict_lines(conflicts: Sequence[dict[str, Any]], most: int) -> Iterator[str]:
    rest = f"; the {most} most frequent follow, and --conflicts shows more" * (len(conflicts) > most)
    yield f"Mentions labelled in conflicting ways: {len(conflicts)}{rest}"
    for conflict in conflicts[:most]:
        yield f"  {conflict['mention'][:SHOWN_CHARACTERS]}"
        for number, way in enumerate(conflict["labellings"]):
            yield f"    {way['count']} {'not labelled' if way['type'] is None else 'as ' + way['type']}"
            for place in way["places"][: 3 if number else 1]:  # the rarer labellings are the likelier slips
                yield f"      {place['where']}: {place['context']}"
    yield ""


def _plain_lines(split: dict[str, Any]) -> Iterator[str]:
    yield f"{split['documents']} texts that nobody annotated"
    yield "Words in a text: median {median}, 99% within {p99}, longest {max}".format_map(split["document_words"])
    yield f"Texts that repeat another: {split['duplicates']}"
    yield ""


def _relation_lines(relations: dict[str, Any]) -> Iterator[str]:
    yield f"{relations['count']} relations, by the number of words between their entities"
    rows = (
        [kind, counts["count"], *counts["by_distance"].values(), counts["too_far"]]
        for kind, counts in relations["by_type"].items()
    )
    yield from aligned(["relation", "all", *relations["by_distance"], "too far"], rows)
    fix = ". A larger --window_size or --window_overlap in training holds more." if relations["too_far"] else ""
    windows = "windows of {window_size} words that overlap by {window_overlap}".format_map(relations)
    yield f"Relations too far apart for {windows}: {relations['too_far']}{fix}"
    yield ""


def _split_lines(split: dict[str, Any]) -> Iterator[str]:
    shares = ", ".join(f"{split[kind] / max(split['entities'], 1):.1%} {kind}" for kind in KINDS)
    yield f"{split['documents']} documents, {split['without_entities']} of them with no entity"
    yield f"{split['entities']} entities: {shares}"
    yield ""
    counted = ("entities", *KINDS)
    yield from aligned(["type", *counted], ([label, *map(row.get, counted)] for label, row in split["by_type"].items()))
    yield ""
    if "relations" in split:
        yield from _relation_lines(split["relations"])
    for name, values in split["attributes"].items():
        counts = [f"{count} {value}" for value, count in values.items()]
        listed = ", ".join(counts[:10]) + f" and {len(counts) - 10} more values" * (len(counts) > 10)
        yield f"Attribute {name}: {listed}; {split['entities'] - sum(values.values())} entities without it"
    for name, key in (("a document", "document_words"), ("an entity, gaps included", "entity_words")):
        yield "Words in {}: median {median}, 99% within {p99}, longest {max}".format(name, **split[key])
    yield f"Documents that repeat a text: {split['duplicates']}"
    for name, key in (
        ("Texts labelled in several ways", "conflicting_texts"),
        ("Mentions with several types", "mentions_with_several_types"),
    ):
        examples = ", ".join(repr(text[:40]) for text in split[key]["examples"])
        yield f"{name}: {split[key]['count']}" + (f", such as {examples}" if examples else "")
    yield f"Entities that start or end inside a word (word_rule={split['word_rule']}): {split['inside_a_word']}"
    yield "W2NER's grid cannot hold {lost} of the entities, and would add {invented} that nobody annotated".format_map(
        split["grid"]
    )
    yield "FGN's CRF cannot hold {lost} of the entities".format_map(split["crf"])
    yield ""
