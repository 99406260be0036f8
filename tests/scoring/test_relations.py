import random

from predictions import entities, random_side

from hf_w2fgn.scoring.relations import score_relations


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


def test_the_counts_are_those_of_sets_of_triples():
    generator = random.Random(0)
    sides = [[random_side(generator) for _ in range(200)] for _ in range(2)]
    found, gold = (
        {
            (n, a, t[a], name, b, t[b])
            for n, (t, links) in enumerate(side)
            for a, name, b in links
            if "-" not in t[a] + t[b]
        }
        for side in sides
    )
    scores = score_relations(*([entities(types, *links) for types, links in side] for side in sides))
    assert (scores["correct"], scores["predicted"], scores["gold"]) == (len(found & gold), len(found), len(gold))
    assert scores["correct"] > 10
