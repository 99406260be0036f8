"""W2NER's scheme: entities as an L x L grid of word-pair classes, and back."""

import heapq
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, pairwise

import numpy as np

from .decoding_options import Search
from .entities import IGNORE, WordEntity
from .scheme_band import UNBOUNDED

NONE, NNW, FIRST_THW = 0, 1, 2

# A window of L words yields at most max(MIN_ENTITY_LIMIT, ENTITIES_PER_WORD * L) entities.
MIN_ENTITY_LIMIT = 256
ENTITIES_PER_WORD = 4


class GridScheme:
    """An entity of words w1 < ... < wn sets NNW at each (wk, wk+1), and the THW class of its type at (wn, w1)."""

    axes = 2  # how many axes of the labels run over the words
    is_flat = False  # whether it holds only entities with no gap and no overlap
    limit = "share their first and last word with an entity of another type, and the grid holds only one"

    def __init__(self, entity_types: Sequence[str]) -> None:
        self.entity_types = list(entity_types)
        self.labels = ["NONE", "NNW", *(f"THW-{name}" for name in entity_types)]
        self._classes = {name: index for index, name in enumerate(entity_types, FIRST_THW)}

    def partition(self, entities: Iterable[WordEntity]) -> tuple[list[WordEntity], list[WordEntity]]:
        """Split entities into those that the grid holds and those that it loses.

        A head and a tail have one cell, and so one type. The type that sorts first takes it.
        """
        types: dict[tuple[int, int], str] = {}
        held: list[WordEntity] = []
        lost: list[WordEntity] = []
        for entity in sorted(entities, key=lambda entity: entity.label):
            winner = types.setdefault((entity.words[0], entity.words[-1]), entity.label)
            (held if winner == entity.label else lost).append(entity)
        return held, lost

    def encode(self, length: int, entities: Iterable[WordEntity], masked: Iterable[WordEntity] = ()) -> np.ndarray:
        """Return the [L, L] classes. Cells among a `masked` entity's words are ignored, unless another sets them."""
        grid = np.full((length, length), NONE, dtype=np.int64)
        for entity in masked:
            grid[np.ix_(entity.words, entity.words)] = IGNORE
        for entity in self.partition(entities)[0]:
            for word, following in pairwise(entity.words):
                grid[word, following] = NNW
            grid[entity.words[-1], entity.words[0]] = self._classes[entity.label]
        return grid

    def unmarked(self, open_types: Sequence[bool]) -> list[bool]:
        """The classes that a cell labelled NONE may have, if entities of some types may be unmarked."""
        return [True, any(open_types), *open_types]

    def decode(
        self, outputs: Mapping[str, np.ndarray], lengths: Sequence[int], searches: Sequence[Search]
    ) -> list[list[WordEntity]]:
        """Read each row from the cells that matter: `cells` [N, 3] has their row, i and j, and `logits` is [N, K]."""
        order = outputs["cells"][:, 0].argsort(kind="stable")
        cells, log_probs = outputs["cells"][order], log_softmax(outputs["logits"][order])
        bounds = pairwise(np.searchsorted(cells[:, 0], np.arange(len(lengths) + 1)).tolist())
        return [
            self._decode_cells(cells[start:stop], log_probs[start:stop], length, search) if stop > start else []
            for length, search, (start, stop) in zip(lengths, searches, bounds, strict=True)
        ]

    def _decode_cells(self, cells: np.ndarray, log_probs: np.ndarray, length: int, search: Search) -> list[WordEntity]:
        """With gaps and no floor, every cell takes its likeliest class.

        Otherwise a cell takes the likeliest class that its side of the diagonal can have, if that reaches the floor.
        """
        _, rows, columns = cells.T
        if likeliest := search.gaps and search.floor is None:
            winners = log_probs.argmax(-1)
        else:
            winners = np.where(rows < columns, NNW, log_probs[:, FIRST_THW:].argmax(-1) + FIRST_THW)
        values = log_probs[np.arange(len(winners)), winners]
        kept = (rows - columns < search.max_length) & (likeliest | (values >= search.margin))
        kept &= search.gaps | (rows >= columns)
        # A word in no cell is left out of the grid, which so stays small however long the window is.
        words, places = np.unique([rows[kept], columns[kept]], return_inverse=True)
        classes, scores = np.full((len(words), len(words)), NONE), np.zeros((len(words), len(words)))
        classes[*places.reshape(2, -1)], scores[*places.reshape(2, -1)] = winners[kept], values[kept]
        found = []
        for entity in self.decode_classes(classes, scores, search.gaps, length):
            path = words[list(entity.words)].tolist()
            if search.gaps and search.floor is not None:
                entity = entity._replace(score=_weakest_cell(scores, entity.words))
            found.append(entity._replace(words=tuple(path if search.gaps else range(path[0], path[-1] + 1))))
        return found

    def decode_classes(
        self, classes: np.ndarray, log_probs: np.ndarray | None = None, allow_gaps: bool = True, length: int = 0
    ) -> list[WordEntity]:
        """Return the entities of an [L, L] grid, best first. A score is the product of its cells' probabilities."""
        log_probs = np.zeros(classes.shape) if log_probs is None else log_probs.astype(np.float64)
        limit = max(MIN_ENTITY_LIMIT, ENTITIES_PER_WORD * (length or len(classes)))
        paths = list(islice((_best_paths if allow_gaps else _best_spans)(classes, log_probs), limit + 1))
        if len(paths) > limit:
            warnings.warn(
                f"A window's grid holds more than {ENTITIES_PER_WORD} entities a word and {MIN_ENTITY_LIMIT} in all, "
                "so only the best-scoring ones are kept. The model is undertrained, or the threshold is very low.",
                stacklevel=2,
            )
        return [
            WordEntity(path, self.entity_types[classes[path[-1], path[0]] - FIRST_THW], min(math.exp(-cost), 1.0))
            for cost, path in paths[:limit]
        ]


