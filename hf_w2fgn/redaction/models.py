"""A model as a source of identifiers: one of ours, or any token classifier of transformers."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import regex

from ..core.decoding_options import read_share, threshold_of
from ..core.errors import InputError
from ..core.tagger import Tagger
from ..core.text_line_breaks import BREAK
from ..core.text_words import INVISIBLE
from ..runtime.chain import Chain
from ..runtime.exported import find_export
from ..runtime.loading import load_pipeline
from .identifiers import Identifier

THRESHOLD = 0.05  # a name that stays costs more than a word that goes

_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}{INVISIBLE}]--[\p{{Line_Break=ID}}\p{{Line_Break=SA}}\p{{Hangul}}]\uff10-\uff19]"
_JOINT = rf"(?<=\p{{L}})(?:[-‐\xad][ \t]*[{BREAK}]{{1,2}}[ \t]*|[-‐]|['’](?!s\b))(?=\p{{L}})"
_WORD = regex.compile(rf"(?V1){_LETTER}++(?:(?:{_JOINT}){_LETTER}++)*+")


class Finder(Protocol):
    kinds: list[str]

    def find(self, texts: Sequence[str]) -> Iterable[list[Identifier]]: ...


def open_model(model: Any, threshold: float | None, **loading: Any) -> Finder:
    """`model` is a folder, a Hub id, or a pipeline of ours or of transformers."""
    least = THRESHOLD if threshold is None else read_share(threshold, "threshold")
    if isinstance(model, str | os.PathLike) and _is_ours(model):
        model = load_pipeline(model, **loading)
    if isinstance(model, Tagger | Chain):
        return OurModel(model if isinstance(model, Chain) else Chain(model), threshold)
    from .classifier import Classifier

    if isinstance(model, str | os.PathLike):
        return Classifier.load(model, least, **loading)
    if getattr(model, "tokenizer", None) is None:
        raise InputError(f"model must be a folder, a Hub id or a pipeline, not {type(model).__name__}.")
    return Classifier(model.model, model.tokenizer, least)


def _is_ours(name: str | os.PathLike[str]) -> bool:
    if find_export(name) is not None:
        return True
    from ..runtime.models import ARCHITECTURES, read_model_type

    return read_model_type(name) in ARCHITECTURES


class OurModel:
    def __init__(self, chain: Chain, threshold: float | None) -> None:
        """By default, a type's threshold is THRESHOLD, unless the model is tuned to a lower one."""
        stored, types = chain.call.decoding.threshold, chain.processor.entity_types
        lowered = {kind: min(THRESHOLD, threshold_of(stored, kind) if stored is not None else 1) for kind in types}
        self.kinds, self._chain = chain.types, chain
        self._call = chain.read_options(
            {"threshold": lowered if threshold is None else threshold, "allow_overlaps": True}
        )

    def find(self, texts: Sequence[str]) -> Iterator[list[Identifier]]:
        for entities in self._chain.find(texts, self._call):
            yield [Identifier(*span, entity.label) for entity in entities for span in entity.spans]


def whole_words(text: str, found: Sequence[Identifier]) -> list[Identifier]:
    """Widened, so that no word is half removed. "O'Neil" and "Smith-Jones" are one word each."""
    around: dict[int, tuple[int, int]] = {}
    edges = sorted({edge for start, end, _ in found for edge in (start, end)}, reverse=True)
    for word in _WORD.finditer(text) if found else ():
        while edges and edges[-1] < word.end():
            if (edge := edges.pop()) > word.start():
                around[edge] = word.span()
    return [
        Identifier(around.get(start, (start, 0))[0], around.get(end, (0, end))[1], kind) for start, end, kind in found
    ]
