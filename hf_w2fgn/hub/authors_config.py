"""The config files of the W2NER authors' code (github.com/ljynlp/W2NER), as our settings."""

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..core.documents import Document
from ..core.errors import InputError
from ..core.text_words import choose_word_rule, split_words
from ..corpus.opening.source import Source

logger = logging.getLogger(__name__)

NAMES = {
    "bert_name": "model_name_or_path",
    "use_bert_last_4_layers": "use_last_four_layers",
    "dist_emb_size": "distance_embedding_size",
    "type_emb_size": "region_embedding_size",
    "lstm_hid_size": "lstm_hidden_size",
    "conv_hid_size": "conv_hidden_size",
    "biaffine_size": "biaffine_size",
    "ffnn_hid_size": "grid_mlp_size",
    "dilation": "dilations",
    "emb_dropout": "word_dropout",
    "conv_dropout": "channel_dropout",
    "out_dropout": "output_dropout",
    "epochs": "num_train_epochs",
    "batch_size": "per_device_train_batch_size",
    "learning_rate": "head_learning_rate",
    "bert_learning_rate": "learning_rate",
    "weight_decay": "weight_decay",
    "clip_grad_norm": "max_grad_norm",
    "warm_factor": "warmup_steps",
    "seed": "seed",
}
UNUSED = ("dataset", "save_path", "predict_path", "bert_hid_size")

NO_DEPARTURES = {
    "none_bias": 0.0,
    "loss_normalization": "cells",
    "use_band": False,
    "fold_unknown_words": False,
    "as_tokenized": True,
    "tune_decoding": False,
    "train_sampling_strategy": "random",
}


def read_settings(path: Path) -> dict[str, Any]:
    text = Source.from_path(path).text
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: invalid JSON ({error}). The settings are one JSON object.") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold one JSON object, with the settings' names as keys.")
    return settings


def is_authors_config(settings: dict[str, Any]) -> bool:
    return "bert_name" in settings


def translate_config(settings: dict[str, Any], path: Path) -> dict[str, Any]:
    if not isinstance(settings.get("bert_name"), str):
        raise InputError(f'{path} is not a config of the W2NER authors\' code: it has no "bert_name".')
    if unknown := sorted(settings.keys() - {*NAMES, *UNUSED}):
        raise InputError(f"{path} has {', '.join(unknown)}, which the W2NER authors' configs do not. Remove it.")
    if unused := [name for name in UNUSED if name in settings]:
        logger.info(
            "%s: %s are not used. The flags name the files, and the encoder sets its own width.",
            path,
            ", ".join(unused),
        )
    translated = {NAMES[name]: value for name, value in settings.items() if name in NAMES}
    if (beside := path.parent / settings["bert_name"]).is_dir():
        translated["model_name_or_path"] = str(beside)
    return NO_DEPARTURES | translated


def tokenized_settings(corpus: Iterable[Document]) -> dict[str, Any]:
    """The word rule that comes closest to a corpus's own tokens, and a window that holds its longest text."""
    rows = [(document.text, list(document.words or ())) for document in corpus]
    chinese = choose_word_rule(text for text, _ in rows) == "characters"
    rules = ["characters", "mixed", "spaces"] if chinese else ["spaces", "characters"]
    misses = {rule: sum(split_words(text, rule) != words for text, words in rows if words) for rule in rules}
    rule = min(rules, key=misses.__getitem__)
    if misses[rule]:
        logger.warning("word_rule=%s splits %d texts differently from the corpus.", rule, misses[rule])
    longest = max(2, *(len(split_words(text, rule)) for text, _ in rows))
    fixes = ["invisible_characters", "hyphens", "line_breaks"]  # the others would change how the corpus is read
    return {"word_rule": rule, "window_size": longest, "layout_fixes": fixes}
