"""Predicted entities against gold ones: which are right, and what kind of error each other one is."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..core.entities import Key, entity_key, read_entities
from ..core.errors import InputError

ERRORS = ("boundary", "type", "missed", "spurious")


def pair_documents(
    predictions: Iterable[Any], references: Iterable[Any]
) -> list[tuple[str | None, list[Any], list[Any]]]:
    """Each document's text, if either side has it, with its predicted and its gold entities.

    An item is a list of entities, or a record with `text` and `entities`.
    """
    predictions, references = list(predictions), list(references)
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
    if isinstance(item, Mapping) and "entities" not in item:
        raise InputError('Give one list of entities for each document, or one record with "entities".')
    entities = item["entities"] if isinstance(item, Mapping) else item
    return list(entities) if text is None else read_entities(text, entities)


def judge(predicted: Sequence[Any], gold: Sequence[Any]) -> tuple[dict[Key, str], dict[Key, str]]:
    """Give each predicted and each gold entity a verdict: `correct`, or one of ERRORS.

    Errors pair off one to one: first those that differ only in `type`, then those of one type that overlap
    (`boundary`), the largest overlap first. The rest are `spurious` and `missed`.
    """
    found = dict.fromkeys(sorted(map(entity_key, predicted)), "spurious")
    wanted = dict.fromkeys(sorted(map(entity_key, gold)), "missed")

    def pair(verdict: str, candidates: Iterable[tuple[Key, Key]]) -> None:
        for own, other in candidates:
            if (found[own], wanted[other]) == ("spurious", "missed"):
                found[own] = wanted[other] = verdict

    pair("correct", ((key, key) for key in found if key in wanted))
    at_offset: dict[int, list[Key]] = {}
    for key in (key for key, verdict in wanted.items() if verdict == "missed"):
        for offset in _offsets(key):
            at_offset.setdefault(offset, []).append(key)
    wrong = (key for key, verdict in found.items() if verdict == "spurious")
    overlaps = Counter((own, other) for own in wrong for at in _offsets(own) for other in at_offset.get(at, ()))
    ranked = [keys for keys, _ in overlaps.most_common()]
    pair("type", ((own, other) for own, other in ranked if own[0] == other[0]))
    pair("boundary", ((own, other) for own, other in ranked if own[1] == other[1]))
    return found, wanted


def _offsets(key: Key) -> Iterable[int]:
    return (offset for span in key[0] for offset in range(*span))
