import csv
import io
import json
import re
import shlex
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from helpers import ROOT, run_python

from hf_w2fgn import load_corpus
from hf_w2fgn.terms.matching import Matcher
from hf_w2fgn.terms.reading import TermList

LABEL = ["label", "notes.txt", "--terms", "terms.csv"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("Aspirin for a fever.\n\nFEVER again\n服用阿司匹林\n", encoding="utf-8")
    terms = "term,type,code\naspirin,Drug,B01\nfever,Symptom,\n阿司匹林,Drug,B01\n"
    Path("terms.csv").write_text(terms, encoding="utf-8")


def found(records):
    return [
        [(entity["word"], entity["entity_group"], entity.get("code")) for entity in row["entities"]] for row in records
    ]


def test_records_are_incomplete_and_the_run_ends_with_the_commonest_terms(w2fgn, caplog):
    status, out, _ = w2fgn(*LABEL)
    records = list(map(json.loads, out.splitlines()))
    assert (status, [row["annotated_types"] for row in records]) == (0, [[]] * 4)
    assert found(records) == [
        [("Aspirin", "Drug", "B01"), ("fever", "Symptom", None)],
        [],
        [("FEVER", "Symptom", None)],
        [("阿司匹林", "Drug", "B01")],
    ]
    assert "4 matches, in 3 of 4 texts" in caplog.text
    assert caplog.messages[-1].splitlines()[1].split() == ["fever", "Symptom", "2", "line", "3"]


def test_types_are_chosen_and_renamed_and_a_plain_list_takes_one(w2fgn, monkeypatch):
    out = w2fgn(*LABEL, "--exclude_types", "Drug", "--rename_types", "Symptom=ADR")[1]
    assert found(map(json.loads, out.splitlines()))[0] == [("fever", "ADR", None)]
    Path("drugs.txt").write_text("aspirin")
    assert "drugs.txt, line 1: 'aspirin' has no type" in w2fgn("label", "notes.txt", "--terms", "drugs.txt")[2]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"No aspirin")))
    out = w2fgn("label", "--terms", "drugs.txt", "--term_type", "Drug")[1]
    assert found([json.loads(out)]) == [[("aspirin", "Drug", None)]]


def test_other_formats(w2fgn):
    assert w2fgn(*LABEL, "--output", "out.csv")[0] == w2fgn(*LABEL, "--output", "out", "--to", "brat")[0] == 0
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        assert [row["code"] for row in csv.DictReader(file)] == ["B01", "", "", "B01"]
    assert sum(map(len, found(load_corpus("out", keep_unannotated=True)))) == 4


def test_a_run_resumes_only_with_the_same_list(w2fgn, monkeypatch):
    command, terms = [*LABEL, "--output", "out.jsonl"], Path("terms.csv").read_bytes()
    whole, matches = w2fgn(*LABEL)[1], Matcher.matches
    with monkeypatch.context() as patch:
        patch.setattr(
            Matcher,
            "matches",
            lambda self, text: matches(self, text) if text else Mock(side_effect=KeyboardInterrupt)(),
        )
        assert w2fgn(*command)[0] == 130
    Path("terms.csv").write_bytes(terms.replace(b"B01", b"B02"))
    assert "from a run with another --terms" in w2fgn(*command)[2]
    Path("terms.csv").write_bytes(terms)
    seen = []
    monkeypatch.setattr(Matcher, "matches", lambda self, text: seen.append(text) or matches(self, text))
    assert (w2fgn(*command)[0], len(seen), Path("out.jsonl").read_text(encoding="utf-8")) == (0, 3, whole)


def test_the_output_never_replaces_the_list(w2fgn):
    before = Path("terms.csv").read_bytes()
    assert (w2fgn(*LABEL, "--output", "terms.csv")[0], Path("terms.csv").read_bytes()) == (2, before)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "exactly one"),
        (["--terms", "terms.csv", "--llm", "URL"], "exactly one"),
        (["--terms", "terms.csv", "--examples", "done.jsonl"], "--examples needs --llm"),
    ],
)
def test_it_takes_a_list_or_a_language_model(w2fgn, capsys, flags, message):
    with pytest.raises(SystemExit, match="2"):
        w2fgn("label", "notes.txt", *flags)
    assert message in capsys.readouterr().err


def test_the_manuals_list_and_rules(w2fgn):
    page = (ROOT / "docs/terms.md").read_text(encoding="utf-8")
    Path("terms.csv").write_text(re.findall(r"(?s)```csv\n(.*?)```", page)[0], encoding="utf-8")
    commands = re.findall("(?m)^w2fgn (label notes.txt --terms terms.csv.*)", page)
    assert [w2fgn(*shlex.split(command))[0] for command in commands] == [0, 0]
    rules = re.findall(r"(?m)^\|[^|]+\| `([^`|]+)` \|([^|]*)\|([^|]*)\|$", page.split("## What matches")[1])
    assert len(rules) == 12
    for term, *cells in rules:
        matcher = Matcher(TermList([term], ["X"], [None], [None]))
        for cell, count in zip(cells, (1, 0), strict=True):
            assert all(len(matcher.find(text)) == count for text in re.findall("`(.*?)`", cell)), (term, cell)


@pytest.mark.process
def test_it_needs_no_torch(tmp_path):
    code = "import sys; sys.modules.update(torch=None, transformers=None); from hf_w2fgn.cli.main import main; main()"
    assert '"word": "Aspirin"' in run_python("-c", code, *LABEL, cwd=tmp_path)


def test_the_entities_of_a_pubtator_file_are_not_checked_when_only_its_texts_are_read(w2fgn, tmp_path):
    (tmp_path / "in.txt").write_text("1|t|A fever\n1|a|Gone.\n1\t2\t7\tcough\tSymptom\n")
    (tmp_path / "list.txt").write_text("fever")
    status, out, _ = w2fgn("label", tmp_path / "in.txt", "--terms", tmp_path / "list.txt", "--term_type", "X")
    assert (status, [entity["word"] for entity in json.loads(out)["entities"]]) == (0, ["fever"])
