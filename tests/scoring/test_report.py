import csv
from statistics import stdev

import pandas as pd
import pytest
from helpers import CORPUS, document, random_corpus
from predictions import perturbed

from hf_w2fgn import calibration_error, evaluate_entities, list_errors, score_entities, summarize_runs, write_errors
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.scoring.bands import precision_recall_curve
from hf_w2fgn.scoring.matching import judge_documents

TEXT = "a b c d e f g h i"
GOLD = document(TEXT, ("X", "a", "c"), ("X", "d e"), ("Y", "f"), ("X", "g"), ("Y", "h")) | {"id": "one"}
FOUND = document(TEXT, ("X", "a b c"), ("X", "e"), ("Y", "f"), ("Y", "g"), ("X", "i"))["entities"]
FOUND = [entity | {"score": score} for entity, score in zip(FOUND, [0.3, 0.5, 0.9, 0.7, 0.99], strict=True)]


def test_each_error_is_one_row_of_its_kind():
    rows = list_errors([FOUND], [GOLD])
    assert [(row["kind"], row["gold_text"], row["predicted_text"], row["score"]) for row in rows] == [
        ("wrong gap", "a … c", "a b c", 0.3),
        ("wrong boundary", "d e", "e", 0.5),
        ("wrong type", "g", "g", 0.7),
        ("missed", "h", None, None),
        ("spurious", None, "i", 0.99),
    ]
    assert (rows[1]["document_id"], rows[1]["context"]) == ("one", "a b c «d e» f g h i")
    assert [row["likely_slip"] for row in rows] == [False] * 4 + [True]


def test_the_report_of_one_document():
    report = evaluate_entities([FOUND], [GOLD])
    assert report.items() >= score_entities([FOUND], [GOLD]).items()
    assert list(report["error_kinds"].values()) == [1] * 5
    assert report["confusion"] == {"types": ["X", "Y"], "counts": [[2, 1, 0], [0, 1, 1], [1, 0, 0]]}
    assert (report["f1"], report["overlap"]["f1"], report["overlap"]["by_type"]["X"]["recall"]) == (0.2, 0.6, 2 / 3)
    assert report["most_missed"] == [{"type": "Y", "text": "h", "count": 1}]


def test_an_overlap_counts_once_and_whatever_other_types_lie_there():
    def correct(found, gold):
        return evaluate_entities([document(TEXT, *found)], [document(TEXT, *gold)])["overlap"]["correct"]

    assert correct([("X", "a b c")], [("X", "a"), ("X", "c")]) == 1
    assert correct([("X", "a b")], [("Y", "a b"), ("X", "a")]) == 1
    assert correct([("X", "b")], [("X", "a", "c")]) == 0


@pytest.mark.parametrize("seed", range(2))
def test_the_counts_agree_with_each_other(seed):
    gold = random_corpus(seed, 300)
    found = perturbed(gold, seed)
    report = evaluate_entities(found, gold, samples=1)
    kinds, counts = [row["kind"] for row in list_errors(found, gold)], report["confusion"]["counts"]
    assert report["error_kinds"] == {kind: kinds.count(kind) for kind in kinds}
    for number, (label, row) in enumerate(report["by_type"].items()):
        assert (sum(counts[number]), sum(line[number] for line in counts)) == (row["gold"], row["predicted"])
        lenient = report["overlap"]["by_type"][label]
        assert (lenient["gold"], lenient["predicted"]) == (row["gold"], row["predicted"])
        assert row["correct"] < counts[number][number] <= lenient["correct"]
    assert evaluate_entities(pd.Series(found), pd.DataFrame(gold), samples=1) == report


def test_slips_that_the_gold_labels_elsewhere_come_first():
    gold = [document("Oslo and Rome"), document("in OSLO", ("LOC", "OSLO"))]
    oslo, rome = document("Oslo and Rome", ("LOC", "Oslo"), ("LOC", "Rome"))["entities"]
    unsure = {"entity_group": "LOC", "start": 0, "end": 2, "score": 0.94}
    slips = evaluate_entities([[oslo | {"score": 0.95}, rome | {"score": 1}], [unsure]], gold)["likely_slips"]
    assert [(slip["text"], slip["labelled_elsewhere"], slip["document_id"]) for slip in slips] == [
        ("Oslo", 1, 1),
        ("Rome", 0, 1),
    ]
    listed = [[oslo | {"score": 1.0}], []]
    assert evaluate_entities(listed, gold)["likely_slips"] == [] and not list_errors(listed, gold)[0]["likely_slip"]


