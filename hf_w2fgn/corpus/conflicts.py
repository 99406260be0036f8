"""Mentions that a corpus labels in more than one way, with where each is."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..core.documents import Document
from ..core.entities import locate_entity
from ..core.text_words import Span

SHOWN_PLACES = 5  # of each labelling

Place = tuple[int, int, int]  # a document's index, and offsets into its text


def place_of(document: Document, index: int) -> str:
    """The file and line of a document where they are known, or else its number."""
    return document.place or f"document {index + 1}"


def find_conflicts(documents: Sequence[Document], words: Sequence[Sequence[Span]]) -> list[dict[str, Any]]:
    """Each mention that has several types, or that is labelled in at least half its places but not in all.

    The most frequent come first. A labelling's `type` is None where the mention is in no entity.
    """
    found: dict[str, dict[str | None, list[Place]]] = {}
    tree: dict[Any, Any] = {}  # of the mentions' words; None holds the mention that ends there
    covered: list[set[int]] = []
    for index, (document, spans) in enumerate(zip(documents, words, strict=True)):
        covered.append(set())
        for entity in document.entities:
            places = found.setdefault(entity.word, {}).setdefault(entity.label, [])
            places.append((index, entity.start, entity.end))
            located, is_exact = locate_entity(entity, spans)
            covered[-1].update(located.words)
            if is_exact and len(entity.spans) == 1:
                node = tree
                for word in located.words:
                    node = node.setdefault(document.text[slice(*spans[word])], {})
                node.setdefault(None, entity.word)
    for index, (document, spans) in enumerate(zip(documents, words, strict=True)):
        for mention, start, end in _unlabelled(document.text, spans, covered[index], tree):
            found[mention].setdefault(None, []).append((index, start, end))

    conflicts = []
    for mention, labellings in found.items():
        total = sum(map(len, labellings.values()))
        if len(labellings.keys() - {None}) > 1 or 0 < 2 * len(labellings.get(None, ())) <= total:
            ordered = sorted(labellings.items(), key=lambda item: -len(item[1]))
            described = [
                {
                    "type": label,
                    "count": len(places),
                    "places": [_describe(documents, *place) for place in places[:SHOWN_PLACES]],
                }
                for label, places in ordered
            ]
            conflicts.append({"mention": mention, "count": total, "labellings": described})
    return sorted(conflicts, key=lambda conflict: -conflict["count"])


def _unlabelled(
    text: str, words: Sequence[Span], covered: set[int], tree: dict[Any, Any]
) -> Iterator[tuple[str, int, int]]:
    for first in range(len(words)):
        node, last = tree, first
        while last < len(words) and last not in covered and (node := node.get(text[slice(*words[last])], {})):
            if None in node:
                yield node[None], words[first][0], words[last][1]
            last += 1


def _describe(documents: Sequence[Document], index: int, start: int, end: int) -> dict[str, Any]:
    text = documents[index].text
    context = f"{text[max(start - 25, 0) : start]}[{text[start:end][:100]}]{text[end : end + 25]}"
    where = place_of(documents[index], index)
    return {"where": where, "start": start, "end": end, "context": " ".join(context.split())}
