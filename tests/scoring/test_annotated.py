import json
import random

import evaluate
import pandas as pd
import pytest
from helpers import CORPUS, document, random_corpus
from predictions import perturbed

from hf_w2fgn import METRIC_PATH, evaluate_entities, list_errors, score_entities, show_entities, write_corpus
from hf_w2fgn.core.errors import InputError

PARTS = [None, [], ["A"], ["b-c", "症状"]]
LISTED = [row | {"annotated_types": []} for row in CORPUS]


def partly_annotated(seed):
    """Predictions and gold, and both again with all that cannot be judged taken out."""
    generator = random.Random(seed)
    gold = [row | {"annotated_types": generator.choice(PARTS)} for row in random_corpus(seed, 60)]
    found = perturbed(gold, seed)

    def cut(row, entities):
        kept = [e for e in entities if e["entity_group"] in (row["annotated_types"] or [e["entity_group"]])]
        return {"id": row["id"], "text": row["text"], "entities": kept}

    pairs = [(guess, row) for guess, row in zip(found, gold, strict=True) if row["annotated_types"] != []]
    return (found, gold), ([cut(row, guess) for guess, row in pairs], [cut(row, row["entities"]) for _, row in pairs])


@pytest.mark.parametrize("seed", range(2))
def test_other_types_count_nowhere(seed):
    (found, gold), by_hand = partly_annotated(seed)
    report = evaluate_entities(*by_hand, by_score=True, samples=20)
    assert evaluate_entities(found, gold, by_score=True, samples=20) == report
    assert evaluate_entities(found, pd.DataFrame(gold), by_score=True, samples=20) == report
    assert list_errors(found, gold) == list_errors(*by_hand)
    assert 0 < report["gold"] < score_entities(found, [row["entities"] for row in gold])["gold"]


def test_the_evaluate_module_takes_them_a_document_at_a_time(tmp_path):
    (found, gold), by_hand = partly_annotated(0)
    metric = evaluate.load(METRIC_PATH, cache_dir=str(tmp_path))
    for prediction, reference in zip(found, gold, strict=True):
        metric.add(prediction=prediction, reference=reference)
    assert metric.compute() == score_entities(*by_hand)


def test_a_document_keeps_its_number():
    gold = [LISTED[0], document("a b", ("X", "a"), ("Y", "b")) | {"annotated_types": ["X"]}]
    assert [(row["document_id"], row["gold_text"]) for row in list_errors([[], []], gold)] == [(2, "a")]


@pytest.mark.parametrize("call", [score_entities, evaluate_entities, list_errors, show_entities])
def test_labels_from_a_term_list_are_no_gold(call):
    with pytest.raises(InputError, match=r"term list.*complete"):
        call(CORPUS, LISTED)
    with pytest.raises(InputError, match="must be a list"):
        call(CORPUS, [row | {"annotated_types": "LOC"} for row in CORPUS])


def test_the_commands_refuse_them_before_they_load_a_model(w2fgn, tmp_path):
    write_corpus(LISTED, listed := tmp_path / "listed.jsonl")
    for command in (["evaluate"], ["tune", "--output_dir", tmp_path / "new"]):
        status, _, log = w2fgn(*command, tmp_path / "no-model", listed)
        assert status == 2 and "term list" in log


def test_on_the_side_of_the_predictions_they_mean_nothing(w2fgn, corpus_file, tmp_path, caplog):
    write_corpus(LISTED, listed := tmp_path / "listed.jsonl")
    for flags in ([], ["--rename_types", "LOC=Place"]):
        scores = json.loads(w2fgn("evaluate", "--predictions", listed, corpus_file, "--json", *flags)[1])
        assert (scores["f1"], scores["gold"]) == (1, 11)
    write_corpus([LISTED[0], CORPUS[1] | {"annotated_types": ["LOC"]}, *CORPUS[2:]], partial := tmp_path / "some.jsonl")
    scores = json.loads(w2fgn("evaluate", "--predictions", listed, partial, "--json")[1])
    assert (scores["f1"], scores["gold"], scores["documents"]) == (1, 6, 5)
    assert "2 of 6 documents" in caplog.text and "leaves out 5 of 11" in caplog.text
