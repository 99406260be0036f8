"""What would remain if every predicted entity were removed. Types and exact boundaries do not matter."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..core.entities import offsets_in
from .matching import Judged


def score_leaks(documents: Sequence[Judged]) -> dict[str, Any]:
    """Only letters and digits count, so the comma of "Smith, John" is no leak."""
    gold, leaked, clean, others, removed = Counter[str](), Counter[str](), 0, 0, 0
    for document in documents:
        text = document.text
        found, wanted = (
            {offset for entity in side for offset in offsets_in(entity.spans) if text[offset].isalnum()}
            for side in (document.predicted, document.gold)
        )
        left = wanted - found
        gold.update(entity.label for entity in document.gold)
        leaked.update(entity.label for entity in document.gold if not left.isdisjoint(offsets_in(entity.spans)))
        clean += not left
        others += sum(map(str.isalnum, text)) - len(wanted)
        removed += len(found - wanted)
    return {
        "covered": 1 - leaked.total() / max(gold.total(), 1),
        "documents_without_leak": clean / max(len(documents), 1),
        "other_text_removed": removed / max(others, 1),
        "by_type": {label: {"gold": gold[label], "covered": gold[label] - leaked[label]} for label in sorted(gold)},
    }
