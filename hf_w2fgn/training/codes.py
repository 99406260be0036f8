"""Entities as rows of integers, the one shape that Trainer gathers across batches and devices."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from ..core.entities import WordEntity

PADDING = -100  # what Trainer pads with


def pack_entities(rows: Sequence[Sequence[WordEntity]], types: Sequence[str]) -> torch.Tensor:
    """[B, n]: for each entity its type, the bits of its score, its number of words and the words; then padding."""
    packed = []
    for entities in rows:
        codes: list[int] = []
        for entity in entities:
            bits = int(np.float64(entity.score).view(np.int64))
            codes += [types.index(entity.label), bits, len(entity.words), *entity.words]
        packed.append(torch.tensor([*codes, PADDING]))
    return pad_sequence(packed, batch_first=True, padding_value=PADDING)


def unpack_entities(row: np.ndarray, types: Sequence[str]) -> list[WordEntity]:
    codes = iter(row.tolist())
    entities = []
    while (label := next(codes)) != PADDING:
        score = float(np.int64(next(codes)).view(np.float64))
        entities.append(WordEntity(tuple(islice(codes, next(codes))), types[label], score))
    return entities
