"""A checkpoint or an export as a pipeline, alone or in a chain with term lists."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from .exported import ExportedPipeline, find_export
from .model_files import unchanged

if TYPE_CHECKING:
    import torch

    from ..core.pipeline_w2fgn import W2FGNPipeline
    from ..corpus.renaming import TypeChanges
    from .chain import Chain

LOADING_OPTIONS = ("device", "dtype", "batch_size", "quantize")
LIST_FILES = ("terms", "link", "cues", "examples", "encoder")
LIST_OPTIONS = (*LIST_FILES, "term_type", "term_encoding", "term_columns", "code_threshold", "replace_codes")


def load_pipeline(
    name_or_path: str | os.PathLike[str],
    *,
    terms: Any = None,
    link: Any = None,
    cues: str | os.PathLike[str] | bool | None = None,
    device: "int | str | torch.device | None" = None,
    dtype: "str | torch.dtype | None" = None,
    batch_size: int | None = None,
    quantize: str | None = None,
    **options: Any,
) -> Any:
    """Load a folder, a Hub id or an export, onto a GPU where there is one. An export needs no torch.

    Args:
        terms: A term list whose matches join the model's entities: a file, or what `load_terms` gives.
        link: Likewise, one that gives each entity a code.
        cues: True or a table of cues finds negation and the like by rules. By default that comes with `link`.
        quantize: "int8" builds the graph of an int8 export, and runs it on the CPU.
        options: Those of the lists, such as `term_type` and `examples`, and the Hub's, such as `revision` and `token`.
    """
    lists: dict[str, Any] = take_options(options, LIST_OPTIONS) | {"terms": terms, "link": link, "cues": cues}
    loading: dict[str, Any] = {"device": device, "dtype": dtype, "batch_size": batch_size, "quantize": quantize}
    if all(value is None or value is False for value in lists.values()):
        return _load_tagger(name_or_path, loading, options)
    return load_chain(name_or_path, **lists, **loading, hub_arguments=options)


def load_chain(
    name_or_path: str | os.PathLike[str],
    *,
    changes: "TypeChanges | None" = None,
    hub_arguments: Mapping[str, Any] = {},
    **options: Any,
) -> "Chain":
    """Every interface builds its chain here. The options are the LOADING_OPTIONS, the LIST_OPTIONS and a call's."""
    from .chain import Chain
    from .steps import Steps

    steps = Steps(**take_options(options, LIST_OPTIONS), changes=changes)  # a mistake shows before the model loads
    tagger = _load_tagger(name_or_path, take_options(options, LOADING_OPTIONS), hub_arguments)
    return Chain(tagger, steps, **options)


def take_options(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}


def with_full_paths(options: Mapping[str, Any]) -> dict[str, Any]:
    """For a chain that is built later, when the current folder may be another."""
    paths = {name: Path(path) for name in LIST_FILES if isinstance(path := options.get(name), str | os.PathLike)}
    return {**options, **{name: str(path.absolute()) for name, path in paths.items() if path.exists()}}


def _load_tagger(name_or_path: Any, loading: Mapping[str, Any], hub_arguments: Mapping[str, Any]) -> Any:
    device, dtype, batch_size, quantize = map(loading.get, LOADING_OPTIONS)
    on_cpu = device in (None, -1) or str(device).startswith("cpu")
    in_float32 = str(dtype).removeprefix("torch.") in ("None", "auto", "float32")
    if (folder := find_export(name_or_path)) is not None:
        if not on_cpu:
            raise InputError(f"An export runs on the CPU, not on the device {device}. For a GPU, load the checkpoint.")
        with unchanged(folder):
            exported = ExportedPipeline(folder, batch_size)
        if quantize not in (None, exported.settings["quantize"]) or not in_float32:
            raise InputError("An export's precision is chosen by `w2fgn export --quantize`. Remove dtype and quantize.")
        return exported
    if quantize is None:
        return load_checkpoint(name_or_path, device, dtype, batch_size, **hub_arguments)
    check_quantize(quantize)
    if not on_cpu:
        raise InputError(f"quantize=int8 runs on the CPU only, not on the device {device}. There, use dtype=bfloat16.")
    if not in_float32:
        raise InputError(f"quantize=int8 keeps the rest in float32. Remove it, or remove dtype={dtype}.")
    from ..export.in_memory import Int8Pipeline

    ner = load_checkpoint(name_or_path, "cpu", "float32", **hub_arguments)
    return Int8Pipeline(ner.model, ner.processor, batch_size)


def check_quantize(quantize: str | None) -> None:
    if quantize not in (None, "int8"):
        raise InputError(f"quantize must be int8, not {quantize!r}.")


def load_checkpoint(
    name_or_path: str | os.PathLike[str],
    device: Any = None,
    dtype: Any = None,
    batch_size: int | None = None,
    **hub_arguments: Any,
) -> "W2FGNPipeline":
    import torch

    from ..core.pipeline_w2fgn import W2FGNPipeline
    from ..core.processing_w2fgn import W2FGNProcessor
    from .models import load_model

    if isinstance(device, str):
        try:
            torch.empty(0, device=device)
        except (AssertionError, RuntimeError) as error:  # a build without CUDA asserts
            raise InputError(f"There is no device {device!r} here. Name one such as cpu or cuda:0.") from error
    with unchanged(name_or_path):
        model: Any = load_model(name_or_path, dtype or "auto", **hub_arguments)
        try:
            processor = W2FGNProcessor.from_pretrained(name_or_path, trust_remote_code=False, **hub_arguments)
        except OSError as error:
            raise InputError(
                f"The processor of {name_or_path} is damaged ({error}). Copy or download it again."
            ) from error
    return W2FGNPipeline(model, processor, device=device, batch_size=batch_size)
