"""Giving documents the attributes that cues decide, where no model or person has."""

import hashlib
import logging
import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ..core.documents import CUED, JUDGED, Document, map_documents
from ..core.entities import Entity
from ..core.errors import InputError
from ..core.text_layout import MAYBE_HYPHEN, Draft, clean_text
from ..core.text_line_breaks import has_break
from ..core.text_words import Span
from .finding import Finder
from .scopes import Mention, Scopes
from .table import FAMILY, HYPOTHETICAL, NEGATED, OURS, UNCERTAIN, read_cues

logger = logging.getLogger(__name__)

ATTRIBUTE_OF: dict[str, tuple[str, bool | str]] = {name: (name, True) for name in (NEGATED, UNCERTAIN, FAMILY)}
ATTRIBUTE_OF[HYPOTHETICAL] = "time", HYPOTHETICAL


def apply_cues(documents: Any, cues: str | os.PathLike[str] | None = None) -> Any:
    """The same documents, whose entities get `negated`, `uncertain`, `family` and a hypothetical `time`.

    `cues` is a table of your own. One document gives one, an iterator a lazy iterator, and any other corpus a list.
    """
    return map_documents(Cues(cues).apply, documents)


def choose_cues(choice: Any, *, by_default: bool) -> "Cues | None":
    """From a user's `cues`: a table, True, False or None. Unless they are asked for, cues keep what cues decided."""
    if choice is False or (choice is None and not by_default):
        return None
    if not isinstance(choice, str | os.PathLike | bool | None):
        raise InputError(f"cues must be True, False or the path of a table, not {type(choice).__name__}.")
    return Cues(None if isinstance(choice, bool) else choice, keeps_earlier=choice is None)


class Cues:
    def __init__(self, path: str | os.PathLike[str] | None = None, *, keeps_earlier: bool = False) -> None:
        self._finder, self.digest = _ours() if path is None else _open(path)
        self._keeps_earlier = keeps_earlier

    def apply(self, documents: Iterable[Document]) -> Iterator[Document]:
        has_warned = False
        for document in documents:
            if not document.annotated or (document.cued_attributes and self._keeps_earlier):
                yield document
                continue
            document = document.without_cues()
            names = tuple(name for name in CUED if name not in document.judged_attributes)
            if given := {name for entity in document.entities for name in entity.attributes if name in names}:
                if not has_warned:
                    _warn_of_mixing(min(given), document)
                has_warned = True
            meanings = self._meanings(document) if names and document.entities else [()] * len(document.entities)
            entities = [
                _with_meanings(entity, found, names) if found or given else entity
                for entity, found in zip(document.entities, meanings, strict=True)
            ]
            yield replace(document, entities=entities, cued_attributes=names)

    def _meanings(self, document: Document) -> Sequence[Iterable[str]]:
        """Of each entity. One with gaps is governed as its last fragment is, so "abdomen is not tender" is a denial."""
        text, origins = draft = _clean(document.text)
        fragments = [span for entity in document.entities for span in entity.spans]
        if text is not document.text:
            fragments = [(bisect_left(origins, start), bisect_left(origins, end)) for start, end in fragments]
        mentions = [Mention(start, end, set()) for start, end in _merged(fragments)]
        Scopes(self._finder, text, _Unwrapped(document.text, draft), mentions).run()
        ends = [origins[mention.end - 1] + 1 for mention in mentions]
        return [mentions[min(bisect_left(ends, entity.end), len(ends) - 1)].meanings for entity in document.entities]


class _Unwrapped:
    """The offsets of a clean text before which a line break was taken out."""

    def __init__(self, text: str, draft: Draft) -> None:
        self._text, self._origins = text, draft.origins

    def __contains__(self, offset: Any) -> bool:
        origins = self._origins
        return offset < len(origins) and has_break(self._text[origins[offset - 1] : origins[offset]])


def _open(path: str | os.PathLike[str]) -> tuple[Finder, str]:
    table = read_cues(path)
    return Finder(table), hashlib.sha256(repr(table).encode()).hexdigest()


@cache
def _ours() -> tuple[Finder, str]:
    return _open(OURS)


def _clean(text: str) -> Draft:
    draft = clean_text(text)
    if MAYBE_HYPHEN not in draft.text:
        return draft
    return draft.edited((at, at + 1, "") for at, character in enumerate(draft.text) if character == MAYBE_HYPHEN)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _with_meanings(entity: Entity, meanings: Iterable[str], names: Sequence[str]) -> Entity:
    """A value that the entity has is someone's judgement. It stays, marked so that it is not taken for a cue's."""
    found: Mapping[str, Any] = {name: value for meaning, (name, value) in ATTRIBUTE_OF.items() if meaning in meanings}
    attributes = {name: value for name, value in found.items() if name in names} | dict(entity.attributes)
    judged = [name for name in names if name in entity.attributes]
    return replace(entity, attributes=attributes, fields={**entity.fields, JUDGED: judged} if judged else entity.fields)


def _warn_of_mixing(name: str, document: Document) -> None:
    logger.warning(
        "%s has entities with %r, which they keep, and cues decide it for the others. If those were judged too, list "
        'it in each document\'s "judged_attributes", or pass --no_cues.',
        *(document.place or "A document", name),
    )
