"""Index a term list, and a list of a million terms grown from it, link distinct mentions, and print times and memory.

For Linux. Each list has a process of its own, and being ready includes importing and reading the CSV file. Each mention
is a term with a typing error or another word, so nearly all need the search by n-grams.
"""

import argparse
import csv
import multiprocessing
import random
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from string import ascii_lowercase

from benchmark_terms import made_up_terms

from hf_w2fgn.core.documents import Document
from hf_w2fgn.core.entities import make_entity
from hf_w2fgn.terms.reading import read_terms

Row = tuple[str, str, str, str]


def read_rows(path: str | None) -> list[Row]:
    if path is None:
        terms = list(islice(made_up_terms(0, chinese=False), 76_000))
        return [(term, "Disease", f"D{number // 6}", terms[number // 6 * 6]) for number, term in enumerate(terms)]
    term_list = read_terms(path)
    rows = zip(term_list.terms, term_list.codes, term_list.names, strict=True)
    return [(term, "Disease", code, name or "") for term, code, name in rows if code]


def grown(rows: list[Row]) -> Iterator[Row]:
    """The rows, and then copies in which each concept has a new code, and one more word in all its terms."""
    yield from rows
    chance, words = random.Random(0), sorted({word for row in rows for word in row[0].split()})
    for copy in range(1, 10**9):
        added = {code: chance.choice(words) for code in dict.fromkeys(row[2] for row in rows)}
        for term, label, code, name in rows:
            yield f"{term} {added[code]}", label, f"{code}.{copy}", f"{name} {added[code]}"


def made_up_mentions(rows: list[Row], count: int) -> list[str]:
    chance, mentions = random.Random(1), dict[str, None]()
    while len(mentions) < count:
        term, other = chance.choice(rows)[0], chance.choice(rows)[0]
        at = chance.randrange(len(term))
        mistyped = term[:at] + chance.choice(ascii_lowercase) + term[at:]
        mentions[chance.choice([mistyped, f"{other.split()[0]} {term}"])] = None
    return list(mentions)


def measure(path: Path, mentions: list[str], encoder: str | None) -> str:
    def clocks() -> tuple[float, float]:
        return time.perf_counter(), time.process_time()

    documents = [Document(text, [make_entity(text, "Disease", [(0, len(text))])]) for text in mentions]
    start = clocks()
    from hf_w2fgn.terms.linking.linker import Linker

    linker = Linker(terms := read_terms(path), encoder=encoder)
    ready = clocks()
    linked = sum(bool(document.entities[0].code) for document in linker.link(documents))
    seconds = " / ".join(f"{after - before:.1f}" for before, after in zip(start, ready, strict=True))
    rates = " / ".join(
        f"{len(mentions) / (after - before):,.0f}" for before, after in zip(ready, clocks(), strict=True)
    )
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return f"| {len(terms):,} | {seconds} | {peak:.2f} | {rates} | {linked / len(mentions):.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--terms", help="a term list with codes (default: 76,000 made-up terms)")
    parser.add_argument("--sizes", type=int, nargs="*", default=[1_000_000], help="of the lists grown from it")
    parser.add_argument("--mentions", type=int, default=3000)
    parser.add_argument("--encoder")
    args = parser.parse_args()
    rows = read_rows(args.terms)
    mentions = made_up_mentions(rows, args.mentions)
    print("| Terms | Seconds until ready, wall / CPU | Peak GB | Mentions a second, wall / CPU | Linked |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for size in (len(rows), *args.sizes):
            with (path := Path(folder, "terms.csv")).open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([("term", "type", "code", "name"), *islice(grown(rows), size)])
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(measure, (path, mentions, args.encoder)), flush=True)


if __name__ == "__main__":
    main()
