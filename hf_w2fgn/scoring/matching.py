"""Predicted entities against gold ones: which are right, and what kind of error each other one is."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..core.entities import Entity, Key, entity_key, iter_records, plain, read_entities
from ..core.errors import InputError

CORRECT = "correct"
ERROR_KINDS = MISSED, SPURIOUS, WRONG_TYPE, WRONG_BOUNDARY, WRONG_GAP = (
    "missed",
    "spurious",
    "wrong type",
    "wrong boundary",
    "wrong gap",
)


class Match(NamedTuple):
    """A gold entity with the prediction that is paired with it, or either alone."""

    kind: str  # CORRECT, or one of ERROR_KINDS
    gold: Entity | None
    predicted: Entity | None

    @property
    def entities(self) -> list[Entity]:
        return [entity for entity in (self.gold, self.predicted) if entity is not None]


class Judged(NamedTuple):
    """One document, with each of its entities in exactly one match."""

    id: Any  # the reference's, if it has one
    number: int  # from 1
    text: str
    matches: list[Match]

    @property
    def errors(self) -> list[Match]:
        return [match for match in self.matches if match.kind != CORRECT]


def pair_documents(
    predictions: Iterable[Any], references: Iterable[Any]
) -> list[tuple[str | None, list[Any], list[Any]]]:
    """Each document's text, if either side has it, with its predicted and its gold entities.

    An item is a list of entities, or a record with `text` and `entities`.
    """
    predictions, references = list(iter_records(predictions)), list(iter_records(references))
    if len(predictions) != len(references):
        raise InputError(f"There are predictions for {len(predictions)} documents but {len(references)} references.")
    documents = []
    for number, pair in enumerate(zip(predictions, references, strict=True), 1):
        texts = {item["text"] for item in pair if isinstance(item, Mapping) and "text" in item}
        if len(texts) > 1:
            raise InputError(f"Document {number} has one text in the predictions and another in the references.")
        text = next(iter(texts), None)
        documents.append((text, _entities(pair[0], text), _entities(pair[1], text)))
    return documents


def _entities(item: Any, text: str | None) -> list[Any]:
    entities = item.get("entities") if isinstance(item, Mapping) else item
    if isinstance(entities, str) or not isinstance(entities, Iterable):
        raise InputError('Give one list of entities for each document, or one record with "entities".')
    return list(entities) if text is None else read_entities(text, entities)


def judge_documents(predictions: Iterable[Any], references: Iterable[Any]) -> list[Judged]:
    """Match the entities of each document. One side must have the texts."""
    references, documents = list(iter_records(references)), []
    for number, (text, predicted, gold) in enumerate(pair_documents(predictions, references), 1):
        if text is None:
            raise InputError('This needs the texts. Give one side as records with "text" and "entities".')
        reference = references[number - 1]
        name = plain(reference.get("id")) if isinstance(reference, Mapping) else None
        documents.append(Judged(name, number, text, match_entities(predicted, gold)))
    return documents


def match_entities(predicted: Sequence[Any], gold: Sequence[Any], *, across_types: bool = True) -> list[Match]:
    """Pair entities one to one, and return the matches in the order of the text.

    Equal entities pair first. With `across_types`, those that differ only in type come next. Last come those of one
    type that overlap, the largest overlap first.
    """
    found = dict(sorted(((entity_key(entity), entity) for entity in predicted), key=lambda item: item[0]))
    wanted = dict(sorted(((entity_key(entity), entity) for entity in gold), key=lambda item: item[0]))
    matches: dict[Key, Match] = {}

    def pair(candidates: Iterable[tuple[Key, Key]]) -> None:
        for own, other in candidates:
            if own in found and other in wanted:
                matches[other] = Match(_kind(own, other), wanted.pop(other), found.pop(own))

    pair([(key, key) for key in found])
    at_offset: dict[int, list[Key]] = {}
    for key in wanted:
        for offset in _offsets(key):
            at_offset.setdefault(offset, []).append(key)
    overlaps = Counter((own, other) for own in found for at in _offsets(own) for other in at_offset.get(at, ()))
    ranked = [keys for keys, _ in overlaps.most_common()]
    if across_types:
        pair((own, other) for own, other in ranked if own[0] == other[0])
    pair((own, other) for own, other in ranked if own[1] == other[1])
    matches |= {key: Match(MISSED, entity, None) for key, entity in wanted.items()}
    matches |= {key: Match(SPURIOUS, None, entity) for key, entity in found.items()}
    return [matches[key] for key in sorted(matches)]


def _kind(own: Key, other: Key) -> str:
    if own[0] == other[0]:
        return CORRECT if own == other else WRONG_TYPE
    same_ends = (own[0][0][0], own[0][-1][1]) == (other[0][0][0], other[0][-1][1])
    return WRONG_GAP if same_ends else WRONG_BOUNDARY


def _offsets(key: Key) -> Iterable[int]:
    return (offset for span in key[0] for offset in range(*span))
