"""Running a model that does not change once over a data set, and keeping its outputs on disk."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from transformers import TrainingArguments

from ...core.text_batches import Row
from ...files import writing
from ..console import progress_bar

logger = logging.getLogger(__name__)

STATES = "_states"  # Trainer pushes nothing that starts with "_"
DTYPE = np.dtype(np.float32)


class ArrayFile:
    """One [n, width] array for each row. The file starts with each array's byte offset and its n."""

    def __init__(self, path: Path, rows: int, width: int) -> None:
        self.path, self.width = path, width
        self.places = np.zeros((rows, 2), np.int64)

    def __getitem__(self, index: int) -> np.ndarray:
        offset, count = self.places[index].tolist()
        return np.fromfile(self.path, DTYPE, count * self.width, offset=offset).reshape(count, self.width)

    def open(self) -> bool:
        """Read the offsets, and return whether the file is whole."""
        if not self.path.exists() or self.path.stat().st_size < self.places.nbytes:
            return False
        self.places = np.fromfile(self.path, np.int64, self.places.size).reshape(-1, 2)
        return self.path.stat().st_size == self.places.nbytes + self.places[:, 1].sum() * self.width * DTYPE.itemsize

    def write(self, arrays: Iterable[tuple[int, np.ndarray]]) -> None:
        """Take each row's index and array, in any order. The file appears whole or not at all."""
        with writing(self.path) as draft, draft.open("wb") as file:
            file.seek(self.places.nbytes)
            for index, array in arrays:
                self.places[index] = file.tell(), len(array)
                file.write(array.astype(DTYPE).tobytes())
            file.seek(0)
            file.write(self.places.tobytes())


@contextmanager
def stored_outputs(
    args: TrainingArguments,
    accelerator: Accelerator,
    key: object,
    rows: Sequence[Row],
    run: Callable[[list[Row]], Sequence[np.ndarray]],
    width: int,
    name: str,
) -> Iterator[ArrayFile]:
    """What `run` gives for each row. `key` is all else that decides it. A run that fails leaves the file for the next.

    The processes share the rows, so none waits long for another. The first process of each machine writes the file.
    """
    machine = args.process_index - args.local_process_index
    digest = hashlib.sha256(repr((key, accelerator.mixed_precision, machine)).encode())
    for row in rows:
        digest.update(json.dumps([[word.text, word.pieces] for word in row]).encode())
    file = ArrayFile(Path(str(args.output_dir), STATES, f"{digest.hexdigest()}.bin"), len(rows), width)
    if not all(gather_object([file.open()])):
        with torch.no_grad(), accelerator.autocast():
            arrays = _run_in_batches(rows, run, args, name)
            if args.local_process_index == 0:
                file.write(arrays)
            for _ in arrays:  # the other processes do their share here
                pass
        accelerator.wait_for_everyone()
        file.open()
    yield file
    accelerator.wait_for_everyone()
    if args.local_process_index == 0:
        file.path.unlink(missing_ok=True)
        with suppress(OSError):
            file.path.parent.rmdir()


def _run_in_batches(
    rows: Sequence[Row], run: Callable[[list[Row]], Sequence[np.ndarray]], args: TrainingArguments, name: str
) -> Iterator[tuple[int, np.ndarray]]:
    order, size = sorted(range(len(rows)), key=lambda index: len(rows[index])), args.eval_batch_size * args.world_size
    quiet = args.disable_tqdm or args.process_index > 0
    for start in progress_bar(iterable=range(0, len(order), size), desc=f"Running the {name}", disable=quiet):
        batch = order[start : start + size][args.process_index :: args.world_size]
        yield from gather_object(list(zip(batch, run([rows[index] for index in batch]) if batch else [], strict=True)))


def hash_weights(weights: Iterable[tuple[str, torch.Tensor]]) -> str:
    digest = hashlib.sha256()
    for name, tensor in weights:
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
