"""Running a model that does not change once over a data set, and keeping its outputs on disk."""

import copy
import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object

from ..core.text_batches import Row
from ..files import writing
from .console import progress_bar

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
    trainer: Any, key: Any, rows: Sequence[Row], run: Callable[[list[Row]], Sequence[np.ndarray]], width: int, name: str
) -> Iterator[ArrayFile]:
    """What `run` gives for each row. `key` is all else that decides it. A run that fails leaves the file for the next.

    The processes share the rows, so none waits long for another. The first process of each machine writes the file.
    """
    args = trainer.args
    machine = args.process_index - args.local_process_index
    digest = hashlib.sha256(repr((key, trainer.accelerator.mixed_precision, machine)).encode())
    for row in rows:
        digest.update(json.dumps([[word.text, word.pieces] for word in row]).encode())
    file = ArrayFile(Path(args.output_dir, STATES, f"{digest.hexdigest()}.bin"), len(rows), width)
    if not all(gather_object([file.open()])):
        with torch.no_grad(), trainer.accelerator.autocast():
            arrays = _run_in_batches(rows, run, args, name)
            if args.local_process_index == 0:
                file.write(arrays)
            for _ in arrays:  # the other processes do their share here
                pass
        trainer.accelerator.wait_for_everyone()
        file.open()
    yield file
    trainer.accelerator.wait_for_everyone()
    if args.local_process_index == 0:
        file.path.unlink(missing_ok=True)
        with suppress(OSError):
            file.path.parent.rmdir()


def _run_in_batches(
    rows: Sequence[Row], run: Callable[[list[Row]], Sequence[np.ndarray]], args: Any, name: str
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


@contextmanager
def frozen_encoder(trainer: Any) -> Iterator[None]:
    """Freeze the encoder, and give the trainer's data sets its word vectors, computed without dropout."""
    model, processor = trainer.model, copy.copy(trainer.processing_class)
    processor.use_glyphs = False

    def encode(rows: list[Row]) -> list[np.ndarray]:
        inputs = processor.collate(rows)
        states = model.eval().encode_words(**inputs.to(model.device)).float().cpu().numpy()
        return [vectors[: len(row)] for vectors, row in zip(states, rows, strict=True)]

    with ExitStack() as stack:
        for parameter in model.encoder.parameters():
            stack.callback(parameter.requires_grad_, parameter.requires_grad)
        embeddings = [weight for weight in model.get_input_embeddings().parameters() if weight.requires_grad]
        model.encoder.requires_grad_(False)
        if trainer.has_custom_step and not trainer.args.cache_encoder_states:
            stack.enter_context(_with_gradients_in_steps(trainer, embeddings))
        elif trainer.args.cache_encoder_states is not False:
            settings = model.encoder.config.to_dict() | {"_name_or_path": None, "use_cache": None}
            key = [sorted(settings.items()), model.config.use_last_four_layers, processor.special_pieces]
            key.append(hash_weights(model.encoder.state_dict().items()))
            for dataset in (trainer.train_dataset, *trainer.dev_datasets):
                rows, width = [window.row for window in dataset.variants], model.config.hidden_size
                dataset.states = stack.enter_context(
                    stored_outputs(trainer, key, rows, encode, width, "frozen encoder")
                )
                stack.callback(setattr, dataset, "states", None)
        yield


@contextmanager
def _with_gradients_in_steps(trainer: Any, weights: Sequence[torch.Tensor]) -> Iterator[None]:
    """A subclass's step may perturb the embeddings along their gradient. They have one there, and never learn."""
    training_step = trainer.training_step

    def step(*args: Any, **kwargs: Any) -> torch.Tensor:
        for weight in weights:
            weight.requires_grad_(True)
        try:
            return training_step(*args, **kwargs)
        finally:
            for weight in weights:
                weight.requires_grad_(False).grad = None

    logger.info(
        "%s has its own step, so the frozen encoder runs in each. If that step leaves the embeddings alone, "
        "cache_encoder_states=True is faster.",
        type(trainer).__name__,
    )
    trainer.training_step = step
    try:
        yield
    finally:
        del trainer.training_step
