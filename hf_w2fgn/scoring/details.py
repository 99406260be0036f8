"""Errors in what entities carry: attributes, codes and relations.

Each is looked for only if both sides have it somewhere, or a model that gives no codes would err on every entity.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ..core.entities import Entity, Key, Relation
from .attributes import attribute_names, attribute_words
from .codes import is_right_code
from .matching import Judged, Match
from .relations import links

WRONG_ATTRIBUTE, WRONG_CODE = "wrong attribute", "wrong code"
RELATION_KINDS = MISSED_RELATION, SPURIOUS_RELATION, WRONG_RELATION, WRONG_DIRECTION, OF_MISSED, OF_WRONG = (
    "missed relation",
    "spurious relation",
    "wrong relation type",
    "wrong direction",
    "relation of a missed entity",
    "relation of a wrong entity",
)


@dataclass(frozen=True)
class Detail(Match):
    """An error. For a relation, the entities are its subjects."""

    gold_value: str | Relation | None = None
    predicted_value: str | Relation | None = None


class Details:
    """Which `kinds` of error can occur in these documents, and each document's `errors`, in the order of its text."""

    def __init__(self, documents: Sequence[Judged]) -> None:
        gold, found = ([entity for doc in documents for entity in getattr(doc, side)] for side in ("gold", "predicted"))
        names = sorted(attribute_names(gold) & attribute_names(found))
        codes = all(any(entity.code for entity in side) for side in (gold, found))
        relations = all(any(entity.relations for entity in side) for side in (gold, found))
        self.kinds = [WRONG_ATTRIBUTE] * bool(names) + [WRONG_CODE] * codes + [*RELATION_KINDS] * relations
        self.errors = [
            sorted(
                [*_wrong_values(document, names, codes), *(_wrong_relations(document) if relations else ())],
                key=lambda error: error.entities[0].key,
            )
            for document in documents
        ]

    def counts(self) -> dict[str, int]:
        kinds = [error.kind for errors in self.errors for error in errors]
        return {kind: kinds.count(kind) for kind in self.kinds}


def _wrong_values(document: Judged, names: Collection[str], codes: bool) -> Iterator[Detail]:
    for gold, found in document.exact_pairs:
        sides = gold.set_attributes, found.set_attributes
        for name in names:
            if sides[0].get(name) != sides[1].get(name):
                values = (attribute_words({name: side[name]}) if name in side else f"no {name}" for side in sides)
                yield Detail(WRONG_ATTRIBUTE, gold, found, *values)
        if codes and gold.code and not is_right_code(found.code, gold.code):
            yield Detail(WRONG_CODE, gold, found, _code_words(gold), _code_words(found))


def _code_words(entity: Entity) -> str | None:
    return " ".join(filter(None, (entity.code, entity.code_name))) if entity.code else None


def _wrong_relations(document: Judged) -> Iterator[Detail]:
    """A missed one pairs with a wrong one between the same entities: of another type, or else the same reversed."""
    found, wanted = links(document.predicted), links(document.gold)
    right = document.keys["correct"]
    extra: dict[tuple[Key, Key], dict[str, tuple[Entity, Relation]]] = {}
    for (subject, name, target), pair in found.items():
        if (subject, name, target) not in wanted:
            extra.setdefault((subject, target), {})[name] = pair
    for (subject, name, target), (gold, relation) in wanted.items():
        if (subject, name, target) in found:
            continue
        if others := extra.get((subject, target)):
            kind, (entity, other) = WRONG_RELATION, others.popitem()[1]
        elif name in extra.get((target, subject), ()):
            kind, (entity, other) = WRONG_DIRECTION, extra[target, subject].pop(name)
        else:
            yield Detail(MISSED_RELATION if {subject, target} <= right else OF_MISSED, gold, None, relation)
            continue
        yield Detail(kind, gold, entity, relation, other)
    for ends, others in extra.items():
        for entity, relation in others.values():
            yield Detail(SPURIOUS_RELATION if {*ends} <= right else OF_WRONG, None, entity, None, relation)
