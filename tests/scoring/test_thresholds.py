import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from hf_w2fgn.core.decoding_candidates import Candidates, Found, SplitText
from hf_w2fgn.core.decoding_options import Aim, Calibration, Decoding
from hf_w2fgn.core.documents import Document
from hf_w2fgn.core.entities import WordEntity, make_entity
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.text_windows import plan_windows
from hf_w2fgn.core.text_words import split_words
from hf_w2fgn.scoring.annotated import scored_entities
from hf_w2fgn.scoring.calibration import fit_calibration
from hf_w2fgn.scoring.metrics import score_entities
from hf_w2fgn.scoring.thresholds import tune_decoding

TRUTH = Calibration(0.5, -0.7)
TYPES = ["A", "B", "rare"]


def made_up_dev(seed, count=120):
    """Too sure candidates, of which B's are right less often. A third of the documents have two windows."""
    generator, text = random.Random(seed), "a b c d e f g h"
    words, found, gold = split_words(text, "spaces"), [], []
    for number in range(count):
        windows = [range(5), range(3, 8)] if number % 3 == 0 else [range(8)]
        candidates = [
            WordEntity(
                tuple(range(start, start + generator.randint(1, 2))), label, Calibration(4).score(generator.random())
            )
            for start, label in zip(
                generator.sample(range(7), 5), generator.choices(TYPES, [30, 30, 1], k=5), strict=True
            )
        ]
        right = [e for e in candidates if generator.random() < TRUTH.score(e.score) * (0.6 if e.label == "B" else 1)]
        right += [WordEntity((7,), "A")] * (number % 10 == 0)  # which no threshold finds
        seen = [[e.shifted(-window.start) for e in candidates if set(e.words) <= set(window)] for window in windows]
        found.append(Candidates(SplitText(text, words, [], windows), list(map(Found, seen))))
        gold.append(
            Document(text).with_entities(make_entity(text, e.label, [words[i] for i in e.words]) for e in right)
        )
    return found, gold


def measured(dev, result, threshold, overlaps):
    decoding = Decoding("threshold", threshold, overlaps, calibration=Calibration(*result["calibration"]))
    scores = score_entities([found.entities(decoding) for found in dev[0]], dev[1])
    return {name: scores[name] for name in ("precision", "recall", "f1")}


def tune(dev, overlaps=True, **aim):
    found, gold = dev
    tagger = SimpleNamespace(forward=lambda *_, **__: found, processor=SimpleNamespace(entity_types=TYPES))
    return tune_decoding(
        tagger, [candidates.split for candidates in found], gold, Decoding(allow_overlaps=overlaps), Aim(**aim), 0.0
    ).report


@pytest.mark.parametrize(("right", "wrong"), [(0.35, 0.15), (0.95, 0.65), (0.9, 0.1)])
def test_scores_are_calibrated_and_a_perfect_f1_gives_a_half(right, wrong):
    split = SplitText("a b", [(0, 1), (2, 3)], [], [range(2)])
    found = Candidates(split, [Found([WordEntity((0,), "A", right), WordEntity((1,), "A", wrong)])])
    result = tune(([found] * 100, [Document("a b", [make_entity("a b", "A", [(0, 1)])])] * 100))
    scale = Calibration(*result["calibration"])
    assert scale.score(wrong) < 0.2 < result["threshold"] == 0.5 < 0.8 < scale.score(right)


def test_the_fit_finds_the_true_scale():
    generator = np.random.default_rng(0)
    raw = [Calibration(6).score(chance) for chance in generator.random(5000)]
    right = [generator.random() < TRUTH.score(score) for score in raw]
    assert fit_calibration(list(zip(raw, right, strict=True))) == pytest.approx(TRUTH, abs=0.1)


@pytest.mark.parametrize(("raw", "right"), [([], []), ([1.0] * 9, [True] * 9), ([1.0, 0.1] * 50, [False, True] * 50)])
def test_any_sample_gives_a_rising_scale(raw, right):
    slope, shift = fit_calibration(list(zip(raw, right, strict=True)))
    assert 0 < slope < 5 and abs(shift) < 5


