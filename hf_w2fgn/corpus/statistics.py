"""What a corpus holds, what each model would lose of it, and which model suits."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from ..core.entities import KINDS, WordEntity, entity_key, entity_kinds, locate_entities
from ..core.grid import GridScheme
from ..core.tags import TagScheme
from ..core.words import choose_word_rule, split_words
from .source import Record


def inspect_corpora(splits: Mapping[str, Sequence[Record]], word_rule: str | None = None) -> dict[str, Any]:
    """Describe all the splits together and, if there are several, each one and the texts that two share."""
    records = [record for split in splits.values() for record in split]
    usual_rule = choose_word_rule(record["text"] for record in next(iter(splits.values())))
    word_rule = word_rule or usual_rule
    report = describe_corpus(records, word_rule)
    report["suggestion"] = _suggest(report, chinese=usual_rule == "characters")
    if len(splits) > 1:
        report["splits"] = {name: describe_corpus(split, word_rule) for name, split in splits.items()}
        texts = {name: Counter(record["text"] for record in split) for name, split in splits.items()}
        report["overlap"] = [
            {
                "first": first,
                "second": second,
                "documents": sum(count for text, count in texts[second].items() if text in texts[first]),
                "new_types": sorted(report["splits"][second]["by_type"].keys() - report["splits"][first]["by_type"]),
            }
            for first, second in combinations(splits, 2)
        ]
    return report


def describe_corpus(records: Sequence[Record], word_rule: str) -> dict[str, Any]:
    by_type: dict[str, Counter[str]] = {}
    counts: Counter[str] = Counter()
    lengths, extents = [], []
    labellings: dict[str, set[frozenset[Any]]] = {}
    mention_types: dict[str, set[str]] = {}
    for record in records:
        text, entities = record["text"], record["entities"]
        words = split_words(text, word_rule)
        exact, inexact = locate_entities(entities, words)
        lengths.append(len(words))
        extents += [entity.extent for entity in exact + inexact]
        labellings.setdefault(text, set()).add(frozenset(map(entity_key, entities)))
        for entity, kind in zip(entities, entity_kinds(entities), strict=True):
            by_type.setdefault(entity["entity_group"], Counter()).update(["entities", kind])
            mention_types.setdefault(entity["word"], set()).add(entity["entity_group"])
        counts["inside"] += len(entities) - len(exact)
        counts["grid"] += len(GridScheme([]).partition(exact)[1])
        counts["crf"] += len(TagScheme([]).partition(exact)[1])
        counts["invented"] += sum(map(_count_invented, _clusters(exact)))
    names = ("entities", *KINDS)
    conflicting = [text for text, versions in labellings.items() if len(versions) > 1]
    ambiguous = [word for word, types in mention_types.items() if len(types) > 1]
    return {
        "documents": len(records),
        "without_entities": sum(not record["entities"] for record in records),
        **{name: sum(own[name] for own in by_type.values()) for name in names},
        "by_type": {label: {name: by_type[label][name] for name in names} for label in sorted(by_type)},
        "word_rule": word_rule,
        "document_words": _spread(lengths),
        "entity_words": _spread(extents),
        "duplicates": len(records) - len(labellings),
        "conflicting_texts": {"count": len(conflicting), "examples": conflicting[:3]},
        "mentions_with_several_types": {"count": len(ambiguous), "examples": ambiguous[:3]},
        "inside_a_word": counts["inside"],
        "grid": {"lost": counts["grid"], "invented": counts["invented"]},
        "crf": {"lost": counts["crf"], "invented": 0},  # tags spell only what was put in
    }


def _clusters(entities: Sequence[WordEntity]) -> Iterator[list[WordEntity]]:
    """Groups whose extents overlap, so that a long document needs no grid of its own size."""
    cluster: list[WordEntity] = []
    reach = -1
    for entity in sorted(entities):
        if entity.words[0] > reach and cluster:
            yield cluster
            cluster = []
        cluster.append(entity)
        reach = max(reach, entity.words[-1])
    yield cluster


def _count_invented(cluster: Sequence[WordEntity]) -> int:
    if all(entity.extent == len(entity.words) for entity in cluster):
        return 0  # only a gap lets a path branch
    places = {word: place for place, word in enumerate(sorted({word for entity in cluster for word in entity.words}))}
    entities = [entity._replace(words=tuple(map(places.__getitem__, entity.words))) for entity in cluster]
    scheme = GridScheme(sorted({entity.label for entity in cluster}))
    with warnings.catch_warnings(action="ignore"):  # the decoder's warning blames a model, and there is none here
        spelled = scheme.decode_classes(scheme.encode(len(places), entities))
    return len({entity.words for entity in spelled} - {entity.words for entity in entities})


def _spread(values: Sequence[int]) -> dict[str, int]:
    ordered = sorted(values) or [0]
    return {"median": ordered[len(ordered) // 2], "p99": ordered[len(ordered) * 99 // 100], "max": ordered[-1]}


def _suggest(report: Mapping[str, Any], *, chinese: bool) -> dict[str, str]:
    if (more := report["crf"]["lost"] - report["grid"]["lost"]) > 0:
        return {"architecture": "w2ner", "reason": f"a CRF would lose {more} entities that the grid holds"}
    if chinese:
        return {"architecture": "fgn", "reason": "it is made for flat entities in Chinese; w2ner holds them as well"}
    return {"architecture": "w2ner", "reason": "a CRF holds these entities as well, but FGN's glyphs are for Chinese"}
