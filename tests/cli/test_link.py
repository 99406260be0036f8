import io
import json
import logging
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, data_path, run_python

from hf_w2fgn import load_corpus, write_corpus
from hf_w2fgn.cli.main import main
from hf_w2fgn.core.documents import CUED
from hf_w2fgn.terms.linking.linker import THRESHOLD


def note(text, label="ADR", **fields):
    return {"text": text, "entities": [{"entity_group": label, "start": 0, "end": len(text), **fields}]}


def save(name, *records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def codes(output):
    return [entity.get("code") for line in output.splitlines() for entity in json.loads(line)["entities"] or ()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "hf_w2fgn")
    Path("terms.csv").write_text("term,type,code,name\nmuscle pain,ADR,007,Myalgia\nrash,ADR,R1,Rash\n")


@pytest.mark.parametrize("piped", [False, True])
def test_every_document_passes_and_the_run_says_what_is_left(w2fgn, monkeypatch, caplog, piped):
    others = [{"text": "unread", "entities": None}, {"text": "well", "entities": [], "annotated_types": [], "ward": 3}]
    mentions = [note("Muscle pains"), note("gout"), note("Gout"), note("rash", code="R9"), note("rash", "Drug")]
    save("in.jsonl", *others, *mentions)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("in.jsonl").read_bytes())))
    status, output, _ = w2fgn("link", "-" if piped else "in.jsonl", "--terms", "terms.csv")
    assert (status, codes(output)) == (0, ["007", None, None, "R9", None])
    assert list(map(json.loads, output.splitlines()[:2])) == [others[0], others[1] | {"cued_attributes": [*CUED]}]
    for said in ("2 of 4 entities have a code", "1 of them keep the code", "lacks their types: ['Drug']"):
        assert said in caplog.text
    assert re.search(r"gout +ADR +2", caplog.messages[-1])


@pytest.mark.parametrize("format", ["brat", "doccano", "label_studio"])
def test_peoples_codes_survive_from_other_formats(w2fgn, format):
    write_corpus([note("rash", code="R9"), note("muscle pain")], "corpus", format)
    if format == "label_studio":  # as if people had accepted them
        Path("corpus").write_text(Path("corpus").read_text().replace('"predictions"', '"annotations"'))
    assert codes(w2fgn("link", "corpus", "--terms", "terms.csv")[1]) == ["R9", "007"]
    assert codes(w2fgn("link", "corpus", "--terms", "terms.csv", "--replace_codes")[1]) == ["R1", "007"]


def test_examples_and_validation_follow_renamed_types(w2fgn):
    save("in.jsonl", note("itchy skin", "Symptom"), note("my bad muscle pain", "Symptom"))
    save("examples.jsonl", note("itchy skin", "Symptom", code="R1"))
    save("dev.jsonl", note("rash", "Symptom", code="R1"), note("my bad muscle pain", "Symptom"))
    command = ["link", "in.jsonl", "--terms=terms.csv", "--examples=examples.jsonl", "--rename_types=Symptom=ADR"]
    assert codes(w2fgn(*command)[1]) == ["R1", "007"]
    assert codes(w2fgn(*command, "--validation_file=dev.jsonl")[1]) == ["R1", None]
    assert codes(w2fgn(*command, "--code_threshold=1")[1]) == ["R1", None]


def test_a_column_of_bare_mentions_is_linked(w2fgn):
    Path("in.csv").write_text("complaint,ward\nMuscle pains,A\n,B\nrash; muscle pain,C\ngout,D\n")
    assert "whole texts, with --text_column" in w2fgn("link", "in.csv", "--terms=terms.csv")[2]
    command = ["link", "in.csv", "--terms=terms.csv", "--text_column=complaint"]
    assert w2fgn(*command, "--output=out.csv")[0] == 0
    rows = pd.read_csv("out.csv", dtype=str).fillna("")[["ward", "code"]].to_numpy().tolist()
    assert rows == [["A", "007"], ["C", "R1|007"], ["D", ""]]
    Path("terms.csv").write_text("term,type,code\nrash,ADR,R1\ngout,Disease,M\n")
    assert "with --term_type" in w2fgn(*command)[2]
    assert codes(w2fgn(*command, "--term_type=Disease")[1]) == [None, None, "M"]
    Path("in.csv").write_text("complaint\nrash\n" + "A long note. " * 30)
    assert codes(w2fgn(*command)[1]) == []