def test_the_csv_is_safe_in_a_spreadsheet(tmp_path):
    row = document('=1+1, "南京"\nb', ("@T", '=1+1, "南京"\nb')) | {"id": "-2"}
    write_errors([[]], [row], tmp_path / "errors.csv")
    assert (tmp_path / "errors.csv").read_bytes().startswith(b"\xef\xbb\xbfdocument_id,kind,")
    with (tmp_path / "errors.csv").open(encoding="utf-8-sig", newline="") as file:
        (read,) = csv.DictReader(file)
    cells = [read[name] for name in ("document_id", "gold_type", "gold_text", "gold_spans", "score")]
    assert cells == ["'-2", "'@T", "'" + row["text"], "[[0, 12]]", ""]


def test_thresholds_and_types():
    def counts(**options):
        report = evaluate_entities([FOUND], [GOLD], **options)
        return report["predicted"], report["gold"]

    assert [counts(threshold=0.7), counts(threshold={"Y": 0.8}), counts(types="Y")] == [(3, 5), (4, 5), (2, 2)]
    for options, cause in [({"threshold": 2}, "0 and 1"), ({"threshold": {"x": 1}}, "'x'"), ({"types": ["Z"]}, "'Z'")]:
        with pytest.raises(InputError, match=cause):
            counts(**options)
    with pytest.raises(InputError, match="no score"):
        evaluate_entities(CORPUS, CORPUS, threshold=0.5)
    with pytest.raises(InputError, match="needs the texts"):
        evaluate_entities([FOUND], [FOUND])


def test_each_point_of_the_curve_is_what_its_threshold_gives():
    gold = random_corpus(3, 30)
    found = perturbed(gold, 3)
    curve = precision_recall_curve(judge_documents(found, gold))
    assert [point[0] for point in curve] == sorted({e["score"] for row in found for e in row}, reverse=True)
    for threshold, precision, recall in curve:
        scores = score_entities([[e for e in row if e["score"] >= threshold] for row in found], gold)
        assert (scores["precision"], scores["recall"]) == (precision, recall)


def test_the_calibration_error():
    # The bins are {0.3}, {0.5}, {0.7} and {0.9, 0.99}, and only 0.9 is right.
    expected = (0.3 + 0.5 + 0.7 + 2 * abs(0.945 - 0.5)) / 5
    assert calibration_error([FOUND], [GOLD]) == pytest.approx(expected)
    assert evaluate_entities([FOUND], [GOLD])["calibration_error"] == pytest.approx(expected)
    halves = [e | {"score": score} for e, score in zip(FOUND[1:3], (0.45, 0.55), strict=True)]
    assert [calibration_error([halves], [GOLD], bins=bins) for bins in (1, 2)] == pytest.approx([0, 0.45])
    assert calibration_error([[FOUND[2] | {"score": 1.0}]], [GOLD]) == 0
    assert evaluate_entities(CORPUS, CORPUS)["calibration_error"] is None


def test_attributes_are_scored_on_the_entities_that_match():
    def row(*attributes):
        entities = [{"entity_group": "X", "start": 2 * i, "end": 2 * i + 1, "attributes": a} for i, a in attributes]
        return {"text": TEXT, "entities": entities}

    yes, no = {"negated": True}, {"negated": False}
    gold = row((0, yes | {"time": "past"}), (1, yes | {"time": "past"}), (2, {"time": "now"}), (3, no), (4, yes))
    found = row((0, yes | {"time": "past"}), (1, no | {"time": "now"}), (2, yes), (3, yes | {"extra": True}), (5, yes))
    scores = evaluate_entities([found], [gold])["attributes"]
    assert list(scores) == ["negated", "time"]
    assert scores["negated"] == {"precision": 1 / 3, "recall": 0.5, "f1": 0.4, "correct": 1, "predicted": 3, "gold": 2}
    assert {value: counts["f1"] for value, counts in scores["time"]["by_value"].items()} == {"now": 0, "past": 2 / 3}
    assert (scores["time"]["precision"], scores["time"]["recall"]) == (0.5, 1 / 3)


def test_the_mean_and_spread_of_runs():
    runs = [evaluate_entities([FOUND], [GOLD]), evaluate_entities([GOLD], [GOLD], types=["X"])]
    summary = summarize_runs(runs)
    assert (summary["mean"]["f1"], summary["std"]["f1"]) == (0.6, stdev([0.2, 1]))
    assert summary["mean"]["overlap"]["f1"] == 0.8
    assert (summary["mean"]["by_type"]["Y"]["f1"], summary["std"]["by_type"]["Y"]["f1"]) == (0.5, None)
    with pytest.raises(InputError, match="two runs"):
        summarize_runs(runs[:1])
