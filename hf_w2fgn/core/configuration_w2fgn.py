"""What every model's config holds: the encoder, the format version and the entry points of its code."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig

from .errors import FORMAT_VERSION, check_format_version


class W2FGNConfig(PreTrainedConfig):
    """`encoder_config` is the encoder's own config. `entity_types` gives `id2label` and `label2id`."""

    sub_configs = {"encoder_config": AutoConfig}
    _auto_class = "AutoConfig"

    encoder_config: Any = None
    entity_types: list[str] | None = None
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        check_format_version(self.format_version)
        if isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        if self.entity_types is not None:
            self.entity_types = list(self.entity_types)
            self.id2label = dict(enumerate(self.label_names(self.entity_types)))
            self.label2id = {label: index for index, label in self.id2label.items()}
        super().__post_init__(**kwargs)

    def label_names(self, entity_types: list[str]) -> list[str]:
        """The names along the last axis of the logits."""
        raise NotImplementedError

    def get_text_config(self, *args: Any, **kwargs: Any) -> PreTrainedConfig:
        return self.encoder_config or self

    def to_dict(self) -> dict[str, Any]:
        output = super().to_dict()
        if output["encoder_config"]:
            output["encoder_config"].pop("_name_or_path", None)  # it may be a private path
        # Saving a model records one Auto class, and `pipeline()` turns the names under "pt" into classes in place.
        if model := output.get("auto_map", {}).get("AutoModel"):
            output["auto_map"]["AutoModelForTokenClassification"] = model
            output["custom_pipelines"] = {
                task: {"impl": "pipeline_w2fgn.W2FGNPipeline", "pt": ["AutoModelForTokenClassification"]}
                for task in ("token-classification", "ner")
            }
        return output
