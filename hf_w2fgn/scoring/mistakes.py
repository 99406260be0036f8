"""The errors one by one, and what they have in common."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..core.entities import Entity, Relation
from .details import WRONG_CODE, Detail, Details
from .matching import SPURIOUS, Judged, Match, judge_documents

CONFIDENT = 0.95  # a spurious prediction with this score may be an entity that the annotators overlooked
CONTEXT = 60  # characters on each side of an error
FREQUENT = 20

ERROR_COLUMNS = (
    *("document_id", "kind", "gold_type", "gold_text", "predicted_type", "predicted_text", "score", "context"),
    *("likely_slip", "gold_spans", "predicted_spans", "gold_value", "predicted_value"),
)


def list_errors(predictions: Iterable[Any], references: Iterable[Any]) -> list[dict[str, Any]]:
    """One row for each error, in the order of the texts. A near miss is one row, with both its entities.

    After a text's wrong entities come its wrong attributes, codes and relations.
    """
    documents = judge_documents(predictions, references, need_texts=True)
    pairs = zip(documents, Details(documents).errors, strict=True)
    graded = _are_graded(documents)
    return [_row(document, error, graded) for document, details in pairs for error in [*document.errors, *details]]


def confusion_matrix(documents: Sequence[Judged]) -> dict[str, Any]:
    """`counts` has a row for each gold type and a column for each predicted one. The last of each is for no entity."""
    pairs = Counter((_type(match.gold), _type(match.predicted)) for document in documents for match in document.matches)
    types = sorted({label for pair in pairs for label in pair if label is not None})
    return {"types": types, "counts": [[pairs[row, column] for column in [*types, None]] for row in [*types, None]]}


def frequent_mentions(documents: Sequence[Judged], kind: str) -> list[dict[str, Any]]:
    counts = Counter(mention_of(doc.text, match.entities[0]) for doc, match in _errors(documents) if match.kind == kind)
    return [{"type": label, "text": text, "count": count} for (label, text), count in counts.most_common(FREQUENT)]


def likely_slips(documents: Sequence[Judged]) -> list[dict[str, Any]]:
    """Confident predictions that the gold lacks. Those that it labels most often in other places come first."""
    if not _are_graded(documents):
        return []
    labelled = Counter(mention_of(document.text, entity) for document in documents for entity in document.gold)
    slips = [
        {
            "document_id": document_name(document),
            "type": entity.label,
            "text": mention_words(document.text, entity),
            "spans": list(map(list, entity.spans)),
            "score": entity.score,
            "labelled_elsewhere": labelled[mention_of(document.text, entity)],
            "context": _context(document.text, match),
        }
        for document, match in _errors(documents)
        if _is_slip(match)
        for entity in match.entities
    ]
    return sorted(slips, key=lambda slip: (-slip["labelled_elsewhere"], -slip["score"]))


def _are_graded(documents: Sequence[Judged]) -> bool:
    """A term list scores every match 1, which is no sign of confidence."""
    return any(entity.score != 1 for document in documents for entity in document.predicted)


def _errors(documents: Sequence[Judged]) -> Iterator[tuple[Judged, Match]]:
    return ((document, match) for document in documents for match in document.errors)


def _row(document: Judged, match: Match, graded: bool) -> dict[str, Any]:
    row = {
        "document_id": document_name(document),
        "kind": match.kind,
        "score": match.predicted and match.predicted.score,
        "context": _context(document.text, match),
        "likely_slip": graded and _is_slip(match),
    }
    for side, entity in (("gold", match.gold), ("predicted", match.predicted)):
        if entity is not None:
            row[f"{side}_type"], row[f"{side}_spans"] = entity.label, list(map(list, entity.spans))
            row[f"{side}_text"] = mention_words(document.text, entity)
    if isinstance(match, Detail):
        for name, value in (("gold_value", match.gold_value), ("predicted_value", match.predicted_value)):
            row[name] = _relation_words(document.text, value) if isinstance(value, Relation) else value
        if isinstance(match.predicted_value, Relation):
            row["score"] = match.predicted_value.score
        elif match.kind == WRONG_CODE:
            row["score"] = match.entities[1].code_score
    return {name: row.get(name) for name in ERROR_COLUMNS}


def _relation_words(text: str, relation: Relation) -> str:
    return f"{relation.type} → {relation.label}: {mention_words(text, relation)} {list(map(list, relation.spans))}"


def _is_slip(match: Match) -> bool:
    return match.kind == SPURIOUS and (match.entities[0].score or 0) >= CONFIDENT


def document_name(document: Judged) -> Any:
    return document.number if document.id is None else document.id


def _type(entity: Entity | None) -> str | None:
    return None if entity is None else entity.label


def mention_of(text: str, entity: Entity) -> tuple[str, str]:
    return mention_key(entity.label, mention_words(text, entity))


def mention_key(label: str, words: str) -> tuple[str, str]:
    return label, " ".join(words.lower().split())


def mention_words(text: str, entity: Entity | Relation) -> str:
    return " … ".join(text[start:end] for start, end in entity.spans)


def _context(text: str, match: Match) -> str:
    entities = match.entities[:1] if isinstance(match, Detail) else match.entities  # two subjects may lie far apart
    start, end = min(entity.start for entity in entities), max(entity.end for entity in entities)
    before = "…" * (start > CONTEXT) + text[max(start - CONTEXT, 0) : start]
    after = text[end : end + CONTEXT] + "…" * (end + CONTEXT < len(text))
    return " ".join(f"{before}«{text[start:end]}»{after}".split())
