"""A `model.pt` of the W2NER authors' code, as a checkpoint."""

import logging
import pickle
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..core.configuration_w2ner import W2NERConfig
from ..core.documents import Document
from ..core.errors import InputError, is_out_of_memory
from ..core.modeling_encoders import load_encoder_config
from ..core.modeling_w2ner import W2NERModel
from ..core.pipeline_w2fgn import W2FGNPipeline
from ..core.processing_w2fgn import W2FGNProcessor
from ..core.scheme_grid import FIRST_THW
from ..corpus.loading import read_corpus
from ..corpus.opening.json_records import json_records
from ..corpus.opening.source import Source
from ..corpus.reading import Reading
from ..files import check_output, writing
from ..runtime.models import read_model_type
from ..scoring.matching import judge_documents
from ..scoring.metrics import score_exact
from .authors_config import read_settings, tokenized_settings, translate_config
from .card import CARD_NAME, model_card

logger = logging.getLogger(__name__)

# Their prefixes and ours. The first that fits is taken.
WEIGHT_NAMES = {
    "bert.": "encoder.",
    "encoder.": "bilstm.lstm.",
    "cln.gamma_dense": "layer_norm.gain_projection",
    "cln.beta_dense": "layer_norm.bias_projection",
    "cln.gamma": "layer_norm.gain",
    "cln.beta": "layer_norm.bias",
    "dis_embs": "pairs.distance",
    "reg_embs": "pairs.region",
    "convLayer.base.1": "projection.linear",
    "convLayer.convs": "convolutions.layers",
    "predictor.mlp1": "predictor.row_mlp",
    "predictor.mlp2": "predictor.column_mlp",
    "predictor.mlp_rel": "predictor.cell_mlp",
    "predictor.linear": "predictor.classifier",
}
UNUSED_WEIGHTS = ("bert.pooler.", "bert.embeddings.position_ids")

TRAINING_TEXTS = 1000  # are scored where there is no other file
SWAP_DEVIATIONS = 3  # by so many standard deviations of a sign test, two types must fit better when swapped
FILES_FIX = (
    "Give exactly the train, dev and test files that it was trained with, since they fix the order of the types."
)


def import_w2ner(
    model_pt: Path, config_file: Path, data_files: Sequence[Path], output_dir: Path, encoder: str | None = None
) -> None:
    """`data_files` are the train, dev and test files, in that order. `encoder` replaces the config's `bert_name`."""
    check_output(output_dir, folder=True)
    settings = translate_config(read_settings(config_file), config_file)
    splits = [read_corpus(file, Reading("w2ner")) for file in data_files]
    corpus = [document for split in splits for document in split]
    types, weights = recover_types(data_files), read_weights(model_pt)
    if (count := len(weights["predictor.classifier.bias"]) - FIRST_THW) != len(types):
        raise InputError(
            f"{model_pt} has {count} entity types and the data has {len(types)}: {', '.join(types)}. {FILES_FIX}"
        )

    encoder = encoder or settings["model_name_or_path"]
    read_model_type(encoder)
    config = W2NERConfig(
        encoder_config=load_encoder_config(encoder),
        encoder_name=None if Path(encoder).exists() else encoder,
        entity_types=types,
        **{name: settings[name] for name in W2NERConfig.settings() if name in settings},
    )
    model = W2NERModel(config).float()
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        first = str(error).splitlines()[1].strip()
        raise InputError(f"{model_pt} does not fit {config_file} and the encoder {encoder}. {first:.300}") from error
    processor = W2FGNProcessor.from_encoder_pretrained(
        encoder, corpus, fold_unknown_words=False, **tokenized_settings(corpus)
    )
    processor.entity_types = types
    if processor.tokenizer.tokenize(" the") != processor.tokenizer.tokenize("the"):
        logger.warning(
            "This tokenizer reads the space before a word, which the authors' code drops. Scores will differ."
        )

    scored, gold = (data_files[1], splits[1]) if splits[1:] else (data_files[0], splits[0][:TRAINING_TEXTS])
    f1 = check_type_order(W2FGNPipeline(model, processor), gold, scored)
    logger.info("On %d texts of %s, its F1 is %.2f.", len(gold), scored, 100 * f1)

    with writing(output_dir, folder=True) as folder:
        model.save_pretrained(folder)
        processor.save_pretrained(folder)
        (folder / CARD_NAME).write_bytes(model_card(config).encode())
    logger.info("Wrote %s, with the entity types %s.", output_dir, ", ".join(types))


def check_type_order(ner: W2FGNPipeline, gold: Sequence[Document], file: Path) -> float:
    """Return the F1, and refuse a model whose types fit clearly better when swapped. A weak model's do not."""
    types, texts = ner.processor.entity_types, [document.text for document in gold]
    spellings = {name.lower(): name for name in types}
    gold = [
        document.with_entities(replace(entity, label=spellings[entity.label.lower()]) for entity in document.entities)
        for document in gold
    ]
    judged = judge_documents(ner(texts, progress=sys.stderr.isatty()), gold)
    pairs = Counter(
        (match.predicted.label, match.gold.label)
        for document in judged
        for match in document.matches
        if match.predicted and match.gold and match.predicted.spans == match.gold.spans
    )
    for one, other in combinations(types, 2):
        kept, swapped = pairs[one, one] + pairs[other, other], pairs[one, other] + pairs[other, one]
        if swapped - kept > SWAP_DEVIATIONS * (swapped + kept) ** 0.5:
            raise InputError(
                f"The types are in a wrong order: in {file}, the model mistakes {one} and {other} for each other "
                f"{swapped} times, and gets them right {kept} times. {FILES_FIX}"
            )
    return score_exact(judged)["f1"]


def recover_types(data_files: Sequence[Path]) -> list[str]:
    """Their code numbers the types as they first appear, whatever their case. Each keeps its first spelling."""
    types: dict[str, str] = {}
    spellings = dict.fromkeys(
        entity["type"]
        for file in data_files
        for _, record in json_records(Source.from_path(file)).objects()
        for entity in record["ner"]
    )
    for name in spellings:
        if (first := types.setdefault(name.lower(), name)) != name:
            logger.warning("The model takes %s and %s for one type, which is named %s.", first, name, first)
    return list(types.values())


def read_weights(path: Path) -> dict[str, Tensor]:
    """Read tensors and run no code, and give them our names and shapes."""
    fix = "Give the file that the authors' code wrote with torch.save(model.state_dict())."
    try:
        theirs: Any = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError) as error:
        if is_out_of_memory(error):
            raise
        raise InputError(f"{path} is damaged, or holds more than weights and is not safe to load. {fix}") from error
    if not isinstance(theirs, dict) or "predictor.linear.bias" not in theirs:
        raise InputError(f"{path} does not hold W2NER's weights. {fix}")
    weights = {}
    for name, value in theirs.items():
        if not name.startswith(UNUSED_WEIGHTS):
            prefix = next((prefix for prefix in WEIGHT_NAMES if name.startswith(prefix)), "")
            ours = WEIGHT_NAMES.get(prefix, "") + name.removeprefix(prefix)
            weights[ours] = value.flatten(1) if ours == "projection.linear.weight" else value  # a 1x1 convolution
    return weights
