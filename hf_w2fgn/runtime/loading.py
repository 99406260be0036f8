"""A checkpoint as a pipeline."""

import os
from typing import Any

import torch

from ..core.errors import InputError
from ..core.pipeline_w2fgn import W2FGNPipeline
from ..core.processing_w2fgn import W2FGNProcessor
from .models import load_model
from .quantizing import Int8Encoder, check_quantize


def load_pipeline(
    name_or_path: str | os.PathLike[str],
    *,
    device: int | str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    batch_size: int | None = None,
    quantize: str | None = None,
    **hub_arguments: Any,
) -> W2FGNPipeline:
    """Load a folder or a Hub id, onto a GPU where there is one. `hub_arguments` are such as `revision` and `token`.

    `quantize="int8"` runs the encoder in 8-bit integers, on the CPU.
    """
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
