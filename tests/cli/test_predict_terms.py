import json
from pathlib import Path
from unittest.mock import Mock

import pytest
from helpers import ROOT, TEXTS

from hf_w2fgn import load_pipeline

TERMS = "term,type,code\nMira,PER,\nOslo,LOC,NO-03\nMonday,Time,\npain,Symptom,\nthe knee,Site,\n"
MIRA, KNEE = TEXTS[3], TEXTS[5]


@pytest.fixture
def predict(w2fgn, checkpoint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("terms.csv").write_text(TERMS)

    def run(text, *flags, model=checkpoint):
        Path("in.txt").write_text(text)
        status, out, err = w2fgn("predict", model, "in.txt", *flags)
        return json.loads(out)["entities"] if out else (status, err)

    return run


def shown(entities):
    return [f"{own['word']}/{own['entity_group']}" for own in entities]


def test_the_matches_join_the_models_entities(predict):
    mira, oslo = predict(MIRA, "--terms", "terms.csv")
    assert (shown([mira, oslo]), oslo["code"], oslo["score"]) == (["Mira/PER", "Oslo/LOC"], "NO-03", 1)
    expected = ["Pain in the knee/Symptom", "the knee/Site", "knee/Body", "Monday/Time"]
    assert shown(predict(KNEE, "--terms", "terms.csv")) == expected


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--threshold", 1], ["Pain/Symptom", "the knee/Site", "Monday/Time"]),
        (["--types", "Time"], ["Monday/Time"]),
        (["--exclude_types", "Symptom", "Time", "--no_allow_overlaps"], ["the knee/Site"]),
        (["--types", "Body", "--no_allow_overlaps"], ["knee/Body"]),
        (["--types", "When", "--rename_types", "Time=When"], ["Monday/When"]),
    ],
)
def test_the_other_flags(predict, flags, expected):
    assert shown(predict(KNEE, "--terms", "terms.csv", *flags)) == expected


def test_a_match_gets_the_models_attributes(predict):
    model = ROOT / "tests/formats/4/w2ner"
    found = predict(f"{MIRA} {KNEE}", "--terms", "terms.csv", "--threshold", 1, model=model)
    bare = [{name: value for name, value in own.items() if name != "attributes"} for own in found]
    assert [found] == load_pipeline(model).add_attributes([{"text": f"{MIRA} {KNEE}", "entities": bare}]) != [bare]


def test_a_run_resumes_only_with_the_same_lists(predict, monkeypatch):
    flags = ["--output", "out.jsonl"]
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", Mock(side_effect=KeyboardInterrupt))
        assert predict(MIRA, *flags, "--terms", "terms.csv")[0] == 130
    Path("other.csv").write_text(TERMS.replace("NO-03", "NO-04"))
    for other in ([], ["--terms", "other.csv"]):
        assert "from a run with another --terms" in predict(MIRA, *flags, *other)[1]
    assert predict(MIRA, *flags, "--terms", "terms.csv")[0] == 0


def test_mistakes_show_before_the_model_loads(predict):
    assert "--term_type needs --terms" in predict(MIRA, "--term_type", "LOC", model="absent")[1]
    assert "absent.csv: No such file" in predict(MIRA, "--terms", "absent.csv", model="absent")[1]
    assert "is the input" in predict(MIRA, "--terms", "terms.csv", "--output", "terms.csv", model="absent")[1]
