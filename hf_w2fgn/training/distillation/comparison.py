"""Teacher and student side by side: F1, speed and size."""

import time
from collections.abc import Mapping

import torch

from ...runtime.loading import load_pipeline
from ...scoring.significance import micro_f1
from ...view.terminal import aligned
from ..corpora.loading import Corpus

WARM_UP_TEXTS = 8
TIMED_TEXTS = 500  # of the training data, if there is no other

_ROWS = (
    ("dev F1", "eval_f1", 100, ".2f"),
    ("test F1", "test_f1", 100, ".2f"),
    ("characters per second", "characters_per_second", 1, ",.0f"),
    ("parameters, millions", "parameters", 1e-6, ",.1f"),
    ("weights, MB", "bytes", 1e-6, ",.1f"),
)


def measure(
    name: str, train: Corpus, dev: Corpus | None, test: Corpus | None, device: torch.device
) -> dict[str, float]:
    """Load a model as a user would, and time it from text to entities on the data that it is scored on."""
    ner = load_pipeline(name, device=device)
    weights = list(ner.model.parameters())
    result: dict[str, float] = {"parameters": sum(weight.numel() for weight in weights)}
    result["bytes"] = sum(weight.nbytes for weight in weights)
    ner([document.text for document in train[:WARM_UP_TEXTS]])
    splits = {split: corpus for split, corpus in (("eval", dev), ("test", test)) if corpus}
    characters, seconds = 0, 0.0
    for split, corpus in (splits or {"train": train[:TIMED_TEXTS]}).items():
        texts, start = [document.text for document in corpus], time.perf_counter()
        found = ner(texts)
        characters, seconds = characters + sum(map(len, texts)), seconds + time.perf_counter() - start
        if split in splits:
            result[f"{split}_f1"] = micro_f1(found, corpus)
    return result | {"characters_per_second": characters / seconds}


def comparison_lines(teacher: Mapping[str, float], student: Mapping[str, float]) -> list[str]:
    rows = []
    for label, key, scale, spelling in _ROWS:
        if key in teacher:
            old, new = scale * teacher[key], scale * student[key]
            change = f"{new - old:+.2f}" if key.endswith("f1") else f"x {new / old:.2f}"
            rows.append([label, format(old, spelling), format(new, spelling), change])
    return aligned(["", "teacher", "student", "change"], rows)
