"""The tiny student: a teacher's embeddings under a few convolutions, and the cheapest head that holds its entities."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...core.configuration_tiny import TinyEncoderConfig
from ...core.documents import Document
from ...core.entities import entity_kinds
from ...core.modeling_w2fgn import W2FGNModel
from ...core.processing_learning import RARE
from ...runtime.models import ARCHITECTURES
from ..run import check_model_settings

HEADS: dict[str, dict[str, Any]] = {
    "fgn": {"use_glyphs": False, "use_bilstm": False, "word_dropout": 0.1},
    "w2ner": {"use_last_four_layers": False, "word_dropout": 0.1, "channel_dropout": 0.0, "output_dropout": 0.0}
    | {"lstm_hidden_size": 96, "biaffine_size": 48, "conv_hidden_size": 16, "grid_mlp_size": 24, "dilations": [1]},
}


def main_directions(embeddings: Tensor) -> Tensor:
    """[V, E] -> [V, 128] by PCA, with a mean square of 1. Narrower ones keep their width."""
    centred = embeddings.detach().float().cpu()
    centred = centred - centred.mean(0)
    reduced = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -TinyEncoderConfig.hidden_size :]
    return reduced / reduced.square().mean().sqrt()


def tiny_model(teacher: Any, encoder: str | None, train: Sequence[Document], settings: dict[str, Any]) -> W2FGNModel:
    """Its embeddings are the teacher's, or those of another `encoder`. `settings` override those of its head."""
    architecture = "fgn" if teacher.config.model_type == "fgn" or _is_flat(train) else "w2ner"
    check_model_settings(architecture, settings)
    model_class, types = ARCHITECTURES[architecture], teacher.config.entity_types
    source = teacher if encoder is None else type(teacher).from_encoder_pretrained(encoder, types)
    embeddings = main_directions(source.get_input_embeddings().weight)
    config = model_class.config_class(
        encoder_config=TinyEncoderConfig(vocab_size=len(embeddings), hidden_size=embeddings.shape[1]),
        encoder_name=source.config.encoder_name,
        **{name: getattr(teacher.config, name) for name in ("entity_types", "attributes", "relations")},
        **HEADS[architecture] | settings,
    )
    model = model_class(config)
    model.get_input_embeddings().load_state_dict({"weight": embeddings})
    return model.train()


def _is_flat(documents: Sequence[Document]) -> bool:
    """Whether tags hold nearly all of the entities. Of two that overlap, they hold one."""
    kinds = Counter(kind for document in documents for kind in entity_kinds(document.entities))
    return kinds["discontinuous"] + kinds["nested"] / 2 <= RARE * kinds.total()
