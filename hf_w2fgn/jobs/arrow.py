"""Tagging in Spark, Ray Data and `datasets`."""

import os
import sys
from pathlib import Path
from typing import Any

from ..core.processing_arrays import Preprocessor
from ..core.tagger import Tagger
from ..runtime.exported import find_export, read_processor
from ..runtime.loading import load_pipeline
from ..runtime.model_files import model_digest
from .batch_tagger import BatchTagger, Model

LOADING = ("device", "dtype", "batch_size", "quantize", "revision")


def tag_batches(
    model: str | os.PathLike[str],
    *,
    text_column: str = "text",
    id_column: str = "id",
    input_schema: Any = None,
    context: str | None = None,
    **options: Any,
) -> BatchTagger:
    """A picklable function from Arrow batches of texts to a row for each entity. Its `schema` is that of its output.

    Each process that calls it loads the model once, from the same folder or Hub id. An export needs no torch.

    Args:
        input_schema: The batches' Arrow schema. With it, ids keep their type and the other columns come along.
            Without it, ids become strings.
        context: "sentence" adds each entity's sentence.
        options: The pipeline's, such as `threshold`, and `device`, `dtype`, `batch_size`, `quantize` and `revision`.
    """
    name = str(Path(model).resolve() if Path(model).is_dir() else model)  # a worker starts in another folder
    loading = {"name_or_path": name} | {key: options.pop(key) for key in LOADING if key in options}
    processor = _read_processor(name, loading.get("revision"))
    return BatchTagger(
        Model(_load_in_worker, tuple(loading.items()), model_digest(name)),
        processor,
        text_column=text_column,
        id_column=id_column,
        input_schema=input_schema,
        context=context,
        **options,
    )


def _load_in_worker(device: Any = None, **options: Any) -> Tagger:
    """Ray shows every GPU to a task that has asked for none, so all such workers would load onto the first."""
    ray = sys.modules.get("ray")
    if device is None and ray is not None and ray.is_initialized():
        context = ray.get_runtime_context()
        if context.worker.mode == ray.WORKER_MODE and not any(context.get_accelerator_ids().values()):
            device = "cpu"
    return load_pipeline(device=device, **options)


def _read_processor(name: str, revision: str | None) -> Preprocessor:
    """Without the weights, which the process that plans a job may have no device for."""
    if (folder := find_export(name)) is not None:
        return read_processor(folder)
    from ..core.processing_w2fgn import W2FGNProcessor
    from ..runtime.models import read_model_type, register

    register()
    read_model_type(name, revision=revision)
    return W2FGNProcessor.from_pretrained(name, trust_remote_code=False, revision=revision)
