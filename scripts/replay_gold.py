"""Replay a corpus's gold as a language model's answers, and score the entities that `label --llm` makes of them.

    python scripts/replay_gold.py test.pubtator

The answers are JSON in the form that the prompt asks for, with quotes and no offsets, for each part of each text.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from typing import Any

from hf_w2fgn.core.documents import Document
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.labelling.llm import join_answers, place_answer
from hf_w2fgn.labelling.parts import split_parts
from hf_w2fgn.labelling.prompt import write_answer
from hf_w2fgn.scoring.metrics import score_entities

Items = list[dict[str, str]]


def respelled(items: Items) -> Items:
    return [{name: "  ".join(value.swapcase().split()) for name, value in item.items()} for item in items]


def without_context(items: Items) -> Items:
    return [{"type": type, "quote": quote} for type, quote in dict.fromkeys((i["type"], i["quote"]) for i in items)]


STYLES: dict[str, Callable[[Items], Items]] = {
    "as asked": list,
    "other case and spacing": respelled,
    "each quote once, no context": without_context,
}


def replay(gold: Sequence[Document], style: str = "as asked") -> dict[str, Any]:
    types, found = {entity.label for document in gold for entity in document.entities}, []
    for document in gold:
        parts, answers = split_parts(document.text), []
        for part in parts:
            content = json.dumps({"entities": STYLES[style](json.loads(write_answer(document, part))["entities"])})
            answers.append(place_answer(document.text[part.start : part.end], content, types))
        found.append(join_answers(Document(document.text), parts, answers))
    return score_entities(found, gold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="+")
    for name in parser.parse_args().corpora:
        gold = read_corpus(name)
        print(f"{name}: {len(gold)} texts in {sum(len(split_parts(document.text)) for document in gold)} parts")
        for style in STYLES:
            scores = replay(gold, style)
            print(
                f"  {style:28} precision {scores['precision']:.2%}, recall {scores['recall']:.2%} of {scores['gold']}"
            )


if __name__ == "__main__":
    main()
