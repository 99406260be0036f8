"""A checkpoint or an export as a pipeline."""

import os
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from .exported import ExportedPipeline, find_export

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

    `quantize="int8"` runs the encoder in 8-bit integers, on the CPU. The folder of an export needs no torch.
    """
    if (folder := find_export(name_or_path)) is None:
        return load_checkpoint(name_or_path, device, dtype, batch_size, quantize, **hub_arguments)
    if device not in (None, -1) and not str(device).startswith("cpu"):
        raise InputError(f"An export runs on the CPU, not on the device {device}. For a GPU, load the checkpoint.")
    exported = ExportedPipeline(folder, batch_size)
    if quantize not in (None, exported.settings["quantize"]) or str(dtype).removeprefix("torch.") not in (
        "None",
        "auto",
        "float32",
    ):
        raise InputError("An export's precision is chosen by `w2fgn export --quantize`. Remove dtype and quantize.")
    return exported


def load_checkpoint(
    name_or_path: str | os.PathLike[str],
    device: Any = None,
    dtype: Any = None,
    batch_size: int | None = None,
    quantize: str | None = None,
    **hub_arguments: Any,
) -> "W2FGNPipeline":
    import torch

    from ..core.pipeline_w2fgn import W2FGNPipeline
    from ..core.processing_w2fgn import W2FGNProcessor
    from .models import load_model
    from .quantizing import Int8Encoder, check_quantize

    if isinstance(device, str):
        try:
            torch.empty(0, device=device)
        except (AssertionError, RuntimeError) as error:  # a build without CUDA asserts
            raise InputError(f"There is no device {device!r} here. Name one such as cpu or cuda:0.") from error
    if quantize is not None:
        check_quantize(quantize, device, dtype)
        device, dtype = "cpu", "float32"
    model: Any = load_model(name_or_path, dtype or "auto", **hub_arguments)
    try:
        processor = W2FGNProcessor.from_pretrained(name_or_path, trust_remote_code=False, **hub_arguments)
    except OSError as error:
        raise InputError(f"The processor of {name_or_path} is damaged ({error}). Copy or download it again.") from error
    if quantize is not None:
        model.encoder = Int8Encoder(model.encoder, last_four=model.config.use_last_four_layers)
    return W2FGNPipeline(model, processor, device=device, batch_size=batch_size)
