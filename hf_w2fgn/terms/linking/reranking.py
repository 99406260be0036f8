"""A sentence encoder's second opinion on the candidates of a mention. Only this part of linking needs torch."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer
from transformers.utils import cached_file

from ...core.errors import InputError
from ...core.modeling_encoders import load_encoder_config, position_limit

MOST_TOKENS = 64
BATCH_SIZE = 128
KEPT_VECTORS = 100_000

# sentence-transformers writes either `pooling_mode`, or a switch for each mode.
_SWITCHES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "lasttoken": "lasttoken"}


class Encoder:
    def __init__(self, name: str | os.PathLike[str], sample: Sequence[str]) -> None:
        """Vectors are measured from the mean of the `sample`, since some encoders find all texts much alike."""
        self._source, config = (name, sample), load_encoder_config(name)
        self._pooling = read_pooling(name)
        self._tokenizer = AutoTokenizer.from_pretrained(name, padding_side="right", trust_remote_code=False)
        self._model = AutoModel.from_pretrained(name, config=config, dtype=torch.float32, trust_remote_code=False)
        self._model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        self._longest = min(MOST_TOKENS, position_limit(config))
        self._lock = Lock()
        self._terms: dict[str, np.ndarray] = {}
        self._centre = self.encode(sample).mean(0)

    def __reduce__(self) -> tuple[type["Encoder"], tuple[object, ...]]:
        return Encoder, self._source

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, width], each of length 1."""
        order = sorted(range(len(texts)), key=lambda number: len(texts[number]))
        vectors = np.empty((len(texts), self._model.config.hidden_size), np.float32)
        for numbers in (order[start : start + BATCH_SIZE] for start in range(0, len(order), BATCH_SIZE)):
            batch = self._tokenizer(
                [texts[number] for number in numbers],
                padding=True,
                truncation=True,
                max_length=self._longest,
                return_tensors="pt",
            ).to(self._model.device)
            pooled = pool(self._model(**batch).last_hidden_state, batch["attention_mask"], self._pooling)
            vectors[numbers] = pooled.cpu().numpy()
        return _unit(vectors)

    def similarities(self, mentions: Sequence[str], candidates: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """The cosines of each mention with its own candidate terms. Only the terms' vectors are kept."""
        with self._lock:
            if len(self._terms) > KEPT_VECTORS:
                self._terms.clear()
            new = sorted({term for terms in candidates for term in terms} - self._terms.keys())
            vectors = _unit(self.encode([*mentions, *new]) - self._centre)
            self._terms.update(zip(new, vectors[len(mentions) :].copy(), strict=True))
            pairs = zip(vectors, candidates, strict=False)
            return [np.array([self._terms[term] @ vector for term in terms]) for vector, terms in pairs]


def read_pooling(name: str | os.PathLike[str]) -> str:
    """That of a sentence-transformers model. Any other is read at its first token, as SapBERT is."""
    if not (listed := cached_file(name, "modules.json", _raise_exceptions_for_missing_entries=False)):
        return "cls"
    folders = [module["path"] for module in _read(listed) if module["type"].endswith("Pooling")]
    settings = _read(cached_file(name, f"{folders[0]}/config.json")) if folders else {}
    switched = [key.removeprefix("pooling_mode_") for key, is_on in settings.items() if is_on is True and "mode" in key]
    mode = settings.get("pooling_mode") or " and ".join(_SWITCHES.get(switch, switch) for switch in switched)
    if mode not in _SWITCHES.values():
        raise InputError(f"{name} pools by {mode!r}. Choose an encoder that pools by {', '.join(_SWITCHES.values())}.")
    return mode


def pool(states: torch.Tensor, mask: torch.Tensor, mode: str) -> torch.Tensor:
    """From [texts, tokens, width], padded at the end, to [texts, width]."""
    if mode == "mean":
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
    if mode == "max":
        return states.masked_fill(mask[..., None] == 0, -torch.inf).amax(1)
    return states[torch.arange(len(states)), 0 if mode == "cls" else mask.sum(1) - 1]


def _read(path: str | None) -> Any:
    return json.loads(Path(str(path)).read_bytes())


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
