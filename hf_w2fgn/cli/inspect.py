"""`w2fgn inspect`"""

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.entities import KINDS
from ..core.words import WORD_RULES
from ..corpus.loading import read_corpus
from ..corpus.reading import Reading
from ..corpus.statistics import inspect_corpora
from ..view.tables import printable
from .corpus_flags import add_reading_flags


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="w2fgn inspect", description="Describe a corpus before training on it.")
    parser.add_argument("paths", nargs="+", metavar="FILE", help="a corpus, or its splits with the training one first")
    parser.add_argument("--word_rule", choices=list(WORD_RULES), help="default: as training would choose")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_reading_flags(parser)
    args = parser.parse_intermixed_args(argv)
    report = inspect_corpora({path: read_corpus(path, Reading.from_flags(args)) for path in args.paths}, args.word_rule)
    print(json.dumps(report, indent=2, ensure_ascii=False) if args.json else "\n".join(map(printable, _lines(report))))


def _lines(report: dict[str, Any]) -> Iterator[str]:
    for name, split in report.get("splits", {"": report}).items():
        yield from [f"== {name}"] if name else []
        yield from _split_lines(split)
    for pair in report.get("overlap", ()):
        new = f", which lacks its types {', '.join(pair['new_types'])}" if pair["new_types"] else ""
        yield f"{pair['documents']} documents of {pair['second']} are also in {pair['first']}{new}."
    yield "Suggested: --architecture {architecture} ({reason}).".format_map(report["suggestion"])


def _split_lines(split: dict[str, Any]) -> Iterator[str]:
    shares = ", ".join(f"{split[kind] / max(split['entities'], 1):.1%} {kind}" for kind in KINDS)
    yield f"{split['documents']} documents, {split['without_entities']} of them with no entity"
    yield f"{split['entities']} entities: {shares}"
    yield ""
    yield "entities    flat  nested  discontinuous  type"
    for label, row in split["by_type"].items():
        yield f"{row['entities']:8}{row['flat']:8}{row['nested']:8}{row['discontinuous']:15}  {label}"
    yield ""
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
    yield "W2NER's grid would lose {lost} entities and invent {invented}".format_map(split["grid"])
    yield "FGN's CRF would lose {lost} entities and invent {invented}".format_map(split["crf"])
    yield ""
