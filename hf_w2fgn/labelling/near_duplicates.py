"""Texts that share most of their wording, found by MinHash in a time that does not grow with the texts held."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, pairwise
from zlib import crc32

import numpy as np

ALIKE = 0.7  # the share of two texts' pairs of neighbouring words that both have
BANDS, ROWS = 20, 4  # two texts that are so alike agree in some band 996 times in 1,000
COMPARED = 4  # of the texts that agree with another in one band

_FACTORS = np.random.default_rng(0).integers(2**63, size=BANDS * ROWS, dtype=np.uint64) * 2 + 1


class Wording:
    def __init__(self, words: Sequence[str]) -> None:
        pairs = {crc32(f"{first} {second}".encode()) for first, second in pairwise(["", *words, ""])}
        self.pairs = np.fromiter(pairs, np.uint32, len(pairs))
        least = np.min(
            [(part[:, None] * _FACTORS).min(0) for part in np.array_split(self.pairs, len(pairs) // 4096 + 1)], 0
        )
        self.bands = least.reshape(BANDS, ROWS).sum(1)

    def is_like(self, other: "Wording") -> bool:
        shared = len(np.intersect1d(self.pairs, other.pairs, assume_unique=True))
        return shared >= ALIKE * (len(self.pairs) + len(other.pairs) - shared)


class Wordings:
    """A set, in which a wording counts as present if one like it is."""

    def __init__(self) -> None:
        self._by_band: dict[int, list[Wording]] = defaultdict(list)

    def __contains__(self, wording: Wording) -> bool:
        held = (self._by_band.get(band, ()) for band in wording.bands.tolist())
        return any(map(wording.is_like, {other for others in held for other in islice(reversed(others), COMPARED)}))

    def add(self, wording: Wording) -> None:
        for band in wording.bands.tolist():
            self._by_band[band].append(wording)

    def remove(self, wording: Wording) -> None:
        for band in wording.bands.tolist():
            self._by_band[band].remove(wording)
            if not self._by_band[band]:
                del self._by_band[band]
