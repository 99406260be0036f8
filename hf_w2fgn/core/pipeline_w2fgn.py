"""The token-classification pipeline: raw text in, entities with exact offsets out."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from transformers import Pipeline

from .budget import budget, plan_batches
from .documents import Document
from .entities import Entity, WordEntity, check_threshold
from .errors import InputError, check_count
from .hooks import prepare_push
from .memory import check_memory
from .options import Decoding
from .processing_w2fgn import W2FGNProcessor, is_single_input
from .streams import character_bar, read_ahead
from .windows import check_window

LOOK_AHEAD_BATCHES = 32  # texts are read about this many batches ahead, so that windows of like length can share one

_PREPROCESS = ("is_split_into_words", "delimiter", "window_size", "stride")
_POSTPROCESS = ("threshold", "allow_overlaps", "allow_gaps", "ignore_labels")
# `aggregation_strategy` has no effect, since entities are always whole. `pipeline()` passes on `local_files_only`.
_UNUSED = ("aggregation_strategy", "local_files_only")

Windows = list[list[list[WordEntity]]]  # the entities of each window of each document
Progress = Callable[[int], object]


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

    def __call__(
        self, inputs: Any, *, batch_size: int | None = None, progress: bool | Progress = False, **kwargs: Any
    ) -> Any:
        """A text gives its entities, a list a list of such lists, and any other iterable a lazy iterator of them.

        Args:
            batch_size: The windows in a batch. By default, as many as fill a budget that suits the device.
            progress: True shows a bar. A function is called with the number of characters that each step finishes.
            threshold: Drop the entities that score less. This and the next two default to the checkpoint's.
            allow_overlaps: With False, keep the better of two entities that share a word.
            allow_gaps: With False, find no discontinuous entity, and read a grid from its THW cells alone.
            ignore_labels: Entity types to drop.
            window_size, stride: The window and the overlap, in words, in place of the checkpoint's.
            is_split_into_words, delimiter: Each input is a list of words, and offsets count in `delimiter.join(words)`.
        """
        batch_size = self._batch_size if batch_size is None else batch_size
        if batch_size is not None:
            check_count("batch_size", batch_size)
        before, _, after = self._sanitize_parameters(**kwargs)
        before, after = {**self._preprocess_params, **before}, {**self._postprocess_params, **after}
        after |= self.processor.decoding(*map(after.get, Decoding._fields))._asdict()
        check_window(
            before.get("window_size", self.processor.window_size), before.get("stride", self.processor.window_overlap)
        )

        def tag(texts: Iterable[Any]) -> Iterator[list[Entity]]:
            known = isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)
            with character_bar(sum(map(len, texts)) if known else None, show=progress is True) as bar:
                options = {"batch_size": batch_size, "progress": progress if callable(progress) else bar.update}
                for chunk in read_ahead(texts, self.look_ahead(batch_size)):
                    yield from self.run_single(chunk, before, options | {"allow_gaps": after["allow_gaps"]}, after)

        if is_single_input(inputs, before.get("is_split_into_words", False)):
            (entities,) = tag([inputs])
            return entities
        return list(tag(inputs)) if isinstance(inputs, list) else tag(inputs)

    def look_ahead(self, batch_size: int | None = None) -> int:
        """How many characters are read before any is tagged."""
        return LOOK_AHEAD_BATCHES * max(budget(self.device)[0], (batch_size or 0) * self.processor.window_size)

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

    def forward(
        self,
        documents: list[Document],
        batch_size: int | None = None,
        progress: Progress | None = None,
        allow_gaps: bool = True,
    ) -> tuple[list[Document], Windows]:
        rows = [document.window_row(index) for document in documents for index in range(len(document.windows))]
        shares = [share for document in documents for share in document.window_shares()]
        batches = list(plan_batches(rows, self.model, batch_size))
        for batch in batches:
            check_memory(self.model, [rows[index] for index in batch], setting="batch_size")
        progress = progress or (lambda characters: None)
        progress(sum(len(document.text) for document in documents) - sum(shares))  # blank texts have no window
        found: dict[int, list[WordEntity]] = {}
        self.model.eval()
        with self.device_placement(), self.get_inference_context()():
            for batch in batches:
                inputs = self.processor.collate([rows[index] for index in batch]).to(self.device)
                found.update(zip(batch, self._forward(inputs, allow_gaps), strict=True))
                progress(sum(shares[index] for index in batch))
        in_order = (found[index] for index in range(len(rows)))
        return documents, [list(islice(in_order, len(document.windows))) for document in documents]

    def _forward(self, input_tensors: Any, allow_gaps: bool = True) -> list[list[WordEntity]]:
        return self.processor.decode_batch(self.model(**input_tensors, return_dict=True), input_tensors, allow_gaps)

    def postprocess(self, model_outputs: tuple[list[Document], Windows], **selection: Any) -> list[list[Entity]]:
        return [document.entities(found, **selection) for document, found in zip(*model_outputs, strict=True)]

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        super().save_pretrained(save_directory, **kwargs)
        self.processor.save_pretrained(save_directory)

    def _upload_modified_files(self, working_dir: Any, repo_id: str, *args: Any, **kwargs: Any) -> Any:
        prepare_push(working_dir, self.model.config, repo_id)
        return super()._upload_modified_files(working_dir, repo_id, *args, **kwargs)
