"""Dividing a corpus into training, dev and test data, or into folds."""

import math
import os
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...core.documents import Document
from ...core.errors import InputError, check_count
from ..loading import read_kept
from ..partial import ReadCorpus, check_merges
from ..reading import Reading, StrictReading
from .earlier import PARTS, earlier_reading, join_earlier, read_earlier, same_text

MOST_FOLDS = 10_000

Folder = str | os.PathLike[str]


def split_corpus(
    corpus: Any,
    shares: Sequence[float] | None = None,
    *,
    folds: int | None = None,
    seed: int = 42,
    keep_split: Folder | None = None,
    **options: Any,
) -> dict[str, list[dict[str, Any]]]:
    """Return `train`, `dev` and `test` by their `shares`, or `fold_1/train`, `fold_1/dev` and so on.

    `corpus` and `options` are as for `load_corpus`. Repeats of a text stay together, each type is spread by the shares,
    and the documents keep their order. Those of an earlier split, in the folder `keep_split`, stay in their parts.
    """
    parts = split_documents(corpus, StrictReading(**options), shares, folds=folds, seed=seed, keep_split=keep_split)
    return {name: [document.to_dict() for document in part] for name, part in parts.items()}


def split_documents(
    corpus: Any,
    reading: Reading,
    shares: Sequence[float] | None,
    *,
    folds: int | None,
    seed: int,
    keep_split: Folder | None,
) -> dict[str, list[Document]]:
    of_earlier = earlier_reading(reading)
    earlier = {} if keep_split is None else read_earlier(keep_split, of_earlier)
    if earlier and shares is None and folds is None:
        weights = {name: float(len(part)) for name, part in earlier.items()}
    else:
        weights = _weights(shares, folds)
    if earlier and (earlier.keys() - weights.keys() or ("fold_1" in earlier and earlier.keys() != weights.keys())):
        raise InputError(f"{keep_split} has the parts {', '.join(earlier)}. To keep them, give no shares and no folds.")
    documents, pinned = read_kept(corpus, reading), dict[int, int]()
    if earlier:
        kept = [earlier.get(name, []) for name in weights]
        before = ReadCorpus("the earlier split", [document for part in kept for document in part], of_earlier)
        check_merges([before, ReadCorpus("the input", documents, reading)])
        documents, pinned = join_earlier(kept, documents, fully_annotated=reading.fully_annotated)
    documents = [replace(document, annotated=True) for document in documents]
    if len(groups := _repeats(documents)) < len(weights):
        raise InputError(f"The corpus has {len(groups)} different texts, too few for {len(weights)} parts.")
    parts = _assign(documents, groups, list(weights.values()), random.Random(seed), pinned)
    if "train" in weights:
        return {
            name: [document for i, document in enumerate(documents) if parts[i] == n] for n, name in enumerate(weights)
        }
    return {
        f"{fold}/{name}": [document for i, document in enumerate(documents) if (parts[i] == number) == is_held]
        for number, fold in enumerate(weights)
        for name, is_held in (("train", False), ("dev", True))
    }


def _weights(shares: Sequence[float] | None, folds: int | None) -> dict[str, float]:
    """By the name of each part, or of each fold."""
    if folds is not None:
        if shares is not None:
            raise InputError("Give either shares or folds, not both.")
        if check_count("folds", folds, 2) > MOST_FOLDS:
            raise InputError(f"folds must be at most {MOST_FOLDS}.")
        return {f"fold_{number}": 1.0 for number in range(1, folds + 1)}
    shares = (80, 10, 10) if shares is None else list(shares)
    if len(shares) not in (2, 3) or not all(0 <= share < 1e100 for share in shares) or not 0 < shares[0] < sum(shares):
        raise InputError(f"shares takes two or three numbers for train, dev and test, such as 80 10 10, not {shares}.")
    return {name: share for name, share in zip(PARTS, shares, strict=False) if share}


