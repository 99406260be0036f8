"""Exact-match precision, recall and F1."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ..core.entities import entity_key, read_entities
from ..core.errors import InputError


def score_entities(predictions: Iterable[Any], references: Iterable[Any]) -> dict[str, Any]:
    """Score one item for each document: a list of entities, or a record with `text` and `entities`.

    An entity is right if its type and all its fragments are. The result has the micro-averaged `precision`, `recall`
    and `f1` from 0 to 1, the counts `correct`, `predicted` and `gold`, and the same for each type under `by_type`.
    """
    predictions, references = list(predictions), list(references)
    if len(predictions) != len(references):
        raise InputError(f"There are predictions for {len(predictions)} documents but {len(references)} references.")
    correct: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    gold: Counter[str] = Counter()
    for number, pair in enumerate(zip(predictions, references, strict=True), 1):
        texts = {item["text"] for item in pair if isinstance(item, Mapping) and "text" in item}
        if len(texts) > 1:
            raise InputError(f"Document {number} has one text in the predictions and another in the references.")
        found, wanted = (_keys(item, next(iter(texts), None)) for item in pair)
        for counter, keys in ((correct, found & wanted), (predicted, found), (gold, wanted)):
            counter.update(label for _, label in keys)
    by_type = {label: _scores(correct[label], predicted[label], gold[label]) for label in sorted(predicted | gold)}
    return {**_scores(correct.total(), predicted.total(), gold.total()), "by_type": by_type}


def _keys(item: Any, text: str | None) -> set[tuple[Any, str]]:
    if isinstance(item, Mapping) and "entities" not in item:
        raise InputError('Give one list of entities for each document, or one record with "entities".')
    entities = item["entities"] if isinstance(item, Mapping) else item
    return set(map(entity_key, entities if text is None else read_entities(text, entities)))


def _scores(correct: int, predicted: int, gold: int) -> dict[str, float]:
    return {
        "precision": correct / max(predicted, 1),
        "recall": correct / max(gold, 1),
        "f1": 2 * correct / max(predicted + gold, 1),
        "correct": correct,
        "predicted": predicted,
        "gold": gold,
    }
