"""Rows of a data set as one batch, for transformers' Trainer, for ours, or for a plain DataLoader."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ...core.entities import IGNORE
from ...core.errors import InputError
from ...core.processing_arrays import Taught
from ...core.processing_w2fgn import W2FGNProcessor
from ...core.text_batches import Features, draw_glyphs
from .columns import read_column
from .windows import TARGETS, Window

RECORD_FIELDS = ("id", "text", "entities", "words", "annotated_types")  # what the processor's columns were made from


class W2FGNCollator:
    """Pads what the processor gives with `padding=False`, and draws its glyphs. Other columns are padded with 0."""

    def __init__(self, processor: W2FGNProcessor) -> None:
        self.processor = processor

    def __call__(self, rows: Sequence[Any]) -> dict[str, torch.Tensor]:
        features = self._of_windows(rows) if isinstance(rows[0], Window) else self._of_rows(rows)
        return {name: torch.from_numpy(array) for name, array in self.processor.pad_features(features).items()}

    def _of_rows(self, rows: Sequence[Mapping[str, Any]]) -> list[Features]:
        if "word_mask" not in rows[0]:
            raise InputError("W2FGNCollator pads the processor's rows. Make them first, with dataset.map(processor).")
        if np.ndim(rows[0]["word_mask"]) > 1:  # the processor gives one text as a batch of one
            encoded = self.processor("", [], padding=False).keys()
            rows = [{name: value[0] if name in encoded else value for name, value in row.items()} for row in rows]
        columns = {
            name: [self._images(row[name]) for row in rows]
            if name == "glyphs"
            else read_column(name, [row.get(name) for row in rows])
            for name in rows[0]
            if name not in RECORD_FIELDS
        }
        return [{name: arrays[index] for name, arrays in columns.items()} for index in range(len(rows))]

    def _images(self, glyphs: Any) -> np.ndarray:
        if not isinstance(glyphs[0], str):
            return np.asarray(glyphs, np.uint8)
        return draw_glyphs(filter(None, glyphs), self.processor.renderer)

    def _of_windows(self, windows: Sequence[Window]) -> list[Features]:
        scheme = self.processor.scheme
        labels = [scheme.encode(len(window.row), window.entities, window.masked) for window in windows]
        gold = [Taught(window.judged, window.held) for window in windows]
        features = self.processor.features([window.row for window in windows], labels, gold)
        is_incomplete = any(any(window.open_types) for window in windows)
        for row, window in zip(features, windows, strict=True):
            if not window.annotated:
                row["labels"].fill(IGNORE)
            if is_incomplete:
                row["unmarked"] = np.array(scheme.unmarked(window.open_types))
            given = {"word_states": window.states, TARGETS: window.targets, **window.columns}
            row.update({name: array for name, array in given.items() if array is not None})
        return features
