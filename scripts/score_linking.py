"""Score linking on a coded corpus's own mentions, with the whole term list and with concepts taken out of it.

The codes are dealt into five parts, and each part in turn is taken out of the list and the examples. A mention
whose codes are all out should get none. The last columns are for a corpus in which 5% or 20% of mentions are such.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from zlib import crc32

from hf_w2fgn.core.documents import Document
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.terms.linking import THRESHOLD, Linker
from hf_w2fgn.terms.reading import TermList, read_terms
from hf_w2fgn.terms.tuning import Attempt, outcomes

PARTS = 5
SHARES = (0.05, 0.2)


def parts_of(code: str | None) -> set[int]:
    return {crc32(single.encode()) % PARTS for single in (code or "").split("|")}


def without(part: int, terms: TermList, examples: Sequence[Document]) -> tuple[TermList, list[Document]]:
    codes = [None if part in parts_of(code) else code for code in terms.codes]
    kept = [[entity for entity in document.entities if part not in parts_of(entity.code)] for document in examples]
    return replace(terms, codes=codes), list(map(Document.with_entities, examples, kept))


def coded(attempts: Sequence[Attempt]) -> list[Attempt]:
    return [(link, gold) for link, gold in attempts if gold]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gold", help="a corpus whose entities have codes")
    parser.add_argument("--terms", required=True)
    parser.add_argument("--examples")
    parser.add_argument("--encoder")
    parser.add_argument("--thresholds", type=float, nargs="+", default=[0, 0.7, THRESHOLD, 0.9, 0.99])
    args = parser.parse_args()
    gold, terms = read_corpus(args.gold), read_terms(args.terms)
    examples = read_corpus(args.examples) if args.examples else []

    def attempt(terms: TermList, examples: list[Document]) -> list[Attempt]:
        return Linker(terms, examples=examples or None, encoder=args.encoder).attempts(gold)

    present, absent = coded(attempt(terms, examples)), list[Attempt]()
    for part in range(PARTS):
        absent += [tried for tried in coded(attempt(*without(part, terms, examples))) if parts_of(tried[1]) == {part}]
    print(f"{len(present)} mentions, and {len(absent)} with their concept out. All figures are percentages.\n")
    heads = ["Threshold", "Right", "Wrong", "No code", "No code, with the concept out"]
    heads += [f"Right minus wrong, {share:.0%} out" for share in SHARES]
    print("|", " | ".join(heads), "|\n" + "|---" * len(heads) + "|")
    for threshold in args.thresholds:
        counts = outcomes(present, threshold)
        right, wrong, none = (counts[name] / len(present) for name in ("right", "wrong", "none"))
        refused = outcomes(absent, threshold)["none"] / len(absent)
        gains = [(1 - share) * (right - wrong) - share * (1 - refused) for share in SHARES]
        print(
            f"| {threshold} |", " | ".join(f"{100 * rate:.1f}" for rate in (right, wrong, none, refused, *gains)), "|"
        )


if __name__ == "__main__":
    main()
