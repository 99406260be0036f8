import numpy as np
import pytest
from helpers import random_corpus
from predictions import DOSED, perturbed

from hf_w2fgn import evaluate_entities, score_entities


def test_each_difference_and_interval_is_that_of_scoring_the_drawn_documents():
    gold = random_corpus(0, 25)
    new, old = perturbed(gold, 1), perturbed(gold, 2)

    def differences(drawn):
        sides = [score_entities([side[i] for i in drawn], [gold[i] for i in drawn]) for side in (new, old)]
        rows = [{"": side} | {f"{name}.": row for name, row in side["by_type"].items()} for side in sides]
        return {
            group + measure: rows[0].get(group, {}).get(measure, 0) - rows[1].get(group, {}).get(measure, 0)
            for group in ("", "A.", "b-c.", "症状.")
            for measure in ("precision", "recall", "f1")
        }

    (compared,) = evaluate_entities(new, iter(gold), compare={"old": old}, samples=10, seed=3)["comparisons"]
    generator, changes = np.random.default_rng(3), compared["differences"]
    samples = [differences(generator.integers(25, size=25)) for _ in range(10)]
    assert {name: change["difference"] for name, change in changes.items()} == pytest.approx(differences(range(25)))
    for name, change in changes.items():
        assert change["interval"] == pytest.approx(np.quantile([sample[name] for sample in samples], [0.025, 0.975]))
    assert changes["f1"]["interval"] == pytest.approx(compared["interval"])
    assert (falls := [change["difference"] for change in changes.values()]) == sorted(falls) and falls[0] < 0


def test_a_model_that_lost_its_relations_and_codes_is_worse():
    bare = [entity | {"code": None, "relations": None} for entity in DOSED["entities"]]
    (compared,) = evaluate_entities([bare], [DOSED], compare={"old": [DOSED]}, samples=1)["comparisons"]
    assert [compared["differences"][name]["difference"] for name in ("f1", "codes.f1", "relations.recall")] == [
        0,
        -1,
        -1,
    ]
