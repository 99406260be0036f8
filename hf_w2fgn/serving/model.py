"""A chain as the server and the spaCy component hold it, with a version that follows its files and settings."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

from ..core.entities import Entity
from ..core.errors import InputError
from ..core.processing_call import SELECTING, Call
from ..runtime.chain import Chain, Results
from ..runtime.loading import load_chain
from ..runtime.model_files import model_digest, unchanged


class Model:
    """`source` is the folder or the Hub id that the chain was loaded from, and `precision` its dtype and quantize."""

    def __init__(self, chain: Chain, source: str | os.PathLike[str], precision: Sequence[Any] = (None, None)) -> None:
        self.chain, self.source, self._precision, self._finishing = chain, os.fspath(source), precision, Lock()
        self.tagger, self.types = chain.tagger, chain.types
        self.lists = [f"{flag} {digest}" for flag, digest in chain.steps.digests.items() if digest]
        self.digest = model_digest(self.source)  # now, since the files may be replaced later
        self._check_ignored(chain.defaults)

    @classmethod
    def load(cls, source: str | os.PathLike[str], **options: Any) -> "Model":
        with unchanged(source):
            return cls(load_chain(source, **options), source, [options.get(name) for name in ("dtype", "quantize")])

    def read_options(self, given: Mapping[str, Any]) -> Call:
        self._check_ignored(given)
        return self.chain.read_options(given)

    def _check_ignored(self, options: Mapping[str, Any]) -> None:
        """The chain would only warn of an unknown type to ignore, and a client cannot see that."""
        ignored = options.get("ignore_labels") or []
        for name in ignored if isinstance(ignored, list | tuple) else [ignored]:
            if name not in [*self.types, "O"]:
                raise InputError(f"ignore_labels names {name!r:.80}, but the model's types are {self.types}.")

    def finish(self, inputs: Sequence[Any], call: Call, found: Results) -> list[Sequence[Entity]]:
        """The rest of the chain, after the model."""
        with self._finishing:  # one at a time, which bounds the memory
            return list(self.chain.tag(inputs, call, found=found))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What a call with no options uses."""
        windowing, decoding, ignored = self.chain.call
        chosen = {"window_size": windowing.size, "stride": windowing.overlap} | self.chain.defaults
        chosen |= {name: getattr(decoding, name) for name in SELECTING if name != "ignore_labels"}
        chosen["allow_gaps"] = decoding.allow_gaps and not decoding.drop_gaps
        if decoding.nested_types is not None:
            chosen["nested_types"] = decoding.nested_types
        return chosen | {"ignore_labels": sorted(ignored)}

    @cached_property
    def version(self) -> str:
        """It changes with the files and the term lists, and with any setting that changes the entities."""
        settings = self.settings | dict(zip(("dtype", "quantize"), map(str, self._precision), strict=True))
        digest = hashlib.sha256(json.dumps([settings, self.digest, *self.lists], sort_keys=True).encode())
        return f"{Path(self.source).resolve().name}-{digest.hexdigest()[:10]}"
