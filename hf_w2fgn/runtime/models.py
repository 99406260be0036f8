"""Checkpoints opened by the installed classes, with none of the checkpoint's own code."""

import os
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoProcessor, PreTrainedConfig
from transformers.utils import cached_file

from ..core.errors import InputError
from ..core.modeling_fgn import FGNModel
from ..core.modeling_w2fgn import W2FGNModel
from ..core.modeling_w2ner import W2NERModel
from ..core.processing_w2fgn import W2FGNProcessor
from ..core.saving import SAVING
from ..files import WRITTEN_NAME
from .model_files import writing_checkpoint

ARCHITECTURES: dict[str, type[W2FGNModel]] = {"w2ner": W2NERModel, "fgn": FGNModel}


def register() -> None:
    """Let the Auto classes load checkpoints with no remote code, and let pipelines save theirs whole."""
    SAVING[:] = [writing_checkpoint]
    for name, model_class in ARCHITECTURES.items():
        AutoConfig.register(name, model_class.config_class, exist_ok=True)
        AutoModel.register(model_class.config_class, model_class, exist_ok=True)
        AutoModelForTokenClassification.register(model_class.config_class, model_class, exist_ok=True)
        AutoProcessor.register(model_class.config_class, W2FGNProcessor, exist_ok=True)


def read_model_type(name_or_path: str | os.PathLike[str], **hub_arguments: Any) -> str:
    if (written := Path(name_or_path, WRITTEN_NAME)).is_dir() and not Path(name_or_path, "config.json").exists():
        raise InputError(
            f"{name_or_path} is half-saved: the rest of its files are still in {written}. If the command that saved "
            "it was killed, run it again, or copy those files over the others."
        )
    hint = "Give a model's folder or its Hub id."
    try:
        config, _ = PreTrainedConfig.get_config_dict(name_or_path, **hub_arguments)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load {name_or_path}. {hint} ({str(error).splitlines()[0]})") from error
    if "model_type" not in config:
        raise InputError(f"{name_or_path} holds no model: it has no config.json with a model_type. {hint}")
    return config["model_type"]


def find_card(name_or_path: str | os.PathLike[str], **hub_arguments: Any) -> str | None:
    return cached_file(name_or_path, "README.md", _raise_exceptions_for_missing_entries=False, **hub_arguments)


def load_model(name_or_path: str | os.PathLike[str], dtype: Any = "auto", **hub_arguments: Any) -> W2FGNModel:
    """Load a trained model, and refuse one whose weights do not all match."""
    register()
    model_type = read_model_type(name_or_path, **hub_arguments)
    if model_type not in ARCHITECTURES:
        raise InputError(
            f"{name_or_path} is a {model_type} model, not one of {', '.join(ARCHITECTURES)}. "
            "To train one on an encoder, run `w2fgn train`."
        )
    try:
        loaded: Any = ARCHITECTURES[model_type].from_pretrained(
            name_or_path, dtype=dtype, output_loading_info=True, ignore_mismatched_sizes=True, **hub_arguments
        )
    except (SafetensorError, OSError) as error:
        raise InputError(
            f"The weights of {name_or_path} are missing or damaged ({error}). Copy or download them again."
        ) from error
    model, report = loaded
    if (model.config.architectures or [type(model).__name__]) != [type(model).__name__]:
        raise InputError(
            f"{name_or_path} was saved by the class {model.config.architectures[0]}. Load it with that class's "
            "from_pretrained, and give it to W2FGNPipeline."
        )
    for kind in ("missing", "unexpected", "mismatched"):
        if keys := sorted(report[f"{kind}_keys"]):
            raise InputError(
                f"The weights of {name_or_path} do not fit its config.json: {len(keys)} are {kind}, such as {keys[0]}."
            )
    return model
