"""Run the commands on an input and on ten times as much, and print their times and peak memory. For Linux.

The model is tiny, so that what grows with the input is not hidden behind the encoder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmark_work import made_up_corpus, save_random_encoder

from hf_w2fgn import load_corpus, write_corpus

TINY_HEAD = ["--lstm_hidden_size=64", "--conv_hidden_size=16", "--biaffine_size=32", "--grid_mlp_size=32"]


def run(work: str, *argv: object) -> None:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "hf_w2fgn", *map(str, argv)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    print(f"| {work} | {time.perf_counter() - start:.0f} | {usage.ru_maxrss * 1024 / 1e9:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", help="an annotated Chinese corpus (default: made-up sentences)")
    parser.add_argument("--characters", type=int, default=100_000, help="in the smaller input to tag")
    args = parser.parse_args()
    corpus = list(load_corpus(args.corpus)) if args.corpus else made_up_corpus(3821)
    texts = [row["text"] for row in corpus]
    print("| Work | Seconds | Peak GB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_random_encoder(folder / "encoder", layers=1, width=64, texts=texts)
        train = ["train", "--model_name_or_path", folder / "encoder", "--train_file", folder / "train.jsonl"]
        train += [*TINY_HEAD, "--validation_share=0", "--overwrite_output_dir", "--output_dir", folder / "model"]
        for times in (10, 1):
            write_corpus(corpus * times, folder / "train.jsonl")
            work = f"Train W2NER with glyphs for 20 steps on {times * len(corpus):,} sentences"
            run(work, *train, "--use_glyphs", "--max_steps=20")
        run("Train the model that tags below", *train, "--num_train_epochs=1", "--head_learning_rate=1e-2")

        def predict(work: str, text: str) -> None:
            (folder / "input.txt").write_text(text, encoding="utf-8")
            run(work, "predict", folder / "model", folder / "input.txt", "--output", folder / "output.jsonl")

        predict("Tag an empty file", "")
        for shape, separator in (("sentences", "\n"), ("one document", "")):
            for size in (args.characters, 10 * args.characters):
                predict(f"Tag {size:,} characters as {shape}", "".join(islice(cycle(separator.join(texts)), size)))


if __name__ == "__main__":
    main()
