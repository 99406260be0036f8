"""The entities of a text's windows back into one list."""

from collections.abc import Iterable, Sequence

from .entities import WordEntity
from .text_windows import judging_window, sentences_around, windows_touching


def merge_windows(
    windows: Sequence[range], found: Sequence[Iterable[WordEntity]], breaks: Sequence[int] = ()
) -> list[WordEntity]:
    """Merge the entities `found` in each window, which count words from its start, into the text's entities.

    Each stretch of words is judged by one window. So nothing comes twice, and a half at an edge is judged by the
    neighbour, which sees the whole. The half of a discontinuous entity can lie far from the edge, so whatever equals
    the visible part of a cut entity is dropped as well, unless the window that found the whole found that part too.
    """
    if len(windows) == 1:
        return list(found[0])
    shifted = [
        [entity.shifted(window.start) for entity in entities] for window, entities in zip(windows, found, strict=True)
    ]
    labels = [{entity.words: entity.label for entity in entities} for entities in shifted]

    def part(entity: WordEntity, index: int) -> tuple[int, ...]:
        return tuple(word for word in entity.words if word in windows[index])

    def may_be_cut(index: int, entity: WordEntity) -> bool:
        """It runs to the window's edge in mid-sentence, and the neighbour found nothing like it there."""
        window, (first, end) = windows[index], sentences_around(breaks, entity.words[0], entity.words[-1], length)
        edges = {
            index - 1: first < window.start == entity.words[0],
            index + 1: end > window.stop == entity.words[-1] + 1,
        }
        return any(
            (shared := part(entity, other))
            and not any(rival.label == entity.label and part(rival, index) == shared for rival in shifted[other])
            for other in edges
            if edges[other]
        )

    length = windows[-1].stop if windows else 0
    kept = [
        (i, entity)
        for i, entities in enumerate(shifted)
        for entity in entities
        if judging_window(windows, breaks, entity) == i
    ]
    halves = {(index, entity.words) for index, entity in kept if may_be_cut(index, entity)}
    for index, entity in kept:
        for other in windows_touching(windows, entity):
            if labels[other].get(seen := part(entity, other)) != labels[index].get(seen):
                halves.add((other, seen))
    return _join_across_overlaps(windows, [(i, entity) for i, entity in kept if (i, entity.words) not in halves])


def _join_across_overlaps(windows: Sequence[range], kept: Iterable[tuple[int, WordEntity]]) -> list[WordEntity]:
    """Make one entity of two of one type that run to their windows' edges and agree on the words in between.

    That is how an entity longer than the overlap looks. It takes the lower of the two scores.
    """
    chains: list[list[WordEntity]] = []
    waiting: dict[tuple[int, str, tuple[int, ...]], list[WordEntity]] = {}  # by next window, type and shared words
    for index, entity in kept:
        chain = None
        if index > 0 and entity.words[0] == windows[index].start:
            shared = tuple(word for word in entity.words if word in windows[index - 1])
            chain = waiting.pop((index, entity.label, shared), None) if shared else None
        if chain is None:
            chains.append(chain := [])
        chain.append(entity)
        if index + 1 < len(windows) and entity.words[-1] == windows[index].stop - 1:
            shared = tuple(word for word in entity.words if word in windows[index + 1])
            waiting[index + 1, entity.label, shared] = chain
    return [
        WordEntity(
            tuple(sorted({word for part in chain for word in part.words})),
            chain[0].label,
            min(part.score for part in chain),
            chain[0].attributes,
        )
        for chain in chains
    ]