@pytest.mark.parametrize("kind", ["abbreviation", "link", "match", "terms", "vocab"])
def test_reported_faults(w2fgn, monkeypatch, kind):
    cases = sorted(data_path("corpora", "reports").glob(f"{kind}-*/expected.json"))
    for path in cases:
        monkeypatch.chdir(path.parent)
        expected = json.loads(path.read_bytes())
        status, output, log = w2fgn(*expected["args"])
        if status == 2 and {"or_refuse", "may_need_a_flag"} & expected.keys():
            assert "--term_columns" in log or "the quote before" in log, path
            continue
        found = [json.loads(line)["entities"] for line in output.splitlines()]
        for entities, wanted in zip(found, expected.get("codes") or expected["entities"], strict=True):
            for entity, right in zip(entities, wanted, strict=True):
                assert entity.get("code") in right.pop("code_one_of", [entity.get("code")]), path
                assert right.items() <= (entity | {"type": entity["entity_group"]}).items(), path
    assert cases


def test_a_failed_run_changes_no_file(w2fgn):
    save("in.jsonl", note("rash"))
    save("out.jsonl", note("earlier"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for flags, message in (
        (["--output=terms.csv"], "is the input"),
        (["--output=out.jsonl", "--examples=out.jsonl"], "is the input"),
        (["--output=out.jsonl", "--examples=in.jsonl"], "No entity of the examples has a code"),
        (["--output=out.jsonl", "--code_threshold=70"], "from 0 to 1"),
    ):
        status, _, log = w2fgn("link", "in.jsonl", "--terms=terms.csv", *flags)
        assert status == 2 and message in log
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_help_gives_the_true_default(capsys):
    with pytest.raises(SystemExit):
        main(["link", "--help"])
    assert f"gets a code (default: {THRESHOLD})" in " ".join(capsys.readouterr().out.split())


@pytest.mark.process
def test_it_needs_no_torch(tmp_path):
    save("in.jsonl", note("bad muscle pain"))
    code = "import sys; from hf_w2fgn.cli.main import main; sys.exit(main() or 'torch' in sys.modules)"
    assert codes(run_python("-c", code, "link", "in.jsonl", "--terms=terms.csv", cwd=tmp_path)) == ["007"]


@pytest.mark.heavy
def test_the_guide_runs(w2fgn, encoder):
    """As written, but the list's own matches stand in for the model's entities, and a tiny encoder for the real one."""
    shutil.copytree(ROOT / "docs/linking", ".", dirs_exist_ok=True)
    page = (ROOT / "docs/linking.md").read_text(encoding="utf-8")
    for language, code in re.findall(r"```(bash|python)\n(.*?)```", page, re.DOTALL):
        code = code.replace("predict runs/demo", "label --terms codes.csv").replace("\\\n", "")
        code = code.replace("--link codes.csv", "")
        code = re.sub(r"sentence-transformers/[\w-]+", encoder.as_posix(), code)
        if language == "python":
            exec(code, {})
        for line in re.findall(r"(?m)^w2fgn (?!demo)(.*)", code):
            status, _, log = w2fgn(*shlex.split(line, comments=True))
            assert status == 0, log
    table = pd.read_excel("commonest.xlsx", engine="calamine")
    assert table.set_index("code").loc["S02", ["name", "documents", "mentions"]].tolist() == ["Nausea", 4, 4]


@pytest.mark.heavy
def test_accuracy_on_ncbi_dev(w2fgn):
    dev, terms, train = (
        data_path("corpora", "ncbi", name) for name in ("dev.jsonl.gz", "terms.csv.gz", "train.jsonl.gz")
    )
    assert w2fgn("link", dev, "--terms", terms, "--examples", train, "--replace_codes", "--output=out.jsonl")[0] == 0
    assert len(load_corpus("out.jsonl")) == 100
    assert 0.85 < json.loads(w2fgn("evaluate", "out.jsonl", dev, "--json")[1])["codes"]["accuracy"] < 0.95
