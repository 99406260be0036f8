"""The token-classification pipeline: raw text in, entities with exact offsets out."""

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import Pipeline

from .decoding_options import Search, read_threshold
from .device_memory import check_memory
from .errors import InputError, is_out_of_memory
from .modeling_encoders import is_tiny, new_encoder
from .processing_call import known_options
from .processing_w2fgn import W2FGNProcessor
from .saving import PushesWeights, draft_of
from .tagger import Fetch, Tagger
from .text_batches import ACCELERATOR_BUDGET, CPU_BUDGET, TINY_BUDGET, Budget, Features, Row


class W2FGNPipeline(Tagger, PushesWeights, Pipeline):  # type: ignore[misc]
    """The tagger over a torch model. It makes its own batches, because the stock batching cannot pad a grid."""

    _load_processor = True
    _load_tokenizer = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False

    model: Any
    processor: W2FGNProcessor

    def __init__(self, model: Any, processor: W2FGNProcessor, **kwargs: Any) -> None:
        processor = copy.copy(processor).adapt_to(model.config)  # the caller's may serve another model too
        kwargs.setdefault("task", "token-classification")
        if (device := kwargs.get("device")) is not None and getattr(model, "hf_device_map", None) is None:
            model.to("cpu" if device == -1 else device)  # inside a process group, transformers takes the model's device
        self.batch_size = kwargs.get("batch_size")
        Pipeline.__init__(self, model, processor=processor, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        """transformers' hooks for hidden states do not pickle. A copy goes without them, and sets them when called."""
        weights = {id(tensor): tensor for tensor in (*self.model.parameters(), *self.model.buffers())}
        model = copy.deepcopy(self.model, weights)
        for module in model.modules():
            vars(module).pop("_output_capturing_hooks_installed", None)
            for key, hook in list(module._forward_hooks.items()):
                if getattr(hook, "__name__", None) == "output_capturing_hook":
                    del module._forward_hooks[key]
        return vars(self) | {"model": model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        with torch.device("meta"):  # transformers learns where those hooks go when a class is first built in a process
            new_encoder(copy.deepcopy(self.model.config.encoder_config))

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """transformers calls it once, with the keywords that it does not know."""
        read_threshold(kwargs.get("threshold"))
        self.defaults = known_options(kwargs)
        return {}, {}, {}

    @property
    def budget(self) -> Budget:
        on_cpu = TINY_BUDGET if is_tiny(self.model.config.encoder_config) else CPU_BUDGET
        return on_cpu if self.device.type == "cpu" else ACCELERATOR_BUDGET

    def plan(self, rows: Sequence[Row], batch_size: int | None = None) -> list[list[int]]:
        batches = super().plan(rows, batch_size)
        for batch in batches:
            windows = [rows[index] for index in batch]
            check_memory(self.model, windows, setting="batch_size", training=False, whole=self.model.is_watched)
        return batches

    def _forward(self, input_tensors: Features, search: Search) -> Fetch:
        self.model.eval()
        with self.device_placement(), self.get_inference_context()():
            inputs = {name: torch.from_numpy(array).to(self.device) for name, array in input_tensors.items()}
            return self.model.start(inputs, search)

    def start(self, arrays: Features, search: Search) -> Fetch:
        explained = self._explaining_memory(*arrays["word_mask"].shape)  # as a decorator, it can be used again
        return explained(explained(self._forward)(arrays, search))

    def _network(self, arrays: Features, search: Search) -> Features:
        return self.start(arrays, search)()

    @contextmanager
    def _explaining_memory(self, count: int, words: int) -> Iterator[None]:
        try:
            yield
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            raise InputError(
                f"{self.device} ran out of memory on {'a window' if count == 1 else f'a batch of {count} windows'} of "
                f"{words} words. Lower {'window_size' if count == 1 else 'batch_size or window_size'}."
            ) from error

    def save_pretrained(self, save_directory: str | os.PathLike[str], push_to_hub: bool = False, **kwargs: Any) -> None:
        """Write the model with its processor. Of a group of processes, the first does that."""
        if torch.distributed.is_available() and torch.distributed.is_initialized() and torch.distributed.get_rank():
            return
        if (folder := Path(save_directory)).is_file():
            raise InputError(f"{folder} is a file. Name a folder to save the model in.")
        with draft_of(folder) as draft:
            super().save_pretrained(draft, **kwargs)
            self.processor.save_pretrained(draft)
        if push_to_hub:
            self.push_to_hub(kwargs.pop("repo_id", folder.resolve().name), **kwargs)
