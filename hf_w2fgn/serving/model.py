"""A loaded model with its default options, the files that it came from, and a version that follows them."""

import hashlib
import json
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.tagger import Call, Tagger, known_options
from ..runtime.loading import load_pipeline

LOADING = ("device", "dtype", "batch_size", "quantize")


class Model:
    """`defaults` are options of a call. `source` is the folder or the Hub id that the tagger was loaded from."""

    def __init__(self, tagger: Tagger, source: str | os.PathLike[str], **defaults: Any) -> None:
        self.tagger, self.source, self.defaults = tagger, os.fspath(source), known_options(defaults)
        self.types = list(tagger.processor.entity_types)
        self.loading: dict[str, Any] = {}
        self.read_options({})

    @classmethod
    def load(cls, source: str | os.PathLike[str], **options: Any) -> "Model":
        """The options are those of `load_pipeline` and those of a call."""
        loading = {name: options.pop(name, None) for name in LOADING}
        model = cls(load_pipeline(source, **loading), source, **options)
        model.loading = loading
        return model

    def read_options(self, given: Mapping[str, Any]) -> Call:
        options = self.defaults | known_options(dict(given))
        if isinstance(given.get("threshold"), dict) and (usual := self.defaults.get("threshold")) is not None:
            usual = usual if isinstance(usual, dict) else dict.fromkeys(self.types, usual)
            options["threshold"] = usual | options["threshold"]
        ignored = options.get("ignore_labels", [])
        for name in ignored if isinstance(ignored, list | tuple) else [ignored]:
            if name not in [*self.types, "O"]:  # the tagger would only warn, and a client cannot see that
                raise InputError(f"ignore_labels names {name!r:.80}, but the model's types are {self.types}.")
        return self.tagger.read_options(**options)

    @property
    def settings(self) -> dict[str, Any]:
        """What a call with no options uses."""
        call, processor = self.read_options({}), self.tagger.processor
        windows = {"window_size": processor.window_size, "stride": processor.window_overlap} | call.splitting
        chosen = {"ignore_labels": sorted(call.selecting["ignore_labels"]), "max_entity_length": call.search.max_length}
        return windows | call.selecting | chosen

    @cached_property
    def folder(self) -> Path:
        if Path(self.source).is_dir():
            return Path(self.source).resolve()
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.source, "processor_config.json", local_files_only=True)).parent

    def files(self) -> list[Path]:
        """Relative to `folder`, and without what training leaves beside a model."""
        paths = (path.relative_to(self.folder) for path in self.folder.rglob("*") if path.is_file())
        skipped = (".", "__pycache__", "checkpoint-", "events.out.")
        return sorted(path for path in paths if not any(part.startswith(skipped) for part in path.parts))

    @cached_property
    def version(self) -> str:
        """It changes with the files, and with any setting that changes the entities."""
        settings = self.settings | {name: str(self.loading.get(name)) for name in ("dtype", "quantize")}
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
        for path in self.files():
            with (self.folder / path).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return f"{Path(self.source).resolve().name}-{digest.hexdigest()[:10]}"
