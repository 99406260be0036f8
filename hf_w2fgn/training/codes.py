"""Entities as rows of integers, the one shape that Trainer gathers across batches and devices."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from ..core.entities import WordEntity

PADDING = -100  # what Trainer pads with


def pack_entities(rows: Sequence[Sequence[WordEntity]], processor: Any) -> torch.Tensor:
    """[B, n]: for each entity its type, the bits of its score, its words and its attributes; then padding."""
    types, values, packed = processor.entity_types, _attribute_values(processor), []
    for entities in rows:
        codes: list[int] = []
        for entity in entities:
            bits = int(np.float64(entity.score).view(np.int64))
            codes += [types.index(entity.label), bits, len(entity.words), *entity.words]
            codes += [len(entity.attributes), *map(values.index, entity.attributes)]
        packed.append(torch.tensor([*codes, PADDING]))
    return pad_sequence(packed, batch_first=True, padding_value=PADDING)


def unpack_entities(row: np.ndarray, processor: Any) -> list[WordEntity]:
    codes, types, values = iter(row.tolist()), processor.entity_types, _attribute_values(processor)
    entities = []
    while (label := next(codes)) != PADDING:
        score = float(np.int64(next(codes)).view(np.float64))
        words, attributes = (tuple(islice(codes, next(codes))) for _ in range(2))
        entities.append(WordEntity(words, types[label], score, tuple(map(values.__getitem__, attributes))))
    return entities


def _attribute_values(processor: Any) -> list[tuple[str, Any]]:
    return [(name, value) for name, values in (processor.attributes or {}).items() for value in values]
