"""Tagging in Spark, Ray Data and `datasets`."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.processing_arrays import Preprocessor
from ..runtime.chain import Chain
from ..runtime.exported import find_export, read_processor
from ..runtime.loading import LIST_OPTIONS, LOADING_OPTIONS, load_chain, take_options, with_full_paths
from ..runtime.model_files import model_digest
from ..runtime.steps import Steps
from .batch_tagger import BatchTagger, Model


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

    Each process that calls it loads the model and any lists once, from the same paths. An export needs no torch.

    Args:
        input_schema: The batches' Arrow schema. With it, ids keep their type and the other columns come along.
            Without it, ids become strings.
        context: "sentence" adds each entity's sentence.
        options: A call's, such as `threshold`; `revision`; and `load_pipeline`'s own, such as `terms` and `device`.
    """
    name = str(Path(model).resolve() if Path(model).is_dir() else model)  # a worker starts in another folder
    lists, loading = with_full_paths(take_options(options, LIST_OPTIONS)), take_options(options, LOADING_OPTIONS)
    steps, hub = Steps(**lists), take_options(options, ["revision"])
    load = partial(_load_in_worker, name, steps.digests, **lists, **loading, hub_arguments=hub)
    return BatchTagger(
        Model(load, repr([name, loading, hub, model_digest(name), steps.digests])),
        processor := _read_processor(name, hub.get("revision")),
        steps.types,
        steps.heads(processor),
        text_column=text_column,
        id_column=id_column,
        input_schema=input_schema,
        context=context,
        **options,
    )


def worker_device(device: Any) -> Any:
    """Ray shows every GPU to a task that has asked for none, so all such workers would load onto the first."""
    ray = sys.modules.get("ray")
    if device is None and ray is not None and ray.is_initialized():
        context = ray.get_runtime_context()
        if context.worker.mode == ray.WORKER_MODE and not any(context.get_accelerator_ids().values()):
            return "cpu"
    return device


def _load_in_worker(name: str, digests: dict[str, Any], device: Any = None, **options: Any) -> Chain:
    chain = load_chain(name, device=worker_device(device), **options)
    if changed := [flag[2:] for flag, digest in digests.items() if chain.steps.digests.get(flag) != digest]:
        raise InputError(
            f"On this worker, {changed[0]} is not what tag_batches read. Give every machine the same files."
        )
    return chain


def _read_processor(name: str, revision: str | None) -> Preprocessor:
    """Without the weights, which the process that plans a job may have no device for."""
    if (folder := find_export(name)) is not None:
        return read_processor(folder)
    from ..core.processing_w2fgn import W2FGNProcessor
    from ..runtime.models import read_model_type, register

    register()
    read_model_type(name, revision=revision)
    return W2FGNProcessor.from_pretrained(name, trust_remote_code=False, revision=revision)
