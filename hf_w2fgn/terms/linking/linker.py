"""Giving each entity the code of the term that it names."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from numbers import Real

from ...core.documents import Document
from ...core.entities import Entity, Key
from ...core.errors import InputError
from ...core.text_layout import clean_text
from ...core.text_streams import read_ahead
from ..folding import spellings
from ..reading import TermList
from .abbreviations import find_abbreviations, in_force, spell_out
from .catalogue import Catalogue, Mention
from .choosing import Chooser
from .lookup import Link
from .tally import Tally
from .tuning import choose_threshold

logger = logging.getLogger(__name__)

THRESHOLD = 0.5
BATCH_CHARACTERS = 200_000
BATCH_MENTIONS = 256

_CODE_FIELDS = ("code", "code_name", "code_score")


class Linker:
    def __init__(
        self,
        terms: TermList,
        *,
        examples: Iterable[Document] | None = None,
        validation: Iterable[Document] | None = None,
        encoder: str | os.PathLike[str] | None = None,
        threshold: float | None = None,
        replace_codes: bool = False,
    ) -> None:
        """An entity that has a code keeps it, unless `replace_codes`.

        `validation` sets the threshold. People have coded it, and an entity with no code there should get none.
        """
        if validation is not None and threshold is not None:
            raise InputError("Give validation or threshold, not both.")
        self.threshold, self.replace_codes = check_threshold(threshold), replace_codes
        self.types = sorted({label for label in terms.types if label})
        self.catalogue = Catalogue(terms, _coded_mentions(examples or ()))
        if examples is not None and not self.catalogue.uses:
            raise InputError('No entity of the examples has a code. Give each a "code", as a string.')
        if unlisted := [code for code in self.catalogue.uses if not self.catalogue.name_of(code)]:
            logger.warning(
                "%d codes of the examples, such as %r, are not in %s. They are given too, with no name.",
                *(len(unlisted), unlisted[0], terms.source),
            )
        self._chooser = Chooser(self.catalogue, encoder)
        if validation is not None:
            self.threshold = choose_threshold(self.attempts(validation), self.threshold)

    def link(self, documents: Iterable[Document], tally: Tally | None = None) -> Iterator[Document]:
        """Every document, in order. It reads a bounded stretch ahead, and keeps nothing of it afterwards."""
        for document, links in self._best_links(documents, self._is_open):
            entities = [self._coded(entity, links) for entity in document.entities]
            if tally is not None:
                tally.add(entities, links, self.catalogue)
            yield replace(document, entities=entities) if entities else document

    def attempts(self, documents: Iterable[Document]) -> list[tuple[list[Link], str | None]]:
        """For each entity of the list's types: its best links, however unlikely, and the code that it has."""
        found = self._best_links(documents, lambda _: True)
        return [
            (links[entity.key], entity.code)
            for document, links in found
            for entity in document.entities
            if entity.key in links
        ]

    def _is_open(self, entity: Entity) -> bool:
        """A code that is no string lies among the user's own fields."""
        return self.replace_codes or not (entity.code or "code" in entity.fields)

    def _coded(self, entity: Entity, links: dict[Key, list[Link]]) -> Entity:
        if entity.key not in links:
            if entity.code and not entity.code_name and self.catalogue.covers(entity.label):
                return replace(entity, code_name=self.catalogue.name_of(entity.code))
            return entity
        fields = {name: value for name, value in entity.fields.items() if name not in _CODE_FIELDS}
        if not (given := [link for link in links[entity.key] if link.probability >= self.threshold]):
            return replace(entity, code=None, code_name=None, code_score=None, fields=fields)
        code, score = "|".join(link.code for link in given), round(math.prod(link.probability for link in given), 4)
        return replace(entity, code=code, code_name=self.catalogue.name_of(code), code_score=score, fields=fields)

    def _best_links(
        self, documents: Iterable[Document], is_wanted: Callable[[Entity], bool]
    ) -> Iterator[tuple[Document, dict[Key, list[Link]]]]:
        for batch in read_ahead(documents, BATCH_CHARACTERS, lambda document: len(document.text)):
            mentions = [self._mentions(document, is_wanted) for document in batch]
            distinct = list(dict.fromkeys(mention for by_key in mentions for mention in by_key.values()))
            links: dict[Mention, list[Link]] = {}
            for start in range(0, len(distinct), BATCH_MENTIONS):
                links |= self._chooser.choose(distinct[start : start + BATCH_MENTIONS])
            for document, by_key in zip(batch, mentions, strict=True):
                yield document, {key: links[mention] for key, mention in by_key.items()}

    def _mentions(self, document: Document, is_wanted: Callable[[Entity], bool]) -> dict[Key, Mention]:
        entities = [entity for entity in document.entities if is_wanted(entity) and self.catalogue.covers(entity.label)]
        definitions, found = find_abbreviations(document) if entities else [], {}
        for entity, abbreviations in in_force(definitions, entities):
            mention = self.catalogue.read(entity.label, entity.word)
            long = spell_out(mention.text, abbreviations)
            # "G6PD deficiency" may be a term as it stands.
            if long != mention.text and (mention.text in abbreviations or not self.catalogue.same_words(mention)):
                mention = self.catalogue.read(entity.label, long)
            found[entity.key] = mention
        return found


def check_threshold(threshold: object) -> float:
    if threshold is None:
        return THRESHOLD
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise InputError(f"The threshold for codes must be a number from 0 to 1, not {threshold!r:.80}.")
    return float(threshold)


def _coded_mentions(documents: Iterable[Document]) -> Iterator[tuple[int, str, str, str]]:
    for number, document in enumerate(documents):
        for entity, abbreviations in in_force(find_abbreviations(document), document.entities):
            if entity.code:
                texts = (clean_text(text).text for text in (entity.word, spell_out(entity.word, abbreviations)))
                for spelling in dict.fromkeys(chain.from_iterable(map(spellings, texts))):
                    yield number, entity.label, spelling, entity.code
