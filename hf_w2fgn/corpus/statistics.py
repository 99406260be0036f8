"""What a corpus holds, what each model would lose of it, and which model suits."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from ..core.documents import Document
from ..core.entities import KINDS, WordEntity, entity_kinds, locate_entities, locate_entity
from ..core.processing_learning import learn_word_rule
from ..core.scheme_grid import GridScheme
from ..core.scheme_tags import TagScheme
from ..core.text_layout import read_words
from ..core.text_windows import MAX_WINDOW, choose_window, plan_windows, windows_holding
from ..core.text_words import split_words
from ..scoring.coverage import count_invented, hold_gold
from .conflicts import find_conflicts, place_of

SHOWN_TEXTS = 3
MANY_TYPES = 30
FEW_EXAMPLES = 20
ROOM = 510  # BERT's subword tokens. With no tokenizer at hand, a word is taken for one.
BANDS = {0: "0", 1: "1-2", 3: "3-5", 6: "6-10", 11: "11-20", 21: "21-50", 51: "51+"}  # words between the two entities


def inspect_corpora(
    splits: Mapping[str, Sequence[Document]], word_rule: str | None = None, window_size: int | None = None
) -> dict[str, Any]:
    """Describe all the splits together and, if there are several, each one and the texts that two share."""
    documents = [document for split in splits.values() for document in split]
    training = next(iter(splits.values()))
    word_rule = word_rule or learn_word_rule(training)
    report = describe_corpus(documents, word_rule)
    report["suggestion"] = _suggest(report)
    if len(splits) > 1:
        report["splits"] = {name: describe_corpus(split, word_rule) for name, split in splits.items()}
        texts = {name: Counter(document.text for document in split) for name, split in splits.items()}
        report["overlap"] = [
            {
                "first": first,
                "second": second,
                "documents": sum(count for text, count in texts[second].items() if text in texts[first]),
                "new_types": sorted(report["splits"][second]["by_type"].keys() - report["splits"][first]["by_type"]),
            }
            for first, second in combinations(splits, 2)
        ]
    if any(entity.relations for document in documents for entity in document.entities):
        window = _usual_window(training, word_rule, window_size)
        report["relations"] = _describe_relations(documents, word_rule, window)
        for name, split_report in report.get("splits", {}).items():
            split_report["relations"] = _describe_relations(splits[name], word_rule, window)
    report["advice"] = _advise(next(iter(report.get("splits", {"": report}).values()))["by_type"])
    return report


def describe_corpus(documents: Sequence[Document], word_rule: str) -> dict[str, Any]:
    by_type: dict[str, Counter[str]] = {}
    counts: Counter[str] = Counter()
    attributes: dict[str, Counter[str]] = {}
    all_words, extents = [], []
    labellings: dict[str, set[frozenset[Any]]] = {}
    mention_types: dict[str, set[str]] = {}
    for document in documents:
        text, entities = document.text, document.entities
        words = split_words(text, word_rule)
        exact, inexact = locate_entities(entities, words)
        all_words.append(words)
        extents += [entity.extent for entity in exact + inexact]
        labellings.setdefault(text, set()).add(frozenset(entity.key for entity in entities))
        for entity, kind in zip(entities, entity_kinds(entities), strict=True):
            by_type.setdefault(entity.label, Counter()).update(["entities", kind])
            mention_types.setdefault(entity.word, set()).add(entity.label)
            for name, value in entity.attributes.items():
                attributes.setdefault(name, Counter())[str(value).lower() if isinstance(value, bool) else value] += 1
        grid, crf = (hold_gold(entities, words, scheme([])) for scheme in (GridScheme, TagScheme))
        counts.update(inside=len(grid.inside_a_word), grid=len(grid.beyond_scheme), crf=len(crf.beyond_scheme))
        counts.update(invented=count_invented(grid.held))
    names = ("entities", *KINDS)
    conflicting = [text for text, versions in labellings.items() if len(versions) > 1]
    ambiguous = [word for word, types in mention_types.items() if len(types) > 1]
    return {
        "documents": len(documents),
        "unannotated": sum(not document.annotated for document in documents),
        "without_entities": sum(not document.entities for document in documents),
        **{name: sum(tally[name] for tally in by_type.values()) for name in names},
        "by_type": {label: {name: by_type[label][name] for name in names} for label in sorted(by_type)},
        "attributes": {name: dict(attributes[name].most_common()) for name in sorted(attributes)},
        "first_texts": _first_texts(documents),
        "word_rule": word_rule,
        "document_words": _spread(list(map(len, all_words))),
        "entity_words": _spread(extents),
        "duplicates": len(documents) - len(labellings),
        "conflicting_texts": {"count": len(conflicting), "examples": conflicting[:3]},
        "mentions_with_several_types": {"count": len(ambiguous), "examples": ambiguous[:3]},
        "conflicting_mentions": find_conflicts(documents, all_words),
        "inside_a_word": counts["inside"],
        "grid": {"lost": counts["grid"], "invented": counts["invented"]},
        "crf": {"lost": counts["crf"], "invented": 0},  # tags spell only what was put in
    }


def _usual_window(documents: Sequence[Document], word_rule: str, size: int | None) -> tuple[int, int]:
    """The size and the overlap that training would choose."""
    lengths, extents = [], []
    for document in documents:
        lengths.append(len(words := split_words(document.text, word_rule)))
        extents += [locate_entity(entity, words)[0].extent for entity in document.entities]
    return choose_window(lengths, extents, room=ROOM, size=size)


def _describe_relations(documents: Sequence[Document], word_rule: str, window: tuple[int, int]) -> dict[str, Any]:
    by_type: dict[str, Counter[str]] = {}
    size, overlap = window
    for document in documents:
        if not any(entity.relations for entity in document.entities):
            continue
        words = read_words(document.text, word_rule, (), lambda _: [])  # with no fixes, nothing is measured
        costs = [1] * len(words.spans)
        windows = plan_windows(costs, words.sentences, size=size, overlap=overlap, room=ROOM, longest=MAX_WINDOW)
        located = {entity.key: locate_entity(entity, words.spans)[0].words for entity in document.entities}
        for entity in document.entities:
            for relation in entity.relations:
                first, second = sorted([located[entity.key], located[relation.spans, relation.label]])
                both = WordEntity((first[0], max(first[-1], second[-1])), relation.type)
                band = [*BANDS.values()][bisect_right([*BANDS], max(second[0] - first[-1] - 1, 0)) - 1]
                counts = by_type.setdefault(relation.type, Counter())
                counts.update({"relations": 1, band: 1, "too_far": not windows_holding(windows, both)})

    def row(counts: Counter[str]) -> dict[str, Any]:
        by_distance = {band: counts[band] for band in BANDS.values()}
        return {"count": counts["relations"], "by_distance": by_distance, "too_far": int(counts["too_far"])}

    rows = {kind: row(by_type[kind]) for kind in sorted(by_type)}
    return row(sum(by_type.values(), Counter())) | {"by_type": rows, "window_size": size, "window_overlap": overlap}


def _first_texts(documents: Sequence[Document]) -> list[dict[str, Any]]:
    """The first that have entities, since those show whether the file was read rightly."""
    indices = [index for index, document in enumerate(documents) if document.entities] or range(len(documents))
    return [
        {
            "where": place_of(documents[index], index),
            "text": documents[index].text,
            "entities": [entity.to_dict() for entity in documents[index].entities],
        }
        for index in indices[:SHOWN_TEXTS]
    ]


def _spread(values: Sequence[int]) -> dict[str, int]:
    ordered = sorted(values) or [0]
    return {"median": ordered[len(ordered) // 2], "p99": ordered[len(ordered) * 99 // 100], "max": ordered[-1]}


def _suggest(report: Mapping[str, Any]) -> dict[str, str]:
    if (more := report["crf"]["lost"] - report["grid"]["lost"]) > 0:
        return {"architecture": "w2ner", "reason": f"a CRF would lose {more} entities that the grid holds"}
    return {"architecture": "w2ner", "reason": "FGN holds these entities as well, but it tags more slowly"}


def _advise(by_type: Mapping[str, Mapping[str, int]]) -> list[str]:
    """On the types of the training data."""
    advice = []
    if len(by_type) > MANY_TYPES:
        advice.append(
            f"There are {len(by_type)} types. The CRF's time and the memory of W2NER's grid both grow with their "
            "number. If training is slow or runs out of memory, lower --window_size or merge types with --rename_types."
        )
    if rare := [label for label, row in by_type.items() if row["entities"] < FEW_EXAMPLES]:
        named = ", ".join(rare[:10]) + f" and {len(rare) - 10} more" * (len(rare) > 10)
        advice.append(
            f"These types have fewer than {FEW_EXAMPLES} examples, and may be learned poorly: {named}. Annotate more "
            "of them, merge them with --rename_types, or leave them out with --exclude_types."
        )
    return advice
