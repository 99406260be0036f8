"""W2NER's settings."""

from collections.abc import Iterable
from typing import Any

from .configuration_w2fgn import W2FGNConfig
from .entities import WordEntity
from .errors import InputError, check_choice, check_count
from .scheme_band import Band, learn_band


class W2NERConfig(W2FGNConfig):
    """The sizes default to the paper's for Resume. The dropout rates and the last five fields depart from it.

    The paper's form is `word_dropout=0.5, channel_dropout=0.5, output_dropout=0.33, none_bias=0.0,
    loss_normalization="cells", use_band=False`. With it, a few hundred sentences teach far less.
    """

    model_type = "w2ner"
    model_name = "W2NER"
    label_scheme = "grid"

    use_last_four_layers: bool = True
    lstm_hidden_size: int = 512  # H, both directions together
    distance_embedding_size: int = 20
    region_embedding_size: int = 20
    conv_hidden_size: int = 96  # C
    dilations: list[int] | tuple[int, ...] = (1, 2, 3)
    biaffine_size: int = 512
    grid_mlp_size: int = 288
    channel_dropout: float = 0.2
    output_dropout: float = 0.2
    none_bias: float = 5.0  # added to the initial output bias of NONE, the class of nearly every cell
    loss_normalization: str = "words"  # the summed loss is divided by the number of "words" or of "cells"
    use_band: bool = True  # compute only the cells of entities within the next two limits
    max_entity_length: int | None = None  # in words, gaps included. Training raises both to fit its data
    max_entity_gap: int | None = None

    @property
    def band(self) -> Band:
        return Band.of(self.max_entity_length, self.max_entity_gap) if self.use_band else Band()

    def make_room_for(self, entities: Iterable[WordEntity]) -> None:
        if self.use_band:
            length, gap = learn_band(entities)
            self.max_entity_length = max(length, self.max_entity_length or 0)
            self.max_entity_gap = max(gap, self.max_entity_gap or 0)

    def __post_init__(self, **kwargs: Any) -> None:
        self.dilations = list(self.dilations)
        super().__post_init__(**kwargs)

    def validate_settings(self) -> None:
        super().validate_settings()
        if self.lstm_hidden_size % 2:
            raise InputError(
                f"lstm_hidden_size is shared by two directions, so it must be even, not {self.lstm_hidden_size}."
            )
        check_count("The number of dilations", len(self.dilations))
        self.dilations = [check_count("Each of dilations", dilation) for dilation in self.dilations]
        for name, least in (("max_entity_length", 1), ("max_entity_gap", 0)):
            if getattr(self, name) is not None:
                setattr(self, name, check_count(name, getattr(self, name), minimum=least))
        check_choice("loss_normalization", self.loss_normalization, ("words", "cells"))
