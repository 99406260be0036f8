"""Predicted entities against gold ones: which are right, and what kind of error each other one is."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any

from ..core.documents import Document, id_in, iter_records, plain, read_entities, stand_in_id
from ..core.entities import Entity, Key, offsets_in
from ..core.errors import InputError, are_strings
from .annotated import Types, check_scored, is_scored, scored_entities

CORRECT = "correct"
ERROR_KINDS = MISSED, SPURIOUS, WRONG_TYPE, WRONG_BOUNDARY, WRONG_GAP = (
    "missed",
    "spurious",
    "wrong type",
    "wrong boundary",
    "wrong gap",
)


@dataclass(frozen=True)
class Match:
    """A gold entity with the prediction that is paired with it, or either alone."""

    kind: str  # CORRECT, or a kind of error
    gold: Entity | None
    predicted: Entity | None

    @property
    def entities(self) -> list[Entity]:
        return [entity for entity in (self.gold, self.predicted) if entity is not None]


@dataclass(frozen=True)
class Judged:
    """One document's predicted and gold entities."""

    id: Any  # the reference's, if it has one
    number: int  # from 1
    text: str  # empty where both sides are bare lists of entities
    predicted: Sequence[Entity]
    gold: Sequence[Entity]
    annotated_types: Types = None  # the gold's; both sides have only entities of these

    @cached_property
    def keys(self) -> dict[str, Set[Key]]:
        """Those of the `correct`, the `predicted` and the `gold` entities."""
        return counted({entity.key for entity in self.predicted}, {entity.key for entity in self.gold})

    @cached_property
    def matches(self) -> list[Match]:
        """Each entity is in exactly one."""
        return match_entities(self.predicted, self.gold)

    @property
    def errors(self) -> list[Match]:
        return [match for match in self.matches if match.kind != CORRECT]

    @property
    def exact_pairs(self) -> list[list[Entity]]:
        """Each gold entity that was found, with its prediction."""
        return [match.entities for match in self.matches if match.kind == CORRECT]


def counted(predicted: Set[Any], gold: Set[Any]) -> dict[str, Set[Any]]:
    """What each of the three counts of a score counts."""
    return {"correct": predicted & gold, "predicted": predicted, "gold": gold}


def judge_documents(predictions: Iterable[Any], references: Iterable[Any], *, need_texts: bool = False) -> list[Judged]:
    """Check both sides. An item is a list of entities, or a record with `text` and `entities`.

    Only what the references' `annotated_types` can judge is kept, and it is an error if that is no document.
    """
    documents = list(pair_documents(predictions, references, need_texts=need_texts))
    check_scored([document.annotated_types for document in documents])
    if any(document.id is not None for document in documents):
        documents = [replace(doc, id=stand_in_id(doc.number, True)) if doc.id is None else doc for doc in documents]
    return [document for document in documents if is_scored(document.annotated_types)]


def pair_documents(
    predictions: Iterable[Any], references: Iterable[Any], *, need_texts: bool = False
) -> Iterator[Judged]:
    """One for each reference, even where it is annotated for no type."""
    predictions, references = list(iter_records(predictions)), list(iter_records(references))
    if len(predictions) != len(references):
        raise InputError(f"There are predictions for {len(predictions)} documents but {len(references)} references.")
    for number, pair in enumerate(zip(predictions, references, strict=True), 1):
        (_, predicted_text, predicted, _), (name, text, gold, types) = map(_parts, pair)
        if (text := predicted_text if text is None else text) is None and need_texts:
            raise InputError('This needs the texts. Give one side as records with "text" and "entities".')
        if predicted_text not in (None, text):
            raise InputError(f"Document {number} has one text in the predictions and another in the references.")
        if types is not None and not are_strings(types):
            raise InputError(f'Document {number}: "annotated_types" must be a list of types, not {types!r:.80}.')
        predicted, gold = (scored_entities(read_entities(side, text), types) for side in (predicted, gold))
        yield Judged(name, number, text or "", predicted, gold, types)


def _parts(side: Any) -> tuple[Any, str | None, Any, Any]:
    """The id, the text, the entities and the annotated types. A document keeps malformed types among its fields."""
    if isinstance(side, Document):
        return side.id, side.text, side.entities, side.fields.get("annotated_types") or side.annotated_types
    record = side if isinstance(side, Mapping) else {"entities": side}
    if isinstance(entities := record.get("entities"), str) or not isinstance(entities, Iterable):
        raise InputError('Give one list of entities for each document, or one record with "entities".')
    return plain(id_in(record)), record.get("text"), entities, plain(record.get("annotated_types"))


def match_entities(predicted: Iterable[Entity], gold: Iterable[Entity], *, across_types: bool = True) -> list[Match]:
    """Pair entities one to one, and return the matches in the order of the text.

    Equal entities pair first. With `across_types`, those that differ only in type come next. Last come those of one
    type that overlap, the largest overlap first.
    """
    found = {entity.key: entity for entity in sorted(predicted, key=attrgetter("key"))}
    wanted = {entity.key: entity for entity in sorted(gold, key=attrgetter("key"))}
    matches: dict[Key, Match] = {}

    def pair(candidates: Iterable[tuple[Key, Key]]) -> None:
        for key, other in candidates:
            if key in found and other in wanted:
                matches[other] = Match(_kind(key, other), wanted.pop(other), found.pop(key))

    pair([(key, key) for key in found])
    at_offset: dict[int, list[Key]] = {}
    for key in wanted:
        for offset in offsets_in(key[0]):
            at_offset.setdefault(offset, []).append(key)
    overlaps = Counter((key, other) for key in found for at in offsets_in(key[0]) for other in at_offset.get(at, ()))
    ranked = [keys for keys, _ in overlaps.most_common()]
    if across_types:
        pair((key, other) for key, other in ranked if key[0] == other[0])
    pair((key, other) for key, other in ranked if key[1] == other[1])
    matches |= {key: Match(MISSED, entity, None) for key, entity in wanted.items()}
    matches |= {key: Match(SPURIOUS, None, entity) for key, entity in found.items()}
    return [matches[key] for key in sorted(matches)]


def _kind(key: Key, other: Key) -> str:
    if key[0] == other[0]:
        return CORRECT if key == other else WRONG_TYPE
    same_ends = (key[0][0][0], key[0][-1][1]) == (other[0][0][0], other[0][-1][1])
    return WRONG_GAP if same_ends else WRONG_BOUNDARY
