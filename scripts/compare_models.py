"""Tag one annotated corpus with several models, and print each one's F1, speed and size as a Markdown table."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmark_start import megabytes

from hf_w2fgn import load_corpus, load_pipeline
from hf_w2fgn.scoring.comparing.comparison import compare_scores
from hf_w2fgn.scoring.matching import judge_documents
from hf_w2fgn.scoring.significance import micro_f1

TURNS = 4  # the models take turns on parts of the corpus, so that a drift in the machine's speed hits them alike
WARM_UP = 2  # texts

Tag = Callable[[list[str]], list[Any]]


def load(folder: Path) -> Tag:
    """A checkpoint, an export, or a pipeline that spaCy trained."""
    if not (folder / "config.cfg").exists():
        return load_pipeline(folder, device="cpu")
    import spacy

    nlp = spacy.load(folder)
    return lambda texts: [
        [{"entity_group": span.label_, "start": span.start_char, "end": span.end_char} for span in doc.ents]
        for doc in nlp.pipe(texts)
    ]


def take_turns(models: list[Tag], texts: list[str]) -> tuple[list[list[Any]], list[float]]:
    """Each model's entities and seconds."""
    found: list[list[Any]] = [[] for _ in models]
    seconds = [0.0 for _ in models]
    for tag in models:
        tag(texts[:WARM_UP])
    for turn in range(TURNS):
        for index, tag in enumerate(models):
            start = time.perf_counter()
            found[index] += tag(texts[len(texts) * turn // TURNS : len(texts) * (turn + 1) // TURNS])
            seconds[index] += time.perf_counter() - start
    return found, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("models", nargs="+", type=Path, help="folders of checkpoints, exports or spaCy's pipelines")
    args = parser.parse_args()
    gold = list(load_corpus(args.corpus))
    texts = [row["text"] for row in gold]
    found, seconds = take_turns(list(map(load, args.models)), texts)
    first = judge_documents(found[0], gold)
    print("| Model | F1 | Against the first | 95% interval | Characters a second | MB |\n" + "|---" * 6 + "|")
    for folder, entities, elapsed in zip(args.models, found, seconds, strict=True):
        change = compare_scores(judge_documents(entities, gold), first)
        low, high = (100 * bound for bound in change["interval"])
        print(
            f"| {folder} | {100 * micro_f1(entities, gold):.2f} | {100 * change['difference']:+.2f} "
            f"| {low:+.2f} to {high:+.2f} | {sum(map(len, texts)) / elapsed:,.0f} | {megabytes(folder):,.0f} |"
        )


if __name__ == "__main__":
    main()
