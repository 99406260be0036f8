"""How well relations are found. One is right if its type, its direction and both its entities are."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ..core.entities import Entity, Key, Relation
from .matching import counted
from .metrics import score_groups

Link = tuple[Key, str, Key]  # the subject, the relation's type and the object


def score_relations(predicted: Sequence[Sequence[Entity]], gold: Sequence[Sequence[Entity]]) -> dict[str, Any]:
    """From each document's entities: `precision`, `recall` and `f1`, the counts `correct`, `predicted` and `gold`, and
    the same six for each kind of relation under `by_type`."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for found, wanted in zip(map(links, predicted), map(links, gold), strict=True):
        for side, triples in counted(found.keys(), wanted.keys()).items():
            for _, name, _ in triples:
                counts[name][side] += 1
    return score_groups(counts, "by_type")


def links(entities: Sequence[Entity]) -> dict[Link, tuple[Entity, Relation]]:
    """Each relation once, with its subject. One whose object is not among the entities has gone with it."""
    keys = {entity.key for entity in entities}
    return {
        (entity.key, relation.type, target): (entity, relation)
        for entity in entities
        for relation in entity.relations
        if (target := (relation.spans, relation.label)) in keys
    }
