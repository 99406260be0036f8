"""The student: the first layers of the teacher's encoder, or another encoder, under a narrow head."""

import copy
from typing import Any

from ...core.decoding_options import Decoding
from ...core.errors import InputError
from ...core.modeling_encoders import is_tiny
from ...core.modeling_w2fgn import W2FGNModel
from ...core.processing_w2fgn import W2FGNProcessor
from ...core.scheme_band import Band
from ..corpora.loading import Corpus
from ..flags import PROCESSOR_SETTINGS
from ..run import check_model_settings

LAYERS = 2
HEADS: dict[str, dict[str, Any]] = {
    "w2ner": {"lstm_hidden_size": 256, "conv_hidden_size": 24, "biaffine_size": 96, "grid_mlp_size": 48},
    "fgn": {"use_glyphs": False, "lstm_hidden_size": 128, "word_dropout": 0.2},
}
BAND_SETTINGS = ("max_entity_length", "max_entity_gap")


def student_model(teacher: W2FGNModel, encoder: str | None, layers: int | None, settings: dict[str, Any]) -> W2FGNModel:
    """A new head of the teacher's kind, for the teacher's types. `settings` override those of the narrow head."""
    config, model_class = teacher.config, type(teacher)
    if encoder is None and is_tiny(config.encoder_config):
        raise InputError("The teacher is a tiny student, with no layers to keep. Pass --tiny, or name a --student.")
    check_model_settings(config.model_type, settings)
    inherited = {name: getattr(config, name) for name in BAND_SETTINGS if name in config.settings()}
    if inherited and not settings.keys() & {*BAND_SETTINGS}:
        inherited["use_band"] = config.band != Band()
    settings = HEADS[config.model_type] | inherited | settings
    settings |= {"attributes": config.attributes, "relations": config.relations}
    if encoder is None:
        return _on_first_layers(teacher, layers or min(LAYERS, config.encoder_config.num_hidden_layers), settings)
    model = model_class.from_encoder_pretrained(encoder, config.entity_types, **settings)
    return model if layers is None else _on_first_layers(model, layers, settings)


def student_processor(
    teacher: str, theirs: W2FGNProcessor, encoder: str | None, train: Corpus, settings: dict[str, Any]
) -> W2FGNProcessor:
    """It has the teacher's words and types, and by default its windows. It is tuned anew, for the same aim."""
    if encoder is None:
        processor = W2FGNProcessor.from_pretrained(teacher, trust_remote_code=False, **settings)
    else:
        shared = {name: getattr(theirs, name) for name in PROCESSOR_SETTINGS}
        processor = W2FGNProcessor.from_encoder_pretrained(encoder, train, **shared | settings)
        processor.entity_types = list(theirs.entity_types)
    aimed = {name: getattr(theirs, name) for name in ("aim", "allow_overlaps", "nested_types") if theirs.aim}
    processor.store(Decoding(**aimed))
    return processor


def _on_first_layers(source: W2FGNModel, layers: int, settings: dict[str, Any]) -> W2FGNModel:
    encoder_config = copy.deepcopy(source.config.encoder_config)
    if layers > encoder_config.num_hidden_layers:
        raise InputError(f"The encoder has {encoder_config.num_hidden_layers} layers, so layers cannot be {layers}.")
    encoder_config.num_hidden_layers = layers
    if getattr(encoder_config, "layer_types", None):
        encoder_config.layer_types = encoder_config.layer_types[:layers]
    kept = {name: getattr(source.config, name) for name in ("encoder_name", "entity_types", "use_last_four_layers")}
    model = type(source)(source.config_class(encoder_config=encoder_config, **kept | settings))
    weights = source.encoder.state_dict()
    model.encoder.load_state_dict({name: weights[name] for name in model.encoder.state_dict()})
    return model.train()
