"""Whether an export computes what its checkpoint does."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.decoding_options import Search
from ..core.errors import InputError
from ..core.text_batches import Features, Row

MOST_ERROR = {None: 1e-3, "int8": 0.25}  # as a share of the outputs' spread. More means a broken graph.
USERS_TEXTS = 8
AWKWARD = "Mira's 2型糖尿病 [SEP] <s> café ＡＢ “x” 😀 𠮷"
# With any finite margin, rounding could put a cell on one side of it for the export and not for the checkpoint.
EVERY_CELL = Search(gaps=True, margin=-np.inf)


class Probe(NamedTuple):
    """A batch, and what the checkpoint makes of it."""

    texts: list[str]
    rows: list[Row]
    outputs: Features


def made_up_texts(tokenizer: Any, lengths: Sequence[int]) -> list[str]:
    """Each of so many subword tokens, drawn from the whole vocabulary, and always the same."""
    generator = random.Random(0)
    rows = [generator.choices(range(len(tokenizer)), k=length) for length in lengths]
    return [tokenizer.decode(row, skip_special_tokens=True, clean_up_tokenization_spaces=False) + " a" for row in rows]


def probe_checkpoint(ner: Any, texts: Sequence[str]) -> list[Probe]:
    """One word, a padded batch, a window as long as the encoder takes, and some of the user's texts."""
    short, medium, long = made_up_texts(ner.processor.tokenizer, [3, 30, 600])
    batches = [["a"], [short, AWKWARD, medium], [long], [text for text in texts if text.strip()][:USERS_TEXTS]]
    probes = []
    for batch in filter(None, batches):
        rows = _first_windows(ner, batch)
        probes.append(Probe(batch, rows, ner._network(ner.processor.arrays(rows), EVERY_CELL)))
    return probes


def check_export(exported: Any, probes: Sequence[Probe]) -> float:
    """Return the largest error, or refuse one that rounding does not explain."""
    errors = []
    for probe in probes:
        if _first_windows(exported, probe.texts) != probe.rows:
            raise InputError(
                "The exported tokenizer splits text otherwise than the checkpoint's, so nothing was written."
            )
        arrays = exported.processor.arrays(probe.rows)
        found, wanted = (
            _comparable(outputs, arrays) for outputs in (exported._network(arrays, EVERY_CELL), probe.outputs)
        )
        if {name: arr.shape for name, arr in found.items()} != {name: arr.shape for name, arr in wanted.items()}:
            errors.append(np.inf)
        else:
            errors += [_error(found[name], wanted[name]) for name in wanted]
    quantize = exported.settings["quantize"]
    if not (error := float(np.max(errors))) <= MOST_ERROR[quantize]:
        raise InputError(
            f"The export's scores differ from the checkpoint's by {error:.1%}, so nothing was written."
            + (" Export it without --quantize." if quantize else "")
        )
    return error


def _first_windows(ner: Any, texts: list[str]) -> list[Row]:
    return [document.window_row(0) for document in ner.preprocess(texts)]


def _comparable(outputs: Features, arrays: Features) -> Features:
    """Without padding, and with the cells in one order."""
    real = arrays["word_mask"].astype(bool)
    unpadded = {name: value[real] if value.ndim == 3 else value for name, value in outputs.items()}
    if "cells" in unpadded:
        unpadded["logits"] = unpadded["logits"][np.lexsort(unpadded.pop("cells").T)]
    return unpadded


def _error(found: np.ndarray, wanted: np.ndarray) -> float:
    return float(np.sqrt(np.mean((found - wanted) ** 2)) / max(wanted.std(), 1.0))
