"""Holding back part of a training corpus as dev data."""

import random
from collections import Counter
from collections.abc import Sequence

from ..core.entities import Record


def hold_out(records: Sequence[Record], share: float, seed: int) -> tuple[list[Record], list[Record]]:
    """Return train and dev, in their order. Identical texts stay together, and train keeps every type.

    Dev is empty where it could have no entity.
    """
    sizes = Counter(record["text"] for record in records)
    types: dict[str, Counter[str]] = {text: Counter() for text in sizes}
    for record in records:
        types[record["text"]].update(entity["entity_group"] for entity in record["entities"])
    left = Counter(entity["entity_group"] for record in records for entity in record["entities"])
    held, room = set(), round(share * len(records))
    for text in random.Random(seed).sample(list(sizes), len(sizes)):
        if sizes[text] <= room and all(count < left[label] for label, count in types[text].items()):
            held.add(text)
            room -= sizes[text]
            left.subtract(types[text])
    if not any(types[text] for text in held):
        held = set()
    return [row for row in records if row["text"] not in held], [row for row in records if row["text"] in held]
