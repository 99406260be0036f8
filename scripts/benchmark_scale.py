"""Run the commands on an input and on ten times as much, and print their times and peak memory. For Linux.

The model is tiny, so that what grows with the input is not hidden behind the encoder.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmark_work import made_up_corpus, save_random_encoder

from hf_w2fgn import load_corpus, write_corpus

SMALL_WINDOW = ["--window_size=32", "--stride=8"]
TINY_HEAD = ["--lstm_hidden_size=64", "--conv_hidden_size=16", "--biaffine_size=32", "--grid_mlp_size=32"]


# The process reports its own peak: the one that `wait4` gives starts from its parent's.
MEASURED = (
    "import sys; from hf_w2fgn.cli.main import main; status = main(); "
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]); sys.exit(status)"
)


def run(work: str, *argv: object) -> None:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURED, *map(str, argv)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    print(
        f"| {work} | {time.perf_counter() - start:.0f} | {int(done.stdout.split()[-1]) * 1024 / 1e9:.2f} |", flush=True
    )


def measure_training(corpus: list[Any], folder: Path) -> Path:
    save_random_encoder(folder / "encoder", layers=1, width=64, texts=[row["text"] for row in corpus])
    train = ["train", "--model_name_or_path", folder / "encoder", "--train_file", folder / "train.jsonl"]
    train += [*TINY_HEAD, "--validation_share=0", "--overwrite_output_dir", "--output_dir", folder / "model"]
    for times in (10, 1):
        write_corpus(corpus * times, folder / "train.jsonl")
        work = f"Train W2NER with glyphs for 20 steps on {times * len(corpus):,} sentences"
        run(work, *train, "--use_glyphs", "--max_steps=20")
    run("Train the model that tags below", *train, "--num_train_epochs=1", "--head_learning_rate=1e-2")
    return folder / "model"


def measure_tagging(model: Path, texts: list[str], characters: int, folder: Path) -> None:
    def predict(work: str, text: str) -> None:
        (folder / "input.txt").write_text(text, encoding="utf-8")
        run(work, "predict", model, folder / "input.txt", "--output", folder / "output.jsonl", *SMALL_WINDOW)

    predict("Tag an empty file", "")
    for shape, separator in (("sentences", "\n"), ("one document", "")):
        for size in (characters, 10 * characters):
            predict(f"Tag {size:,} characters as {shape}", "".join(islice(cycle(separator.join(texts)), size)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", help="an annotated Chinese corpus (default: made-up sentences)")
    parser.add_argument("--characters", type=int, default=100_000, help="in the smaller input to tag")
    parser.add_argument("--model", help="tag with this model, and skip the training")
    args = parser.parse_args()
    corpus = list(load_corpus(args.corpus)) if args.corpus else made_up_corpus(3821)
    print("| Work | Seconds | Peak GB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        model = args.model or measure_training(corpus, Path(name))
        measure_tagging(model, [row["text"] for row in corpus], args.characters, Path(name))


if __name__ == "__main__":
    main()
