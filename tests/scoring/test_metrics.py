import random
from itertools import product

import evaluate
import pytest
from helpers import CORPUS, document, random_corpus
from seqeval.metrics import classification_report

from hf_w2fgn import METRIC_PATH, score_entities
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.scoring.comparing.comparison import compare_scores
from hf_w2fgn.scoring.matching import judge_documents
from hf_w2fgn.scoring.significance import f1_interval


def test_type_and_every_fragment_must_match():
    gold = document("a b c d", ("X", "a", "c"), ("X", "b"), ("Y", "d"))["entities"]
    found = document("a b c d", ("X", "a b c"), ("X", "b"), ("X", "b"), ("Z", "d"), ("Z", "a"))["entities"]
    scores = score_entities([found, []], [gold, []])
    assert (scores["precision"], scores["recall"], scores["f1"]) == (1 / 4, 1 / 3, 2 / 7)
    assert {label: row["f1"] for label, row in scores["by_type"].items()} == {"X": 0.5, "Y": 0.0, "Z": 0.0}


def test_records_and_bare_offsets_are_scored_too():
    assert score_entities([[{"entity_group": "LOC", "start": 14, "end": 18}]], [CORPUS[3]])["f1"] == 1
    assert score_entities([[]], [[]])["f1"] == 0


def test_documents_must_pair_up():
    with pytest.raises(InputError, match="1 documents but 6"):
        score_entities([[]], CORPUS)
    with pytest.raises(InputError, match="Document 1"):
        score_entities(CORPUS[::-1], CORPUS)


def test_kinds_and_errors():
    text = "a b c d e f g h i"
    gold = document(text, ("X", "a", "c"), ("X", "d e"), ("Y", "e"), ("X", "g"), ("Y", "h"))
    found = document(text, ("X", "a b c"), ("X", "d e"), ("Y", "g"), ("X", "i"))
    scores = score_entities([found], [gold])
    assert scores["error_kinds"] == {"missed": 2, "spurious": 1, "wrong type": 1, "wrong boundary": 0, "wrong gap": 1}
    counts = {kind: (row["correct"], row["predicted"], row["gold"]) for kind, row in scores["by_kind"].items()}
    assert counts == {"flat": (0, 3, 2), "nested": (1, 1, 2), "discontinuous": (0, 0, 1)}


def noisy(corpus, seed, rate):
    generator = random.Random(seed)
    changed = [{"entity_group": "A"}, {"spans": [[0, 1]]}]
    return [
        [e | generator.choice(changed) if generator.random() < rate else e for e in row["entities"]] for row in corpus
    ]


def test_every_entity_has_one_verdict():
    gold = random_corpus(0, 300)
    scores = score_entities(noisy(gold, 0, 0.5), gold)
    errors = scores["error_kinds"]
    paired = scores["correct"] + errors["wrong type"] + errors["wrong boundary"] + errors["wrong gap"]
    assert min(errors[kind] for kind in ("missed", "spurious", "wrong type", "wrong boundary")) > 0
    assert (paired + errors["missed"], paired + errors["spurious"]) == (scores["gold"], scores["predicted"])


@pytest.mark.parametrize("seed", range(3))
def test_flat_scores_agree_with_seqeval(read, seed):
    generator, tags = random.Random(seed), ["O", "O", "B-X", "I-X", "B-Y", "I-Y", "I-geo-loc"]
    gold = [generator.choices(tags, k=generator.randrange(1, 12)) for _ in range(100)]
    found = [[generator.choice(tags) if generator.random() < 0.2 else tag for tag in row] for row in gold]
    files = ["\n".join("".join(f"word {tag}\n" for tag in row) for row in side) for side in (found, gold)]
    scores = score_entities(*map(read, files))
    expected = classification_report(gold, found, output_dict=True)
    for name, row in {"micro avg": scores, "macro avg": scores["macro"], **scores["by_type"]}.items():
        theirs = [expected[name][measure] for measure in ("precision", "recall", "f1-score")]
        assert [row["precision"], row["recall"], row["f1"]] == pytest.approx(theirs)


def test_the_interval_is_seeded_and_as_wide_as_theory_says():
    gold = [[{"entity_group": "X", "start": 0, "end": 1}]] * 400
    found = gold[:320] + [[{"entity_group": "Y", "start": 0, "end": 1}]] * 80
    judged = judge_documents(found, gold)
    margin = 1.96 * (0.8 * 0.2 / 400) ** 0.5
    assert f1_interval(judged) == pytest.approx([0.8 - margin, 0.8 + margin], abs=0.005)
    assert f1_interval(judged, samples=50) == f1_interval(judged, samples=50) != f1_interval(judged, samples=50, seed=1)


def test_the_paired_test_equals_enumeration_of_all_swaps():
    gold = random_corpus(2, 8)
    systems = noisy(gold, 1, 0.1), noisy(gold, 2, 0.7)

    def difference(swaps):
        sides = [[systems[swap != side][row] for row, swap in enumerate(swaps)] for side in (0, 1)]
        return score_entities(sides[0], gold)["f1"] - score_entities(sides[1], gold)["f1"]

    differences = [difference(swaps) for swaps in product((0, 1), repeat=8)]
    exact = sum(abs(other) >= abs(differences[0]) - 1e-12 for other in differences) / 256
    result = compare_scores(*(judge_documents(system, gold) for system in systems), samples=5000)
    assert 0 < exact < 0.5 and result["p_value"] == pytest.approx(exact, abs=0.02)
    assert result["interval"][0] < result["difference"] == pytest.approx(differences[0])
    same = compare_scores(*[judge_documents(gold, gold)] * 2)
    assert (same["difference"], same["interval"], same["p_value"]) == (0, [0, 0], 1)


def test_the_evaluate_module_loads_offline(tmp_path):
    metric = evaluate.load(METRIC_PATH, cache_dir=str(tmp_path))
    gold = random_corpus(0, 20)
    found = noisy(gold, 0, 0.3)
    metric.add(prediction=found[0], reference=gold[0])
    assert metric.compute(predictions=found[1:], references=gold[1:]) == score_entities(found, gold)
