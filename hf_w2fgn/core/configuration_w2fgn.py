"""What every model's config holds: the encoder, the word vectors' settings and the entry points of its code."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .configuration_slices import GLYPH_SLICE_SIZE, Slices, choose_slices
from .configuration_tiny import read_encoder_config
from .entities import WordEntity
from .errors import InputError, check_count
from .saving import PrivateByDefault
from .scheme_attributes import read_attributes
from .scheme_band import Band
from .scheme_choice import SCHEMES, read_types
from .scheme_relations import read_relations
from .versions import FORMAT_VERSION, upgrade_config


class W2FGNConfig(PrivateByDefault, PreTrainedConfig):
    """`encoder_config` is the encoder's own config. `entity_types` gives `id2label` and `label2id`."""

    sub_configs = {"encoder_config": AutoConfig}
    _auto_class = "AutoConfig"
    label_scheme: ClassVar[str]

    encoder_config: Any = None
    encoder_name: str | None = None  # its Hub id, for the model card; never a local path
    entity_types: list[str] | None = None
    attributes: dict[str, list[Any]] | None = None  # the values of each, and [True] for a flag
    relations: dict[str, list[list[str]]] | None = None  # the types of subject and object that each kind joins
    format_version: int = FORMAT_VERSION

    use_last_four_layers: bool = False
    use_glyphs: bool = False
    use_fusion: bool = True  # has no effect without glyphs
    glyph_dropout: float = 0.2
    character_slice_size: int | None = None  # the slice sizes that are None follow from the encoder's width
    character_slice_stride: int | None = None
    glyph_slice_size: int = GLYPH_SLICE_SIZE
    glyph_slice_stride: int | None = None
    word_dropout: float = 0.2
    relation_size: int = 128  # has no effect without relations

    def __post_init__(self, **kwargs: Any) -> None:
        upgrade_config(self)
        if __package__ == "hf_w2fgn.core" and kwargs.get("custom_pipelines") == _custom_pipelines():
            # `pipeline()` would give the installed model to a pipeline of another release. "--" ends a folder's name.
            kwargs["custom_pipelines"] = _custom_pipelines(f"{Path(__file__).parent}--")
        kwargs.pop("hidden_size", None)  # a plain encoder's config has one, and the model then says what is wrong
        if isinstance(self.encoder_config, dict):
            self.encoder_config = read_encoder_config(self.encoder_config)
        if self.entity_types is not None:
            self.set_entity_types(self.entity_types)
        super().__post_init__(**kwargs)
        self.validate_settings()

    def set_entity_types(self, entity_types: Sequence[str]) -> None:
        self.entity_types = read_types(entity_types)
        self.id2label = dict(enumerate(SCHEMES[self.label_scheme](self.entity_types).labels))
        self.label2id = {label: index for index, label in self.id2label.items()}

    @property
    def hidden_size(self) -> int:
        """The encoder's, which is the width of `inputs_embeds` and of the hidden states."""
        return self.encoder_config.hidden_size

    @property
    def band(self) -> Band:
        """The pairs of words that an entity may join."""
        return Band()

    def make_room_for(self, entities: Iterable[WordEntity]) -> None:
        """Raise any limit on an entity's size to hold these. The trainer calls it with those that it teaches."""

    @classmethod
    def settings(cls) -> dict[str, dataclasses.Field[Any]]:
        """The fields that a user chooses."""
        others = {field.name for field in dataclasses.fields(PreTrainedConfig)}
        others |= {"encoder_config", "encoder_name", "entity_types", "attributes", "relations", "format_version"}
        return {field.name: field for field in dataclasses.fields(cls) if field.name not in others}

    def validate_settings(self) -> None:
        self.attributes, self.relations = read_attributes(self.attributes), read_relations(self.relations)
        for name, field in self.settings().items():
            value = getattr(self, name)
            if name.endswith(("_size", "_stride")) and (value, field.default) != (None, None):
                setattr(self, name, check_count(name, value))
            elif name.endswith("_dropout") and not 0 <= value < 1:
                raise InputError(f"{name} must be at least 0 and less than 1, not {value!r}.")
        self.slices()

    def slices(self) -> Slices | None:
        """The sizes of the fusion's sliding window, or None where there is no fusion."""
        if not (self.use_glyphs and self.use_fusion and self.encoder_config):
            return None
        return choose_slices(self.hidden_size, *(getattr(self, name) for name in Slices._fields))

    def get_text_config(self, *args: Any, **kwargs: Any) -> PreTrainedConfig:
        return self.encoder_config or self

    def to_dict(self) -> dict[str, Any]:
        output = super().to_dict()
        if output["encoder_config"]:
            output["encoder_config"].pop("_name_or_path", None)  # it may be a private path
        # Saving a model records one Auto class, and `pipeline()` turns the names under "pt" into classes in place.
        if model := output.get("auto_map", {}).get("AutoModel"):
            output["auto_map"]["AutoModelForTokenClassification"] = model
            output["custom_pipelines"] = _custom_pipelines()
        return output


def _custom_pipelines(source: str = "") -> dict[str, Any]:
    return {
        task: {"impl": f"{source}pipeline_w2fgn.W2FGNPipeline", "pt": ["AutoModelForTokenClassification"]}
        for task in ("token-classification", "ner")
    }
