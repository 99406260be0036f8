import random
from itertools import permutations

from hf_w2fgn.core.entities import Entity, Relation
from hf_w2fgn.scoring.relations import score_relations


def entities(types, *relations):
    """An entity for each letter of `types` but "-". A relation is its subject's place, its type and its object's."""

    def of(subject):
        own = ((name, target) for source, name, target in relations if source == subject)
        return tuple(Relation(name, types[at], "", ((2 * at, 2 * at + 1),)) for name, at in own)

    return [Entity(label, ((2 * at, 2 * at + 1),), relations=of(at)) for at, label in enumerate(types) if label != "-"]


def test_a_relation_needs_its_type_its_direction_and_both_entities():
    gold = entities("AB", (0, "dose", 1))
    wrong = [entities("AB", (1, "dose", 0)), entities("AB", (0, "route", 1)), entities("AA", (0, "dose", 1))]
    scores = score_relations([gold, *wrong, entities("A-", (0, "dose", 1))], [gold] * 5)
    assert [scores[name] for name in ("correct", "predicted", "gold", "precision", "recall")] == [1, 4, 5, 1 / 4, 1 / 5]
    assert {name: (row["predicted"], row["f1"]) for name, row in scores["by_type"].items()} == {
        "dose": (3, 1 / 4),
        "route": (1, 0),
    }
    assert score_relations([[]], [[]])["f1"] == 0


def random_side(generator):
    types = "".join(generator.choices("AB-", [6, 1, 1], k=4))
    pairs = generator.choices(list(permutations(range(4), 2)), k=generator.randrange(8))
    return types, [(source, generator.choice("rs"), target) for source, target in pairs]


def test_the_counts_are_those_of_sets_of_triples():
    generator = random.Random(0)
    sides = [[random_side(generator) for _ in range(200)] for _ in range(2)]
    found, gold = (
        {(n, a, t[a], name, b, t[b]) for n, (t, own) in enumerate(side) for a, name, b in own if "-" not in t[a] + t[b]}
        for side in sides
    )
    scores = score_relations(*([entities(types, *own) for types, own in side] for side in sides))
    assert (scores["correct"], scores["predicted"], scores["gold"]) == (len(found & gold), len(found), len(gold))
    assert scores["correct"] > 10
