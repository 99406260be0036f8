"""`--fail_if_worse`: limits on how far scores may fall. Whatever would let every model pass is an error."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...core.documents import Document, spelling_of, types_in
from ...core.errors import InputError
from ..matching import judge_documents
from ..metrics import MEASURES
from .comparison import ATTRIBUTE, score_groups_of, score_name


def read_limits(given: Iterable[tuple[str, float]], gold: Sequence[Document]) -> dict[str, float]:
    """By the scores' full names. An attribute's name needs no prefix, unless a type has it too."""
    groups, limits = score_groups_of(judge_documents(gold, gold)), dict[str, float]()
    scores = {score_name(group, measure) for group in groups for measure in MEASURES}
    for asked, points in given:
        if (name := asked if asked in scores else ATTRIBUTE + asked) not in scores:
            raise InputError(
                f"There is no score {asked!r:.80} to compare. Name precision, recall or f1, alone or as in "
                f"TYPE.recall. The gold has: {', '.join(groups[1:]) or 'no entities'}."
            )
        if name in limits:
            raise InputError(f"--fail_if_worse has two limits for {name}. Keep one.")
        limits[name] = points
    return limits


def check_complete(name: str, predictions: Sequence[Document]) -> None:
    if missing := sum(not document.annotated for document in predictions):
        raise InputError(
            f'{name} cannot be compared: {missing} of its {len(predictions)} documents have "entities": null, so they '
            "were never tagged. Tag them, and compare again."
        )


def check_types(name: str, baseline: Sequence[Document], gold: Sequence[Document]) -> None:
    """A baseline with other names for the gold's types scores low, however good it is."""
    judged = judge_documents(baseline, gold)
    found, wanted = {entity.label for document in judged for entity in document.predicted}, types_in(gold)
    spellings = {*map(spelling_of, wanted)}
    if strays := sorted(label for label in found - wanted if wanted - found or spelling_of(label) in spellings):
        raise InputError(
            f"{name} cannot be compared: it has the types {strays}, where the gold has {sorted(wanted)}. Match them "
            "with --rename_types, or leave them out with --exclude_types."
        )


def too_much_worse(comparison: Mapping[str, Any], limits: Mapping[str, float]) -> list[str]:
    """The scores that fell by more than their limits, which are in points out of 100."""
    changes = {name: row for name, row in comparison["differences"].items() if name in limits}
    if empty := [name for name, row in changes.items() if not row["other"]]:
        raise InputError(
            f"{comparison['name']} cannot be compared: its {empty[0]} is 0, so no model could be worse. Check that it "
            "gives what that score needs, or remove the limit."
        )
    return [name for name, row in changes.items() if -100 * row["difference"] > limits[name] + 1e-9]
