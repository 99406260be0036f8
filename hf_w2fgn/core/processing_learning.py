"""What a training corpus says of how to split a text and which entities may stand together."""

from collections import Counter
from collections.abc import Iterator, Sequence

from .decoding_options import Decoding
from .documents import Document
from .entities import Entity, entity_kinds, locate_entities
from .text_words import choose_word_rule, split_words

RARE = 0.01  # what fewer of the entities do is taken as a slip in the annotation


def learn_word_rule(documents: Sequence[Document]) -> str:
    """Letters and digits are cut apart only if the entities need it, since a name such as IL2 is then two words."""
    if choose_word_rule(document.text for document in documents) == "characters":
        return "characters"
    doses, digits = (
        sum(len(locate_entities(document.entities, split_words(document.text, rule))[0]) for document in documents)
        for rule in ("doses", "digits")
    )
    return "digits" if digits - doses > RARE * digits else "doses"


def learn_decoding(documents: Sequence[Document]) -> Decoding:
    """Allow what the corpus has. A discontinuous entity may share words too, so its fragments are tried apart."""
    entities = [entity for document in documents for entity in document.entities]
    fragments = (
        [Entity(entity.label, (span,)) for entity in doc.entities for span in entity.spans] for doc in documents
    )
    overlaps = any("nested" in entity_kinds(parts) for parts in fragments)
    counts = Counter(entity.label for entity in entities)
    nested: dict[str, list[str]] = {}
    for (outer, inner), count in sorted(Counter(pair for doc in documents for pair in _nested(doc.entities)).items()):
        if count >= RARE * min(counts[outer], counts[inner]):
            nested.setdefault(outer, []).append(inner)
    return Decoding("threshold", None, overlaps, any(entity.spans[1:] for entity in entities), nested_types=nested)


def allowing_both(learned: Decoding, other: Decoding) -> Decoding:
    """`learned`, with the overlaps and gaps that the `other` allows too."""
    tables = [decoding.nested_types for decoding in (learned, other) if decoding.allow_overlaps]
    nested: dict[str, list[str]] = {}
    for outer, inner in (item for table in tables for item in (table or {}).items()):
        nested[outer] = sorted({*nested.get(outer, ()), *inner})
    return learned._replace(
        allow_overlaps=bool(tables),
        allow_gaps=learned.allow_gaps or other.allow_gaps,
        nested_types=None if None in tables else nested,
    )


def _nested(entities: Sequence[Entity]) -> Iterator[tuple[str, str]]:
    """The types of each two entities of which the first has all of the second."""
    open_ones: list[Entity] = []
    for entity in sorted(entities, key=lambda entity: entity.start):
        open_ones = [other for other in open_ones if other.end > entity.start]
        for other in open_ones:
            for outer, inner in ((entity, other), (other, entity)):
                if all(any(start <= low and high <= end for start, end in outer.spans) for low, high in inner.spans):
                    yield outer.label, inner.label
        open_ones.append(entity)
