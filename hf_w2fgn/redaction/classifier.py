"""Any token classifier of transformers, over our words and windows, so that no text is cut short."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from ..core.errors import InputError
from ..core.processing_arrays import Preprocessor
from ..core.text_batches import ACCELERATOR_BUDGET, CPU_BUDGET, plan_batches
from ..core.text_layout import READING_FIXES
from .identifiers import Identifier

OUTSIDE = "O"

_POSITION = re.compile(r"^[BIESLUM][-_]")


class Classifier:
    """A word is an identifier if any of its subword tokens, in any window, is outside with at most 1 - `threshold`."""

    def __init__(self, model: Any, tokenizer: Any, threshold: float) -> None:
        labels = [model.config.id2label[index] for index in range(model.config.num_labels)]
        if OUTSIDE not in labels:
            raise InputError(
                f'{model.name_or_path} is no trained token classifier: it has no label "O" for words outside entities.'
            )
        self._model, self._threshold = model.eval(), threshold
        self.kinds = sorted({_POSITION.sub("", label) for label in labels} - {OUTSIDE})
        self._by_kind = np.array([[_POSITION.sub("", label) == kind for kind in self.kinds] for label in labels], float)
        positions = getattr(model.config, "max_position_embeddings", 514) - 2  # RoBERTa keeps two for padding
        limit = min(tokenizer.model_max_length, positions, 512)
        self._processor = Preprocessor(
            tokenizer, self.kinds, max_pieces=limit, label_scheme="bmes", layout_fixes=READING_FIXES
        )

    @classmethod
    def load(cls, name: str | os.PathLike[str], threshold: float, device: Any = None) -> "Classifier":
        options: dict[str, Any] = {"trust_remote_code": False}
        try:
            model, report = AutoModelForTokenClassification.from_pretrained(name, output_loading_info=True, **options)
        except ValueError:
            raise InputError(f"{name} cannot classify tokens. Give a model that is trained to find entities.") from None
        if report["missing_keys"]:
            raise InputError(f"{name} has no trained weights to classify tokens. Give a model that finds entities.")
        model.to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        return cls(model, AutoTokenizer.from_pretrained(name, **options), threshold)

    def find(self, texts: Sequence[str]) -> Iterator[list[Identifier]]:
        splits = self._processor.make_windows(texts, self._processor.windowing())
        rows = [split.window_row(index) for split in splits for index in range(len(split.windows))]
        scores = [np.zeros((len(split.words), len(self.kinds))) for split in splits]
        views = [
            of_text[window.start : window.stop]
            for split, of_text in zip(splits, scores, strict=True)
            for window in split.windows
        ]
        budget = CPU_BUDGET if self._model.device.type == "cpu" else ACCELERATOR_BUDGET
        for batch in plan_batches(rows, self._processor.scheme, budget, None):
            arrays = self._processor.arrays([rows[index] for index in batch])
            for index, owners, of_pieces in zip(batch, arrays["piece_to_word"], self._run(arrays), strict=True):
                likeliest = of_pieces.sum(-1, keepdims=True) * (of_pieces == of_pieces.max(-1, keepdims=True))
                np.maximum.at(views[index], owners[owners >= 0], likeliest[owners >= 0])
        return (self._runs(split.words, of_text) for split, of_text in zip(splits, scores, strict=True))

    def _run(self, arrays: Any) -> np.ndarray:
        """The probability of each kind: [batch, pieces, kinds]."""
        inputs = {
            name: torch.from_numpy(arrays[name]).to(self._model.device) for name in ("input_ids", "attention_mask")
        }
        with torch.inference_mode():
            probabilities = self._model(**inputs).logits.float().softmax(-1).cpu().numpy()
        if not np.isfinite(probabilities).all():  # such a text would seem to have no names
            raise FloatingPointError
        return probabilities @ self._by_kind

    def _runs(self, words: Sequence[tuple[int, int]], scores: np.ndarray) -> list[Identifier]:
        """Neighbours of one kind are one identifier. A full stop that stands for a line break parts them."""
        found, last = list[Identifier](), -2
        for index in np.flatnonzero(scores.max(-1) >= self._threshold).tolist():
            (start, end), kind = words[index], self.kinds[scores[index].argmax()]
            if start < end:
                is_joined = index == last + 1 and found[-1].kind == kind
                found.append(Identifier(found.pop().start if is_joined else start, end, kind))
                last = index
        return found
