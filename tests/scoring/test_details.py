"""Attributes, codes and relations in the report and in the list of errors."""

import json
import random

import pytest
from predictions import entities, random_side

from hf_w2fgn import evaluate_entities, list_errors, summarize_runs, write_corpus
from hf_w2fgn.core.documents import Document
from hf_w2fgn.scoring.codes import is_right_code

TEXT = "a b c d e f g h"


def related(types, *relations):
    return Document(TEXT, entities(types, *relations))


def carrying(*fields):
    """An entity for each word whose fields are not None."""
    found = [
        {"entity_group": "X", "start": 2 * i, "end": 2 * i + 1} | extra
        for i, extra in enumerate(fields)
        if extra is not None
    ]
    return {"text": TEXT, "entities": found}


def coded(*codes):
    return carrying(*(code if code is None else {"code": code or None} for code in codes))


def values(found, gold):
    return [(row["kind"], row["gold_value"], row["predicted_value"]) for row in list_errors([found], [gold])]


@pytest.mark.parametrize(
    ("predicted", "gold", "right"),
    [
        ("A", "A", True),
        ("B", "A|B", True),
        ("B|A", "A | B", True),
        ("A|B", "A", False),
        ("A", "AB", False),
        (None, "A|", False),
    ],
)
def test_a_code_is_right_if_it_is_among_the_golds(predicted, gold, right):
    assert is_right_code(predicted, gold) is right


def test_codes_on_the_entities_that_match_and_end_to_end():
    gold, found = coded("A", "B|C", "D", "E", "", "F", None), coded("A", "C", "X", "", "Y", None, "Z")
    found["entities"][2] |= {"code_name": "ex", "code_score": 0.4}
    found["entities"].append({"entity_group": "never coded", "start": 14, "end": 15, "code": "Q"})
    codes = evaluate_entities([found], [gold], samples=1)["codes"]
    whole, single = codes.pop("end_to_end"), codes.pop("single_codes")
    assert (single["precision"], single["recall"]) == (2 / 3, 2 / 5)  # B is missed, though its entity counts as right
    assert codes == {"accuracy": 0.5, "correct": 2, "matched": 4, "no_code": 1}
    assert (whole["precision"], whole["recall"]) == (2 / 4, 2 / 5)
    assert values(found, gold)[3:] == [("wrong code", "D", "X ex"), ("wrong code", "E", None)]
    assert list_errors([found], [gold])[3]["score"] == 0.4


def test_each_wrong_attribute_is_an_error():
    gold = carrying(
        {"attributes": {"negated": True, "time": "past", "rare": True}}, {"attributes": {"negated": False}}, {}
    )
    found = carrying({"attributes": {"time": "now"}}, {"attributes": {"own": True}}, {"attributes": {"negated": True}})
    assert [row[1:] for row in values(found, gold)] == [
        ("negated", "no negated"),
        ("time: past", "time: now"),
        ("no negated", "negated"),
    ]


def test_each_wrong_relation_is_one_row_of_its_kind():
    gold = related("AAAAAA", (0, "r", 1), (0, "r", 2), (1, "r", 2), (2, "r", 3), (3, "r", 5))
    found = related("AAAAAB", (0, "r", 1), (0, "s", 2), (2, "r", 1), (3, "r", 4), (4, "r", 5))
    assert values(found, gold)[1:] == [
        ("wrong relation type", "r → A: c [[4, 5]]", "s → A: c [[4, 5]]"),
        ("wrong direction", "r → A: c [[4, 5]]", "r → A: b [[2, 3]]"),
        ("missed relation", "r → A: d [[6, 7]]", None),
        ("relation of a missed entity", "r → A: f [[10, 11]]", None),
        ("spurious relation", None, "r → A: e [[8, 9]]"),
        ("relation of a wrong entity", None, "r → B: f [[10, 11]]"),
    ]
    report = evaluate_entities([found], [gold], samples=1)
    assert (report["relations"]["f1"], report["relations"]["by_type"]["r"]["precision"]) == (1 / 5, 1 / 4)
    assert list(report["detail_errors"].values()) == [1] * 6


def test_the_listed_relations_add_up_to_the_counts():
    generator = random.Random(1)
    found, gold = ([related(types, *links) for types, links in map(random_side, [generator] * 150)] for _ in range(2))
    scores, rows = evaluate_entities(found, gold, samples=1)["relations"], list_errors(found, gold)
    for side in ("gold", "predicted"):
        assert sum(row[f"{side}_value"] is not None for row in rows) == scores[side] - scores["correct"] > 0


def test_a_relation_goes_with_an_entity_that_is_not_scored():
    row = related("ABC", (0, "r", 1), (0, "r", 2), (2, "r", 1)).to_dict()
    assert evaluate_entities([row], [row], types=["A", "B"], samples=1)["relations"]["predicted"] == 1
    assert evaluate_entities([row], [row | {"annotated_types": ["A", "C"]}], samples=1)["relations"]["gold"] == 1


@pytest.fixture
def rich():
    row = related("AB", (0, "dose", 1)).to_dict()
    row["entities"][0] |= {"code": "C1", "attributes": {"negated": True}}
    return row


def test_what_one_side_lacks_altogether_makes_no_errors(rich):
    bare = related("AB")
    assert values(bare, rich) == values(rich, bare) == []
    lacking, extra = evaluate_entities([bare], [rich], samples=1), evaluate_entities([rich], [bare], samples=1)
    assert (lacking["codes"]["accuracy"], lacking["relations"]["f1"], lacking["detail_errors"]) == (0, 0, {})
    assert extra["codes"] is extra["relations"] is None
    mean = summarize_runs([lacking, extra, evaluate_entities([rich], [rich], samples=1)])["mean"]
    assert mean["codes"]["accuracy"] == mean["codes"]["end_to_end"]["f1"] == mean["relations"]["f1"] == 0.5


def test_the_command_prints_them(w2fgn, rich, tmp_path):
    write_corpus([rich], gold := tmp_path / "gold.jsonl")
    write_corpus([related("AB").to_dict()], bare := tmp_path / "bare.jsonl")
    out = " ".join(w2fgn("evaluate", gold, gold, "--samples=1")[1].split())
    assert "accuracy 100.00 on the 1 entities that match" in out and "dose 100.00 100.00 100.00 1 1" in out
    out = w2fgn("evaluate", bare, gold, "--samples=1")[1]
    assert "w2fgn link" in out and "--relations" in out and "accuracy" not in out
    assert "(relations) 50.00 ± 70.71" in " ".join(w2fgn("evaluate", bare, gold, gold, "--samples=1")[1].split())
    assert json.loads(w2fgn("evaluate", gold, gold, "--samples=1", "--json")[1])["relations"]["recall"] == 1
