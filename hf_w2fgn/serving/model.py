"""A loaded model with its default options, and a version that follows them and its files."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ..core.entities import Entity
from ..core.errors import InputError
from ..core.tagger import SELECTING, Call, Tagger, known_options
from ..runtime.loading import load_pipeline
from ..runtime.model_files import model_digest, unchanged
from ..terms.adding import WithTerms
from ..terms.matching import Matcher, open_matcher

LOADING = ("device", "dtype", "batch_size", "quantize")
MATCHING = ("terms", "term_type", "term_encoding")


class Model:
    """`defaults` are options of a call. `source` is the folder or the Hub id that the tagger was loaded from."""

    def __init__(
        self, tagger: Tagger, source: str | os.PathLike[str], matcher: Matcher | None = None, **defaults: Any
    ) -> None:
        self.tagger, self.source, self.defaults = tagger, os.fspath(source), known_options(defaults)
        self._with_terms = WithTerms(tagger, matcher)
        self.types = self._with_terms.types
        self.lists = [matcher.terms.digest()] if matcher else []
        self.loading: dict[str, Any] = {}
        self.digest = model_digest(self.source)  # now, since the files may be replaced later
        self.read_options({})

    @classmethod
    def load(cls, source: str | os.PathLike[str], **options: Any) -> "Model":
        """The options are those of `load_pipeline`, of the term lists and of a call."""
        loading = {name: options.pop(name, None) for name in LOADING}
        matcher = open_matcher(*(options.pop(name, None) for name in MATCHING))
        with unchanged(source):
            model = cls(load_pipeline(source, **loading), source, matcher, **options)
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

    def add_lists(self, item: Any, found: Sequence[Entity], call: Call) -> Sequence[Entity]:
        """The model's entities in a text or a list of words, with what the term lists add."""
        text = item if isinstance(item, str) else call.splitting.get("delimiter", " ").join(item)
        return self._with_terms.add_matches(text, found, call)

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
