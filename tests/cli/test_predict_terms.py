import json
from pathlib import Path
from unittest.mock import Mock

import pytest
from helpers import ROOT, TEXTS

from hf_w2fgn import load_pipeline

TERMS = "term,type,code\nMira,PER,\nOslo,LOC,NO-03\nMonday,Time,\npain,Symptom,\nthe knee,Site,\n"
MIRA, KNEE = TEXTS[3], TEXTS[5]
CODED = {"text": "Oslo", "entities": [{"entity_group": "LOC", "start": 0, "end": 4, "code": "NO-46"}]}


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
    return [f"{entity['word']}/{entity['entity_group']}" for entity in entities]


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
        (["--exclude_types", "Symptom", "Time"], ["the knee/Site", "knee/Body"]),
        (["--types", "Body", "Time", "--no_allow_overlaps"], ["Monday/Time"]),
        (["--types", "When", "--rename_types", "Time=When"], ["Monday/When"]),
    ],
)
def test_the_other_flags(predict, flags, expected):
    assert shown(predict(KNEE, "--terms", "terms.csv", *flags)) == expected


def test_a_match_gets_the_models_attributes(predict):
    model = ROOT / "tests/formats/4/w2ner"
    found = predict(f"{MIRA} {KNEE}", "--terms", "terms.csv", "--threshold", 1, model=model)
    bare = [{name: value for name, value in entity.items() if name != "attributes"} for entity in found]
    assert [found] == load_pipeline(model).add_attributes([{"text": f"{MIRA} {KNEE}", "entities": bare}]) != [bare]


def test_linking_equals_the_link_command_on_the_predictions(predict, w2fgn, caplog):
    Path("codes.csv").write_text("term,type,code,name\nknees,Part,K1,Knee joint\nMondays,Time,T1,\nrash,Symptom,S1,")
    flags = ["--terms", "terms.csv", "--rename_types", "Body=Part"]
    found = predict(KNEE, *flags, "--link", "codes.csv", "--code_threshold", 0.5)
    assert [entity.get("code") for entity in found] == [None, None, "K1", "T1"]
    assert caplog.messages[-1].splitlines()[1].startswith("Pain in the knee")
    predict(KNEE, *flags, "--output", "out.jsonl")
    assert (
        json.loads(w2fgn("link", "out.jsonl", "--terms", "codes.csv", "--code_threshold", 0.5)[1])["entities"] == found
    )


def test_which_list_gives_a_match_its_code(predict):
    def code(*flags):
        return predict(MIRA, "--terms", "terms.csv", *flags)[1]["code"]

    Path("codes.csv").write_text("term,code\nOslo,OSL")
    assert (code("--link", "codes.csv"), code("--link", "codes.csv", "--replace_codes")) == ("NO-03", "OSL")
    Path("terms.csv").write_text("term,type,code\nMira,PER,P1\nOslo,LOC,NO-03\nBergen,LOC,NO-46")
    Path("coded.jsonl").write_text(json.dumps(CODED))
    assert code("--link", "terms.csv", "--examples", "coded.jsonl") == "NO-46"


def test_a_run_resumes_only_with_the_same_lists(predict, monkeypatch):
    flags = ["--output", "out.jsonl"]
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", Mock(side_effect=KeyboardInterrupt))
        assert predict(MIRA, *flags, "--terms", "terms.csv")[0] == 130
    Path("other.csv").write_text(TERMS.replace("NO-03", "NO-04"))
    for other in ([], ["--terms", "other.csv"]):
        assert "from a run with another --terms" in predict(MIRA, *flags, *other)[1]
    assert "another --link" in predict(MIRA, *flags, "--terms", "terms.csv", "--link", "other.csv")[1]
    assert predict(MIRA, *flags, "--terms", "terms.csv")[0] == 0


def test_mistakes_show_before_the_model_loads(predict):
    assert "--term_type needs --terms" in predict(MIRA, "--term_type", "LOC", model="absent")[1]
    assert "--code_threshold needs --link" in predict(MIRA, "--code_threshold", 0, model="absent")[1]
    assert "absent.csv: No such file" in predict(MIRA, "--terms", "absent.csv", model="absent")[1]
    assert "is the input" in predict(MIRA, "--terms", "terms.csv", "--output", "terms.csv", model="absent")[1]
