"""A frozen encoder's word vectors, computed once and kept on disk."""

import hashlib
import json
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from ..core.batches import Row
from ..core.processing_w2fgn import W2FGNProcessor
from ..files import writing

STATES = "_states"  # Trainer pushes nothing that starts with "_"
DTYPE = np.dtype(np.float32)


def encoder_fingerprint(model: Any, precision: str) -> bytes:
    """A hash of all that decides a model's word vectors, other than its inputs."""
    settings = model.encoder.config.to_dict() | {"_name_or_path": None, "use_cache": None}
    digest = hashlib.sha256(repr((sorted(settings.items()), model.config.use_last_four_layers, precision)).encode())
    for name, tensor in model.encoder.state_dict().items():
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return digest.digest()


class StateFile:
    """The [L, E] vectors of each row. The file's name is a hash of the encoder and the rows, so no others read it."""

    def __init__(
        self, folder: Path, fingerprint: bytes, rows: Sequence[Row], processor: W2FGNProcessor, width: int
    ) -> None:
        digest = hashlib.sha256(fingerprint + json.dumps(processor.special_pieces).encode())
        for row in rows:
            digest.update(json.dumps([word.pieces for word in row]).encode())
        self.path = folder / f"{digest.hexdigest()}.bin"
        self.width = width
        self.starts = [0, *accumulate(len(row) * width for row in rows)]

    def __getitem__(self, index: int) -> np.ndarray:
        start, stop = self.starts[index : index + 2]
        return np.fromfile(self.path, DTYPE, stop - start, offset=start * DTYPE.itemsize).reshape(-1, self.width)

    def is_written(self) -> bool:
        return self.path.exists() and self.path.stat().st_size == self.starts[-1] * DTYPE.itemsize

    def write(
        self, model: Any, rows: Sequence[Row], processor: W2FGNProcessor, *, batch_size: int, quiet: bool
    ) -> None:
        """Run the encoder, without dropout, on batches of like length. The file appears whole or not at all."""
        order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
        model.eval()
        with writing(self.path) as draft, draft.open("wb") as file, torch.no_grad():
            for start in tqdm(range(0, len(order), batch_size), "Running the frozen encoder", disable=quiet):
                batch = order[start : start + batch_size]
                inputs = processor.collate([rows[index] for index in batch])
                names = ("input_ids", "attention_mask", "piece_to_word", "word_mask")
                states = model.encode_words(*(inputs[name].to(model.device) for name in names)).float().cpu().numpy()
                for index, own in zip(batch, states, strict=True):
                    file.seek(self.starts[index] * DTYPE.itemsize)
                    file.write(own[: len(rows[index])].tobytes())