def longest_chain(cells: np.ndarray, logits: np.ndarray) -> int:
    """The most neighbouring words that likely NNW cells join, in any row. They need no THW cell."""
    rows, words, _ = cells[(cells[:, 2] == cells[:, 1] + 1) & (logits[:, NNW] > logits[:, NONE])].T
    links = np.sort(rows * UNBOUNDED + words)
    return int(np.unique(links - np.arange(len(links)), return_counts=True)[1].max(initial=0)) + 1


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _weakest_cell(log_probs: np.ndarray, words: tuple[int, ...]) -> float:
    """The least probability among an entity's cells. Unlike their product, it does not punish a long entity."""
    return math.exp(log_probs[words, (*words[1:], words[0])].min())


def _best_spans(classes: np.ndarray, log_probs: np.ndarray) -> Iterator[tuple[float, tuple[int, ...]]]:
    """Yield (-log score, words) for each THW cell, best first."""
    tails, heads = np.nonzero(np.tril(classes >= FIRST_THW))
    for cost, head, tail in sorted(zip((-log_probs[tails, heads]).tolist(), heads, tails, strict=True)):
        yield cost, tuple(range(head, tail + 1))


def _best_paths(classes: np.ndarray, log_probs: np.ndarray) -> Iterator[tuple[float, tuple[int, ...]]]:
    """Yield (-log score, words) for every NNW path from the head of a THW cell to its tail, best first.

    A dense grid has 2^L paths, so they come lazily. A heap entry stands for the best path that follows a known one
    up to some word and leaves it by the step of a given rank; each path found adds one entry for each of its words.
    """
    tails, heads = np.nonzero(np.tril(classes >= FIRST_THW))
    if not len(tails):
        return
    successors = [np.flatnonzero(row) for row in np.triu(classes == NNW, 1)]
    remaining = np.full(classes.shape, np.inf)  # [word, tail]: the cost of the best path between them
    for word in reversed(range(len(classes))):
        if len(following := successors[word]):
            remaining[word] = (remaining[following] - log_probs[word, following, None]).min(0)
        remaining[word, word] = 0.0

    @cache
    def steps(word: int, tail: int) -> tuple[list[int], list[float]]:
        """The next words that lead on to `tail`, best first, and what each costs more than the best."""
        following = successors[word]
        costs = remaining[following, tail] - log_probs[word, following]
        order = costs.argsort(kind="stable")[: np.isfinite(costs).sum()]
        return following[order].tolist(), (costs[order] - remaining[word, tail]).tolist()

    firsts = zip(
        (remaining[heads, tails] - log_probs[tails, heads]).tolist(), heads.tolist(), tails.tolist(), strict=True
    )
    # cost, tail, how many words of the known path are kept, rank of the next step, the known path
    heap: list[tuple[float, int, int, int, tuple[int, ...]]]
    heap = [(cost, tail, 1, 0, (head,)) for cost, head, tail in firsts if math.isfinite(cost)]
    heapq.heapify(heap)
    while heap:
        cost, tail, kept, rank, known = heapq.heappop(heap)
        words, detours = list(known[:kept]), []
        while words[-1] != tail:
            choices, extra = steps(words[-1], tail)
            if rank + 1 < len(choices):
                detours.append((cost + extra[rank + 1] - extra[rank], tail, len(words), rank + 1))
            words.append(choices[rank])
            rank = 0
        path = tuple(words)
        yield cost, path
        for detour in detours:
            heapq.heappush(heap, (*detour, path))