def hold_out(documents: Sequence[Document], share: float, seed: int) -> tuple[list[Document], list[Document]]:
    """Return train and dev. Train keeps every type, and dev is empty where it could have no entity."""
    groups, held = _repeats(documents), set[int]()
    for has_entities in (True, False):  # a threshold is tuned on both kinds, so each gets its share
        kind = [group for group in groups if bool(_types(documents, group)) == has_entities]
        if len(kind) > 1 and round(share * sum(map(len, kind))):
            parts = _assign(documents, kind, [1 - share, share], random.Random(seed), {})
            taught = _types(documents, [index for index, part in parts.items() if not part]).keys()
            held.update(*(group for group in kind if parts[group[0]] and _types(documents, group).keys() <= taught))
    if not any(documents[index].entities for index in held):
        held = set()
    return [document for i, document in enumerate(documents) if i not in held], [documents[i] for i in sorted(held)]


def _repeats(documents: Sequence[Document]) -> list[list[int]]:
    """The indices of the documents of each text."""
    groups: dict[str, list[int]] = {}
    for index, document in enumerate(documents):
        groups.setdefault(same_text(document), []).append(index)
    return list(groups.values())


def _types(documents: Sequence[Document], group: list[int]) -> Counter[str]:
    return Counter(entity.label for index in group for entity in documents[index].entities)


def _assign(
    documents: Sequence[Document],
    groups: list[list[int]],
    weights: Sequence[float],
    rng: random.Random,
    pinned: Mapping[int, int],
) -> dict[int, int]:
    """Each document's part. The rarest type goes first, each of its texts to the part that most lacks that type.

    Texts with no entity go last, and their share of each part is kept free. Repeats follow a `pinned` text.
    """
    rng.shuffle(groups)
    groups.sort(key=len, reverse=True)  # a text with many repeats needs room
    types = [_types(documents, group) for group in groups]
    holders: dict[str | None, list[int]] = {}
    for group, names in enumerate(types):
        for name in names:
            holders.setdefault(name, []).append(group)
    order = sorted(holders, key=lambda label: (len(holders[label]), label))
    holders[None] = list(range(len(groups)))

    parts = range(len(weights))
    filled, counts = [0] * len(weights), [Counter[Any]() for _ in parts]
    placed: dict[int, int] = {}

    def place(group: int, part: int) -> None:
        placed[group] = part
        filled[part] += len(groups[group])
        counts[part].update(types[group])

    for group, indices in enumerate(groups):
        if earlier := [index for index in indices if index in pinned]:
            place(group, pinned[earlier[0]])
    dealt = sum(len(indices) for group, indices in enumerate(groups) if types[group] or group in placed)
    for label in [*order, None]:
        sizes = _sizes(sum(map(len, groups)) if label is None else max(dealt, len(weights)), weights)
        for group in (group for group in holders[label] if group not in placed):
            empty = [part for part in parts if not filled[part]]
            roomy = [part for part in parts if filled[part] + len(groups[group]) <= sizes[part]]
            roomy = roomy or [min(parts, key=lambda part: filled[part] - sizes[part])]
            allowed = empty if len(empty) >= len(groups) - len(placed) else roomy
            # The first text of a type goes to the largest part, so that training sees every type.
            place(
                group, min(allowed, key=lambda p: (counts[p][label] / weights[p], -weights[p], filled[p] / weights[p]))
            )
    return {index: part for group, part in placed.items() for index in groups[group]} | dict(pinned)


def _sizes(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers, each at least 1, that add up to `total` and are as near the weights' shares as can be."""
    exact = [total * weight / sum(weights) for weight in weights]
    sizes = [max(math.floor(size), 1) for size in exact]
    while step := (total > sum(sizes)) - (total < sum(sizes)):
        movable = (part for part, size in enumerate(sizes) if size + step > 0)
        sizes[max(movable, key=lambda part: step * (exact[part] - sizes[part]))] += step
    return sizes