@pytest.mark.parametrize("overlaps", [True, False])
def test_the_table_is_what_decoding_gives_and_the_threshold_is_half_its_best_f1(overlaps):
    result = tune(dev := made_up_dev(0), overlaps)
    for row in result["table"]:
        assert measured(dev, result, row["threshold"], overlaps).items() <= row.items()
    best = max(row["f1"] for row in result["table"])
    assert result["threshold"] == pytest.approx(best / 2, abs=0.025)
    assert result["scores"]["f1"] > max(best - 0.02, result["table"][0]["f1"])


def test_the_threshold_hardly_changes_with_the_dev_sample():
    results = [tune(made_up_dev(seed, 60)) for seed in range(12)]
    bumps = [max(result["table"], key=lambda row: row["f1"])["threshold"] for result in results]
    assert 2 * np.std([result["threshold"] for result in results]) < np.std(bumps)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("measure", "least"), [("recall", 0.85), ("precision", 0.7)])
def test_an_aim_is_reached_at_about_the_best_f1_that_it_allows(seed, measure, least):
    result = tune(dev := made_up_dev(seed), **{f"min_{measure}": least})
    scores = measured(dev, result, result["threshold"], True)
    assert result["met"] and scores[measure] >= least
    assert scores["f1"] > max(row["f1"] for row in result["table"] if row[measure] >= least) - 0.02


def test_an_aim_out_of_reach_is_not_met():
    assert not tune(made_up_dev(0), min_recall=0.99)["met"]


def test_types_with_enough_entities_get_their_own_threshold():
    dev = made_up_dev(0, 400)
    common, result = tune(dev), tune(dev, by_type=True)
    assert result["threshold"]["A"] < result["threshold"]["B"] and result["threshold"]["rare"] == common["threshold"]
    assert [note.split()[0] for note in result["notes"]] == ["rare"]
    assert measured(dev, result, result["threshold"], True)["f1"] == result["scores"]["f1"] > common["scores"]["f1"]


@pytest.mark.parametrize(
    "aim", [{"min_recall": 80}, {"min_precision": float("nan")}, {"min_recall": 0.5, "min_precision": 0.5}]
)
def test_a_bad_aim_is_named(aim):
    with pytest.raises(InputError, match=next(iter(aim))):
        Aim(**aim)


def test_types_that_a_document_is_not_annotated_for_play_no_part():
    found, gold = made_up_dev(0, 60)
    gold = [replace(doc, annotated_types=[None, (), ("A",), ("B",)][number % 4]) for number, doc in enumerate(gold)]
    result = tune((found, gold), by_type=True)
    assert result["scores"].items() >= measured((found, gold), result, result["threshold"], True).items()
    unfinished = [doc.with_entities(scored_entities(doc.entities, doc.annotated_types)) for doc in gold]
    assert unfinished != gold and tune((found, unfinished), by_type=True) == result
    with pytest.raises(InputError, match="term list"):
        tune((found, [replace(doc, annotated_types=()) for doc in gold]))


@pytest.mark.parametrize("seed", range(20))
def test_the_table_of_a_long_document_is_what_each_threshold_gives(seed):
    """Each window has candidates of its own, some with gaps, and some that its edges cut."""
    generator, text, overlaps = random.Random(seed), "a " * 120, seed % 2 == 0
    words, breaks = split_words(text, "spaces"), sorted(generator.sample(range(1, 120), seed % 5 * 4))
    windows = plan_windows([1] * 120, breaks, size=20, overlap=seed % 4 * 3, room=50)
    starts = generator.sample(range(115), 35)
    pool = [tuple(sorted({start, *generator.sample(range(start, start + 5), seed % 3 + 1)})) for start in starts]
    found = []
    for window in windows:
        seen = {tuple(word - window.start for word in indices if word in window) for indices in pool} - {()}
        found.append(
            Found([WordEntity(indices, generator.choice("AAB"), generator.random()) for indices in sorted(seen)])
        )
    candidates = Candidates(SplitText(text, words, [], windows, breaks), found)
    right = candidates.entities(Decoding("threshold", 0.3))
    dev = [candidates], [Document(text).with_entities(e for e in right if generator.random() < e.score)]
    result = tune(dev, overlaps)
    for row in result["table"]:
        assert row.items() >= measured(dev, result, row["threshold"], overlaps).items()
