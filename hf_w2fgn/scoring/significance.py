"""How far an F1 can be trusted: bootstrap intervals over documents, and a paired test of two systems."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..core.errors import check_count
from .matching import Judged, judge_documents
from .metrics import COUNTS, f1

SAMPLES = 2000
LEVEL = 0.95
DRAWS_AT_ONCE = 1 << 16


def micro_f1(predictions: Iterable[Any], references: Iterable[Any]) -> float:
    return float(_f1(_document_counts(judge_documents(predictions, references)).sum(0)))


def f1_interval(documents: Sequence[Judged], *, samples: int = SAMPLES, seed: int = 0) -> list[float]:
    """The 95% percentile interval of the micro F1, from documents drawn with replacement."""
    return interval(_f1(bootstrap(_document_counts(documents), samples, seed)))


def p_value(counts: np.ndarray, samples: int, seed: int) -> float:
    """From [documents, 2, COUNTS], the share of random swaps between two systems that part their F1 at least as far."""
    totals, changes = counts.sum(0), counts[:, 1] - counts[:, 0]
    generator = np.random.default_rng(seed)
    moved = np.array([generator.integers(2, size=len(counts)) @ changes for _ in range(samples)])
    swapped = _difference(totals + np.stack([moved, -moved], 1))
    return float((1 + np.sum(abs(swapped) >= abs(_difference(totals)) - 1e-12)) / (1 + samples))


def _document_counts(documents: Sequence[Judged]) -> np.ndarray:
    """[documents, COUNTS]"""
    check_count("The number of documents", len(documents))
    return np.array([[len(document.keys[name]) for name in COUNTS] for document in documents])


def bootstrap(counts: np.ndarray, samples: int, seed: int) -> np.ndarray:
    """For each sample, the sum of the counts of documents drawn with replacement."""
    check_count("The number of bootstrap samples", samples)
    check_count("The seed", seed, minimum=0)
    generator, size, sums = np.random.default_rng(seed), len(counts), []
    step = max(1, DRAWS_AT_ONCE // size)
    for start in range(0, samples, step):
        drawn = generator.integers(size, size=(min(step, samples - start), size))
        drawn += size * np.arange(len(drawn))[:, None]  # so that each sample has bins of its own
        sums.append(np.tensordot(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape), counts, 1))
    return np.concatenate(sums)


def _f1(totals: np.ndarray) -> np.ndarray:
    return f1(totals[..., 0], totals[..., 1] + totals[..., 2])


def _difference(totals: np.ndarray) -> np.ndarray:
    scores = _f1(totals)
    return scores[..., 0] - scores[..., 1]


def interval(values: np.ndarray) -> list[float]:
    return np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
