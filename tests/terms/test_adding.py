import random

import pytest

from hf_w2fgn.core.entities import Entity, Relation
from hf_w2fgn.terms.adding import merge


def entity(label, *offsets, **others):
    return Entity(label, tuple(zip(offsets[::2], offsets[1::2], strict=True)), **others)


def test_what_both_found_is_one_entity():
    relations = (Relation("dose", "Dose", "", ((9, 12),)),)
    found = [entity("A", 0, 5, score=0.6, attributes={"negated": True}, relations=relations), entity("A", 0, 2)]
    kept, added = merge(found, [entity("A", 0, 5, score=1.0, code="C1")], allow_overlaps=True)
    both = entity("A", 0, 5, score=1.0, code="C1", attributes={"negated": True}, relations=relations)
    assert (kept, added) == ([both, found[1]], [])


@pytest.mark.parametrize(
    ("found", "match", "allow_overlaps", "stay"),
    [
        (entity("A", 0, 5), entity("A", 5, 9), False, "both"),
        (entity("A", 0, 9), entity("A", 5, 9), True, "model"),
        (entity("A", 5, 9), entity("A", 0, 9), True, "list"),
        (entity("A", 0, 9), entity("B", 5, 9), True, "both"),
        (entity("A", 0, 9), entity("B", 5, 9), False, "model"),
        (entity("A", 0, 9), entity("B", 0, 9), False, "list"),
        (entity("A", 0, 2, 8, 9), entity("A", 3, 7), False, "both"),
        (entity("A", 0, 2, 8, 9), entity("A", 0, 4), True, "list"),
    ],
)
def test_overlaps(found, match, allow_overlaps, stay):
    expected = [found] * (stay != "list"), [match] * (stay != "model")
    assert merge([found], [match], allow_overlaps=allow_overlaps) == expected


def test_where_nothing_may_overlap_a_term_with_two_types_gets_one():
    senses = [entity("A", 0, 5), entity("B", 0, 5)]
    assert merge([], senses, allow_overlaps=True) == ([], senses)
    assert merge([], senses, allow_overlaps=False) == ([], senses[:1])
    assert merge(senses[1:], senses, allow_overlaps=False) == (senses[1:], [])


def test_flat_entities_stay_flat_and_each_loses_only_to_one_as_long():
    chance = random.Random(0)

    def flat():
        cuts = sorted(chance.sample(range(20), 8))
        return [entity(chance.choice("AB"), *cuts[index : index + 2]) for index in range(0, 8, 2)]

    def overlap(a, b):
        return a.start < b.end and b.start < a.end

    for _ in range(200):
        found, matches = flat(), flat()
        kept, added = merge(found, matches, allow_overlaps=False)
        assert not any(overlap(a, b) for a in kept for b in added)
        for lost in (mention for mention in found + matches if mention not in kept + added):
            rivals = (rival for rival in (added if lost in found else found) if overlap(rival, lost))
            assert any(rival.end - rival.start >= lost.end - lost.start for rival in rivals)
