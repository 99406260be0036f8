"""Load made-up term lists of growing size, find their terms in the same texts, and print times and peak memory.

For Linux. Each size has a process of its own. Times are CPU times, and loading includes reading the CSV file.
"""

import argparse
import csv
import multiprocessing
import random
import statistics
import tempfile
import time
import timeit
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import Path
from string import ascii_lowercase

from hf_w2fgn.runtime.term_lists import load_terms

TEXTS, MENTIONS = 500, 15  # in each text


def made_up_terms(seed: int, chinese: bool) -> Iterator[str]:
    """Distinct, of one to six words. As in a real terminology, some words are in many terms and most are rare."""
    chance, seen = random.Random(seed), set()
    letters, lengths = ([chr(0x4E00 + n) for n in range(3000)], (2, 3)) if chinese else (list(ascii_lowercase), (4, 12))
    words = ["".join(chance.choices(letters, k=chance.randint(*lengths))) for _ in range(200_000)]
    weights = list(accumulate(1 / rank for rank in range(10, len(words) + 10)))
    while True:
        term = ("" if chinese else " ").join(chance.choices(words, cum_weights=weights, k=chance.randint(1, 6)))
        if term not in seen:
            seen.add(term)
            yield term


def made_up_texts(terms: list[str], phrases: Iterator[str]) -> list[str]:
    """Each sentence has one of the `terms` and three `phrases` of other words, so every list has as much to find."""
    chance = random.Random(1)

    def sentence() -> str:
        return ", ".join([chance.choice(terms), *islice(phrases, 3)]) + "."

    return [" ".join(sentence() for _ in range(MENTIONS)) for _ in range(TEXTS)]


def measure(path: Path, texts: list[str]) -> str:
    start = time.process_time()
    terms = load_terms(path)
    terms("")
    ready = time.process_time()
    matches = sum(map(len, terms(texts)))
    seconds = timeit.repeat(lambda: terms(texts), "import gc; gc.enable()", time.process_time, repeat=5, number=1)
    rate = sum(map(len, texts)) / statistics.median(seconds)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return f"| {len(terms):,} | {ready - start:.1f} | {peak:.2f} | {rate:,.0f} | {matches:,} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--chinese", action="store_true")
    args = parser.parse_args()
    terms = list(islice(made_up_terms(0, args.chinese), max(args.sizes)))
    texts = made_up_texts(terms[: min(args.sizes)], made_up_terms(1, args.chinese))
    print("| Terms | Seconds to load | Peak GB | Characters a second | Matches |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for size in args.sizes:
            with (path := Path(folder, "terms.csv")).open("w", encoding="utf-8", newline="") as file:
                rows = ((term, "Disease", f"D{n // 3:07}", terms[n - n % 3]) for n, term in enumerate(terms[:size]))
                csv.writer(file).writerows([("term", "type", "code", "name"), *rows])
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(measure, (path, texts)), flush=True)


if __name__ == "__main__":
    main()
