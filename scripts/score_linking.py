"""Score linking on a coded corpus's own mentions, with the whole term list and with concepts taken out of it.

The codes are dealt into five parts, and each part in turn is taken out of the list and the examples. A mention
whose codes are all out should get none.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np

from hf_w2fgn.cli.term_flags import add_term_flags
from hf_w2fgn.core.documents import Document
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.scoring.codes import single_codes
from hf_w2fgn.scoring.metrics import score_counts
from hf_w2fgn.terms.linking.linker import THRESHOLD, Linker
from hf_w2fgn.terms.linking.tuning import Attempt, outcomes
from hf_w2fgn.terms.reading import TermList, read_terms

PARTS = 5


def parts_of(code: str | None) -> set[int]:
    return {crc32(single.encode()) % PARTS for single in (code or "").split("|")}


def without(part: int, terms: TermList, examples: Sequence[Document]) -> tuple[TermList, list[Document]]:
    codes = [None if part in parts_of(code) else code for code in terms.codes]
    kept = [[entity for entity in document.entities if part not in parts_of(entity.code)] for document in examples]
    return replace(terms, codes=codes), list(map(Document.with_entities, examples, kept))


def coded(attempts: Sequence[Attempt]) -> list[Attempt]:
    return [(links, gold) for links, gold in attempts if gold]


def over_codes(attempts: Sequence[Attempt], threshold: float) -> list[float]:
    """Precision, recall and F1."""
    given = [
        link.code in single_codes(gold) for links, gold in attempts for link in links if link.probability >= threshold
    ]
    scores = score_counts(sum(given), len(given), sum(len(single_codes(gold)) for _, gold in attempts))
    return [scores[name] for name in ("precision", "recall", "f1")]


def calibration_error(attempts: Sequence[Attempt]) -> float:
    """The mean distance between a code's probability and the share that is right in its tenth of the scale."""
    links = [(link.probability, link.code in single_codes(gold)) for links, gold in attempts for link in links]
    probabilities, are_right = np.transpose(links)
    gaps = np.bincount((10 * probabilities).astype(int).clip(max=9), probabilities - are_right)
    return np.abs(gaps).sum() / len(links)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gold", help="a corpus whose entities have codes")
    add_term_flags(parser, "the terms and their codes")
    parser.add_argument("--examples")
    parser.add_argument("--encoder")
    parser.add_argument("--thresholds", type=float, nargs="+", default=[0, 0.3, THRESHOLD, 0.7, 0.9])
    parser.add_argument("--concepts_out", action="store_true", help="take each part out too")
    args = parser.parse_args()
    gold, examples = read_corpus(args.gold), read_corpus(args.examples) if args.examples else []
    terms = read_terms(args.terms, args.term_type, encoding=args.term_encoding, columns=args.term_columns)

    def attempt(terms: TermList, examples: list[Document]) -> list[Attempt]:
        return coded(Linker(terms, examples=examples or None, encoder=args.encoder).attempts(gold))

    present, absent = attempt(terms, examples), list[Attempt]()
    for part in range(PARTS * args.concepts_out):
        absent += [tried for tried in attempt(*without(part, terms, examples)) if parts_of(tried[1]) == {part}]
    print(f"{len(present)} mentions. The calibration error is {calibration_error(present):.3f}.\n")
    heads = ["Threshold", "Right", "Wrong", "No code", "Precision", "Recall", "F1"]
    heads += [f"No code, of {len(absent)} with the concept out"] * bool(absent)
    print("|", " | ".join(heads), "|\n" + "|---" * len(heads) + "|")
    for threshold in args.thresholds:
        counts = outcomes(present, threshold)
        rates = [*(counts[name] / len(present) for name in ("right", "wrong", "none")), *over_codes(present, threshold)]
        rates += [outcomes(absent, threshold)["none"] / len(absent)] if absent else []
        print(f"| {threshold} |", " | ".join(f"{100 * rate:.1f}" for rate in rates), "|")


if __name__ == "__main__":
    main()
