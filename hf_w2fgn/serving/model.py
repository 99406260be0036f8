"""A loaded model with its default options, and a version that follows them and its files."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

from ..core.documents import Document
from ..core.entities import Entity
from ..core.errors import InputError
from ..core.tagger import SELECTING, Call, Tagger, known_options
from ..runtime.loading import load_pipeline
from ..runtime.model_files import model_digest, unchanged
from ..runtime.term_lists import LIST_OPTIONS, TermLists
from ..terms.adding import WithTerms

LOADING = ("device", "dtype", "batch_size", "quantize")


class Model:
    """`defaults` are options of a call. `source` is the folder or the Hub id that the tagger was loaded from."""

    def __init__(
        self, tagger: Tagger, source: str | os.PathLike[str], lists: TermLists | None = None, **defaults: Any
    ) -> None:
        self.tagger, self.source, self.defaults = tagger, os.fspath(source), known_options(defaults)
        lists = lists or TermLists()
        self._with_terms, self._linker, self._linking = WithTerms(tagger, lists.matcher), lists.linker, Lock()
        self.types = self._with_terms.types
        self.lists = [f"{flag} {digest}" for flag, digest in lists.digests.items() if digest]
        self.loading: dict[str, Any] = {}
        self.digest = model_digest(self.source)  # now, since the files may be replaced later
        self.read_options({})

    @classmethod
    def load(cls, source: str | os.PathLike[str], **options: Any) -> "Model":
        """The options are those of `load_pipeline`, of the term lists and of a call."""
        loading = {name: options.pop(name, None) for name in LOADING}
        lists = TermLists(**{name: options.pop(name, None) for name in LIST_OPTIONS})
        with unchanged(source):
            model = cls(load_pipeline(source, **loading), source, lists, **options)
        model.loading = loading
        return model

    def read_options(self, given: Mapping[str, Any]) -> Call:
        """The tagger would only warn of an unknown type to ignore, and a client cannot see that."""
        if (ignored := given.get("ignore_labels")) is None:
            ignored = self.defaults.get("ignore_labels", [])
        for name in (ignored := ignored if isinstance(ignored, list | tuple) else [ignored]):
            if name not in [*self.types, "O"]:
                raise InputError(f"ignore_labels names {name!r:.80}, but the model's types are {self.types}.")
        return self._with_terms.read_options(self.defaults, given, ignored=ignored)

    def add_lists(self, items: Sequence[Any], found: Sequence[Sequence[Entity]], call: Call) -> list[list[Entity]]:
        """The model's entities in texts or lists of words, with the term lists' matches and codes."""
        texts = (text if isinstance(text, str) else call.splitting.get("delimiter", " ").join(text) for text in items)
        pairs = zip(texts, found, strict=True)
        documents = [Document(text, self._with_terms.add_matches(text, entities, call)) for text, entities in pairs]
        if self._linker is not None:
            with self._linking:  # one at a time, which bounds the memory
                documents = list(self._linker.link(documents))
        return [list(document.entities) for document in documents]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What a call with no options uses."""
        (splitting, decoding), processor = self.read_options({}), self.tagger.processor
        windows = {"window_size": processor.window_size, "stride": processor.window_overlap} | splitting
        chosen = {name: getattr(decoding, name) for name in SELECTING}
        chosen["allow_gaps"] = decoding.allow_gaps and not decoding.drop_gaps
        if decoding.nested_types is not None:
            chosen["nested_types"] = decoding.nested_types
        return windows | chosen | {"ignore_labels": sorted(decoding.ignore_labels)}

    @cached_property
    def version(self) -> str:
        """It changes with the files and the term lists, and with any setting that changes the entities."""
        settings = self.settings | {name: str(self.loading.get(name)) for name in ("dtype", "quantize")}
        digest = hashlib.sha256(json.dumps([settings, self.digest, *self.lists], sort_keys=True).encode())
        return f"{Path(self.source).resolve().name}-{digest.hexdigest()[:10]}"
