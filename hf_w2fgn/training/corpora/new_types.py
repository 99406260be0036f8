"""Types that some of the training data lacks: saying what looks unlabelled, and keeping those of a trained model."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from ...core.documents import Document, types_in
from ...core.entities import offsets_in
from ...core.tagger import Tagger
from ...terms.folding import fold
from ...terms.matching import Matcher
from ...terms.reading import TermList
from .incomplete import is_complete

logger = logging.getLogger(__name__)

# A mention that is also an ordinary word stands unlabelled in any corpus, so it takes several, and most of them.
DOUBT, MOST = 2, 2 / 3

Mention = tuple[str, str]  # a type and a folded text


class MentionMatcher(Matcher):
    """A corpus's mentions need no trie and no loose spellings, so training runs without those compiled libraries."""

    _loosen = staticmethod(fold)

    @staticmethod
    def _index(keys: list[str]) -> Callable[[str], Iterable[str]]:
        known, lengths = set(keys), defaultdict(set)
        for key in keys:
            lengths[key[0]].add(len(key))
        return lambda text: known.intersection(text[:length] for length in lengths.get(text[:1], ()))


def report_unlabelled(
    name: str, documents: Sequence[Document], doubted: Collection[str], train: Sequence[Document] = ()
) -> set[str]:
    """Name and return the `doubted` types that look unannotated. A name that is also a word looks just the same.

    For dev data, `train` shows what a type's mentions are.
    """
    unlabelled = unlabelled_types(documents, doubted, train)
    for label, mentions in unlabelled.items():
        lacking = sum(doc.annotated_types is None and label not in types_in([doc]) for doc in documents)
        logger.warning(
            "In %s, mentions of %s such as %s mostly stand unlabelled. The %d of %d documents without that type count "
            'as having none. If nobody looked for it there, list the types that they do have in "annotated_types".',
            *(name, label, ", ".join(f"{word!r:.60}" for word in mentions[:3]), lacking, len(documents)),
        )
    return {*unlabelled}


def with_own_labels(documents: Sequence[Document], labels: Collection[str], tagger: Tagger) -> list[Document]:
    """Add what a trained model finds of the types that the data lacks. With nothing to hold them, those would drift."""
    call, result, count = tagger.read_options(), [], 0
    for document, found in zip(documents, tagger.tag([doc.text for doc in documents], call), strict=True):
        taken = {offset for entity in document.entities for offset in offsets_in(entity.spans)}
        same = {entity.spans for entity in document.entities}
        added = [
            replace(entity, relations=())
            for entity in found
            if entity.label in labels and not is_complete(document, entity.label) and entity.spans not in same
            if call.decoding.allow_overlaps or taken.isdisjoint(range(entity.start, entity.end))
        ]
        result.append(document.with_entities([*document.entities, *added]))
        count += len(added)
    logger.warning("To keep %s, the model is taught the %d that it finds now.", " and ".join(sorted(labels)), count)
    return result


def unlabelled_types(
    documents: Sequence[Document], doubted: Collection[str], train: Sequence[Document] = ()
) -> dict[str, list[str]]:
    """The types whose mentions mostly recur in documents without that type, each with these, the commonest first."""
    complete = [document for document in documents if document.annotated_types is None]
    labelled = Counter(mention for document in complete for mention in _mentions(document))
    taught = {mention for document in train for mention in _mentions(document)}
    unlabelled = _count_unlabelled(complete, [*train, *complete], doubted)
    shares = defaultdict(list)
    for mention in unlabelled.keys() | labelled.keys():
        # One labelled document only makes it known, and is no evidence.
        if others := unlabelled[mention] + labelled[mention] - (mention not in taught):
            shares[mention[0]].append(unlabelled[mention] / others)
    return {
        label: [word for (name, word), _ in unlabelled.most_common() if name == label]
        for label in sorted(types_in(documents) & {*doubted})
        if sum(shares[label]) > MOST * (len(shares[label]) + DOUBT)
    }


def _mentions(document: Document) -> set[Mention]:
    return {(entity.label, fold(entity.word)) for entity in document.entities if not entity.spans[1:]}


def _count_unlabelled(
    documents: Sequence[Document], known: Sequence[Document], doubted: Collection[str]
) -> Counter[Mention]:
    """For each mention of the `known` documents, the others without its type in which it lies in no entity."""
    entities = [e for document in known for e in document.entities if e.label in doubted and not e.spans[1:]]
    labels = defaultdict(set)
    for entity in entities:
        labels[fold(entity.word)].add(entity.label)
    words = sorted({entity.word for entity in entities if fold(entity.word)})
    matcher = MentionMatcher(TermList(words, ["mention"] * len(words), [None] * len(words), [None] * len(words)))
    counts = Counter[Mention]()
    for document in documents:
        if lacking := {*doubted} - types_in([document]):
            covered = {offset for entity in document.entities for offset in range(entity.start, entity.end)}
            free = (hit for hit in matcher.matches(document.text) if covered.isdisjoint(range(hit.start, hit.end)))
            found = sorted({fold(words[hit.row]) for hit in free})
            counts.update((label, word) for word in found for label in labels[word] & lacking)
    return counts
