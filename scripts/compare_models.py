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
SPACY_BATCH_SIZES = (4, 16, 64, 256, 1000)

Tag = Callable[[list[str]], list[Any]]


def load(folder: Path, texts: list[str]) -> Tag:
    """A checkpoint, an export, or a pipeline that spaCy trained, at its fastest batch size on these texts."""
    if not (folder / "config.cfg").exists():
        return load_pipeline(folder, device="cpu")
    import spacy

    def seconds(size: int) -> float:
        nlp, start = spacy.load(folder), time.perf_counter()
        for _ in nlp.pipe(texts, batch_size=size):
            pass
        return time.perf_counter() - start

    # A new copy has none of the texts in its tokenizer's cache.
    nlp, best = spacy.load(folder), min(SPACY_BATCH_SIZES, key=seconds)
    return lambda texts: [
        [{"entity_group": span.label_, "start": span.start_char, "end": span.end_char} for span in doc.ents]
        for doc in nlp.pipe(texts, batch_size=best)
    ]


def plot(points: dict[str, tuple[float, float]], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 3.6), layout="constrained")
    panel = figure.subplots()
    for name, place in points.items():
        panel.plot(*place, "s" if "spaCy" in name else "o", color="C1" if "spaCy" in name else "C0", markersize=9)
        panel.annotate(name, place, (0, 10), textcoords="offset points", ha="center")
    panel.set(title=title, xlabel="Characters a second", ylabel="F1", xscale="log")
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.margins(0.15, 0.2)
    panel.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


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
    parser.add_argument("models", nargs="+", metavar="[NAME=]FOLDER", help="checkpoints, exports or spaCy's pipelines")
    parser.add_argument("--plot", type=Path, help="draw F1 against speed in this file, with matplotlib")
    parser.add_argument("--title", default="", help="of the plot")
    args = parser.parse_args()
    folders = {given.partition("=")[0]: Path(given.split("=", 1)[-1]) for given in args.models}
    gold = list(load_corpus(args.corpus))
    texts = [row["text"] for row in gold]
    found, seconds = take_turns([load(folder, texts[: len(texts) // TURNS]) for folder in folders.values()], texts)
    first, points = judge_documents(found[0], gold), {}
    print("| Model | F1 | Against the first | 95% interval | Characters a second | MB |\n" + "|---" * 6 + "|")
    for (name, folder), entities, elapsed in zip(folders.items(), found, seconds, strict=True):
        change = compare_scores(judge_documents(entities, gold), first)
        low, high = (100 * bound for bound in change["interval"])
        speed, f1 = points[name] = sum(map(len, texts)) / elapsed, 100 * micro_f1(entities, gold)
        print(
            f"| {name} | {f1:.2f} | {100 * change['difference']:+.2f} | {low:+.2f} to {high:+.2f} | {speed:,.0f} "
            f"| {megabytes(folder):,.0f} |"
        )
    if args.plot:
        plot(points, args.title, args.plot)


if __name__ == "__main__":
    main()
