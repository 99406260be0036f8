"""How well attributes are predicted, on the entities that were found."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from ..core.entities import Entity
from .matching import Judged, counted
from .metrics import score_counts, score_groups


def attribute_words(attributes: Mapping[str, Any]) -> str:
    return ", ".join(name if value is True else f"{name}: {value}" for name, value in attributes.items())


def attribute_names(entities: Iterable[Entity]) -> set[str]:
    return {name for entity in entities for name in entity.attributes}


def score_attributes(documents: Sequence[Judged], names: Collection[str] = ()) -> dict[str, Any]:
    """The scores on the exact matches, of these attributes or else the gold's. One with values also gets `by_value`."""
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for gold, found in (pair for document in documents for pair in document.exact_pairs):
        for side, given in counted(found.set_attributes.items(), gold.set_attributes.items()).items():
            for name, value in given:
                counts[name]["true" if value is True else str(value)][side] += 1
    names = names or attribute_names(entity for document in documents for entity in document.gold)
    scores = {name: score_groups(counts[name], "by_value") for name in sorted(names)}
    for row in scores.values():
        if row["by_value"].keys() <= {"true"}:
            del row["by_value"]
    return scores


def count_attributes(documents: Sequence[Judged]) -> Iterator[Mapping[str, Set[Any]]]:
    """For each document, end to end: the `correct`, `predicted` and `gold` triples of an entity, a name and a value.

    An attribute that the gold never gives a type says nothing of that type.
    """
    judged = {(entity.label, name) for document in documents for entity in document.gold for name in entity.attributes}

    def triples(entities: Iterable[Entity]) -> set[Any]:
        given = ((entity, *pair) for entity in entities for pair in entity.set_attributes.items())
        return {(entity.key, name, value) for entity, name, value in given if (entity.label, name) in judged}

    return (counted(triples(document.predicted), triples(document.gold)) for document in documents)


def end_to_end_f1(documents: Sequence[Judged], names: Collection[str]) -> float:
    """The F1 of entities that are right only if their attributes of these `names` are too."""
    sides = ((gold.set_attributes, found.set_attributes) for doc in documents for gold, found in doc.exact_pairs)
    correct = sum(all(gold.get(name) == found.get(name) for name in names) for gold, found in sides)
    predicted, gold = (sum(len(getattr(document, side)) for document in documents) for side in ("predicted", "gold"))
    return score_counts(correct, predicted, gold)["f1"]
