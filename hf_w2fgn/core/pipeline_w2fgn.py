"""The token-classification pipeline: raw text in, entities with exact offsets out."""

import copy
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from transformers import Pipeline

from .card import fill_blank_card
from .documents import Document
from .entities import Entity, WordEntity, check_threshold
from .errors import InputError, check_count
from .processing_w2fgn import W2FGNProcessor, is_single_input
from .windows import check_window

DEFAULT_BATCH_SIZE = 8
LOOK_AHEAD_BATCHES = 32  # texts are read this many batches ahead, so that windows of like length can share a batch

_PREPROCESS = ("is_split_into_words", "delimiter", "window_size", "stride")
_POSTPROCESS = ("threshold", "allow_overlaps", "ignore_labels")
# `aggregation_strategy` has no effect, since entities are always whole. `pipeline()` passes on `local_files_only`.
_UNUSED = ("aggregation_strategy", "local_files_only")

Windows = list[list[list[WordEntity]]]  # the entities of each window of each document


class W2FGNPipeline(Pipeline):
    """Each of the three steps takes a list of texts, because the stock batching cannot pad a grid."""

    _load_processor = True
    _load_tokenizer = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False

    processor: W2FGNProcessor

    def __init__(self, model: Any, processor: W2FGNProcessor, **kwargs: Any) -> None:
        processor = copy.copy(processor).adapt_to(model.config)  # the caller's may serve another model too
        kwargs.setdefault("task", "token-classification")
        super().__init__(model, processor=processor, **kwargs)

    def __call__(self, inputs: Any, *, batch_size: int | None = None, **kwargs: Any) -> Any:
        """A text gives its entities, a list a list of such lists, and any other iterable a lazy iterator of them.

        Args:
            threshold: Drop the entities that score less.
            allow_overlaps: With False, keep the better of two entities that share a word.
            ignore_labels: Entity types to drop.
            window_size, stride: The window and the overlap, in words, in place of the checkpoint's.
            is_split_into_words, delimiter: Each input is a list of words, and offsets count in `delimiter.join(words)`.
        """
        batch_size = next(size for size in (batch_size, self._batch_size, DEFAULT_BATCH_SIZE) if size is not None)
        check_count("batch_size", batch_size)
        before, _, after = self._sanitize_parameters(**kwargs)
        before, after = {**self._preprocess_params, **before}, {**self._postprocess_params, **after}
        check_window(
            before.get("window_size", self.processor.window_size), before.get("stride", self.processor.window_overlap)
        )

        def tag(texts: Iterable[Any]) -> Iterator[list[Entity]]:
            remaining = iter(texts)
            while chunk := list(islice(remaining, batch_size * LOOK_AHEAD_BATCHES)):
                yield from self.run_single(chunk, before, {"batch_size": batch_size}, after)

        if is_single_input(inputs, before.get("is_split_into_words", False)):
            return next(tag([inputs]))
        return list(tag(inputs)) if isinstance(inputs, list) else tag(inputs)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := kwargs.keys() - {*_PREPROCESS, *_POSTPROCESS, *_UNUSED}:
            raise InputError(
                f"The pipeline has no option {', '.join(sorted(unknown))}. "
                f"It takes {', '.join(_PREPROCESS + _POSTPROCESS)} and batch_size."
            )
        check_threshold(kwargs.get("threshold"))
        before, after = (
            {name: kwargs[name] for name in names if kwargs.get(name) is not None}
            for names in (_PREPROCESS, _POSTPROCESS)
        )
        return before, {}, after

    def preprocess(
        self,
        input_: list[Any],
        is_split_into_words: bool = False,
        delimiter: str = " ",
        window_size: int | None = None,
        stride: int | None = None,
    ) -> list[Document]:
        inputs = [self.processor.split(item, delimiter if is_split_into_words else None) for item in input_]
        return self.processor.make_documents(inputs, size=window_size, overlap=stride)

    def forward(self, documents: list[Document], batch_size: int) -> tuple[list[Document], Windows]:
        rows = [document.window_row(index) for document in documents for index in range(len(document.windows))]
        order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
        found: dict[int, list[WordEntity]] = {}
        self.model.eval()
        with self.device_placement(), self.get_inference_context()():
            for start in range(0, len(order), batch_size):
                batch = order[start : start + batch_size]
                inputs = self.processor.collate([rows[index] for index in batch]).to(self.device)
                found.update(zip(batch, self._forward(inputs), strict=True))
        in_order = (found[index] for index in range(len(rows)))
        return documents, [list(islice(in_order, len(document.windows))) for document in documents]

    def _forward(self, input_tensors: Any) -> list[list[WordEntity]]:
        return self.processor.decode_batch(self.model(**input_tensors, return_dict=True), input_tensors)

    def postprocess(self, model_outputs: tuple[list[Document], Windows], **selection: Any) -> list[list[Entity]]:
        return [document.entities(found, **selection) for document, found in zip(*model_outputs, strict=True)]

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        super().save_pretrained(save_directory, **kwargs)
        self.processor.save_pretrained(save_directory)

    def _upload_modified_files(self, working_dir: Any, repo_id: str, *args: Any, **kwargs: Any) -> Any:
        fill_blank_card(working_dir, self.model.config, repo_id)
        return super()._upload_modified_files(working_dir, repo_id, *args, **kwargs)
