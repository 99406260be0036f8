"""A checkpoint or an export as a pipeline."""

import os
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from .exported import ExportedPipeline, find_export
from .model_files import unchanged

if TYPE_CHECKING:
    import torch

    from ..core.pipeline_w2fgn import W2FGNPipeline


def load_pipeline(
    name_or_path: str | os.PathLike[str],
    *,
    device: "int | str | torch.device | None" = None,
    dtype: "str | torch.dtype | None" = None,
    batch_size: int | None = None,
    quantize: str | None = None,
    **hub_arguments: Any,
) -> Any:
    """Load a folder or a Hub id, onto a GPU where there is one. `hub_arguments` are such as `revision` and `token`.

    `quantize="int8"` builds the graph of an int8 export, and runs it on the CPU. An export's folder needs no torch.
    """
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
