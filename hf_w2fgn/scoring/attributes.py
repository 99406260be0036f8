"""How well attributes are predicted, on the entities that were found."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..core.entities import Entity
from .matching import CORRECT, Judged
from .metrics import score_counts, score_groups


def set_attributes(entity: Entity | None) -> dict[str, Any]:
    """A flag that is false is the same as one that is absent."""
    given = {} if entity is None else entity.attributes
    return {name: value for name, value in given.items() if value is not False}


def attribute_words(attributes: Mapping[str, Any]) -> str:
    return ", ".join(name if value is True else f"{name}: {value}" for name, value in attributes.items())


def gold_attribute_names(documents: Sequence[Judged]) -> list[str]:
    return sorted({name for document in documents for entity in document.gold for name in entity.attributes})


def score_attributes(documents: Sequence[Judged]) -> dict[str, Any]:
    """For each attribute that the gold has, its scores on the exact matches. One with values also gets `by_value`."""
    counts: dict[str, dict[Any, Counter[str]]] = {
        name: defaultdict(Counter) for name in gold_attribute_names(documents)
    }
    for match in (match for document in documents for match in document.matches if match.kind == CORRECT):
        gold, predicted = set_attributes(match.gold), set_attributes(match.predicted)
        for side, given in (("gold", gold), ("predicted", predicted), ("correct", _common(gold, predicted))):
            for name in given.keys() & counts.keys():
                counts[name]["true" if given[name] is True else str(given[name])][side] += 1
    scores = {name: score_groups(values, "by_value") for name, values in counts.items()}
    for row in scores.values():
        if row["by_value"].keys() <= {"true"}:
            del row["by_value"]
    return scores


def end_to_end_f1(documents: Sequence[Judged], names: Collection[str]) -> float:
    """The F1 of entities that are right only if their attributes of these `names` are too."""
    exact = (match for document in documents for match in document.matches if match.kind == CORRECT)
    sides = ((set_attributes(match.gold), set_attributes(match.predicted)) for match in exact)
    correct = sum(all(gold.get(name) == found.get(name) for name in names) for gold, found in sides)
    predicted, gold = (sum(len(getattr(document, side)) for document in documents) for side in ("predicted", "gold"))
    return score_counts(correct, predicted, gold)["f1"]


def _common(gold: dict[str, Any], predicted: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in gold.items() if predicted.get(name) == value}
