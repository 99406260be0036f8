"""Training over an encoder that does not change."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .data import WindowDataset
from .states import STATES, StateFile, encoder_fingerprint


@contextmanager
def frozen_encoder(trainer: Any) -> Iterator[None]:
    """Freeze the encoder, and give the trainer's data sets its states. A run that fails leaves them for the next."""
    args = trainer.args
    trainable = [parameter for parameter in trainer.model.encoder.parameters() if parameter.requires_grad]
    dev = trainer.eval_dataset.values() if isinstance(trainer.eval_dataset, dict) else [trainer.eval_dataset]
    datasets = [dataset for dataset in (trainer.train_dataset, *dev) if isinstance(dataset, WindowDataset)]
    folder = Path(args.output_dir, STATES)
    try:
        trainer.model.encoder.requires_grad_(False)
        if args.cache_encoder_states:
            with args.main_process_first(), trainer.accelerator.autocast():
                _attach_states(trainer, datasets, folder)
        yield
    finally:
        for parameter in trainable:
            parameter.requires_grad_(True)
        for dataset in datasets:
            dataset.states = None
    trainer.accelerator.wait_for_everyone()
    if args.local_process_index == 0:
        shutil.rmtree(folder, ignore_errors=True)


def _attach_states(trainer: Any, datasets: list[WindowDataset], folder: Path) -> None:
    model, processor, args = trainer.model, trainer.processing_class, trainer.args
    fingerprint = encoder_fingerprint(model, trainer.accelerator.mixed_precision)
    for dataset in datasets:
        rows = [window.row for window in dataset.windows]
        dataset.states = StateFile(folder, fingerprint, rows, processor, model.encoder.config.hidden_size)
        if not dataset.states.is_written():
            dataset.states.write(model, rows, processor, batch_size=args.eval_batch_size, quiet=args.disable_tqdm)
