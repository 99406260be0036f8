import csv
import io
import json
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock
from helpers import CORPUS, TEXTS, assert_same_entities, document, keys

from hf_w2fgn import W2FGNPipeline, load_corpus, write_corpus
from hf_w2fgn.corpus.opening import source


def test_standard_input_gives_one_record_a_line(w2fgn, ner, checkpoint, monkeypatch):
    texts = [TEXTS[1], "", TEXTS[0]]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\r\n".join(texts).encode())))
    status, out, _ = w2fgn("predict", checkpoint, "--device", "cpu")
    records = [json.loads(line) for line in out.splitlines()]
    assert (status, [record["text"] for record in records]) == (0, texts)
    assert_same_entities([record["entities"] for record in records], ner(texts))


def test_predictions_keep_other_fields_and_are_a_corpus(w2fgn, checkpoint, tmp_path):
    (tmp_path / "in.csv").write_text(f"id,note\n007,{TEXTS[0]}\n")
    output = tmp_path / "out.jsonl"
    assert w2fgn("predict", checkpoint, "--text_column", "note", tmp_path / "in.csv", "--output", output)[:2] == (0, "")
    (row,) = load_corpus(output)
    assert (row["id"], keys(row["entities"])) == ("007", keys(CORPUS[0]["entities"]))


def test_evaluating_a_model_equals_evaluating_its_predictions(w2fgn, checkpoint, corpus_file, tmp_path):
    assert json.loads(w2fgn("evaluate", checkpoint, corpus_file, "--json")[1])["f1"] == 1
    assert w2fgn("evaluate", checkpoint, corpus_file)[1].splitlines()[-6].split() == [
        "(all)",
        *["100.00"] * 3,
        "11",
        "11",
        *["100.00"] * 3,
    ]
    w2fgn("predict", checkpoint, corpus_file, "--no_allow_overlaps", "--output", tmp_path / "out")
    scores = json.loads(w2fgn("evaluate", "--predictions", tmp_path / "out", corpus_file, "--json")[1])
    assert scores == json.loads(w2fgn("evaluate", checkpoint, corpus_file, "--no_allow_overlaps", "--json")[1])
    assert scores["precision"] == 1 > scores["recall"] > 0


def test_gold_that_the_model_cannot_reach_is_reported_and_missed(w2fgn, checkpoint, tmp_path, caplog):
    write_corpus([document(TEXTS[3], ("LOC", "Oslo"), ("LOC", "Os"))], tmp_path / "gold")
    assert json.loads(w2fgn("evaluate", checkpoint, tmp_path / "gold", "--json")[1])["recall"] == 0.5
    assert "1 of 2 gold entities start or end inside a word (word_rule=characters" in caplog.text


def test_a_failed_run_leaves_the_output_and_the_input(w2fgn, checkpoint, corpus_file, tmp_path):
    before = corpus_file.read_bytes()
    (tmp_path / "bad.txt").write_bytes(b"fine\n\xff\n")
    status, _, err = w2fgn("predict", checkpoint, tmp_path / "bad.txt", "--output", corpus_file)
    assert (status, "bad.txt, line 2" in err) == (2, True)
    assert w2fgn("predict", checkpoint, corpus_file, "--output", corpus_file)[0] == 2
    assert corpus_file.read_bytes() == before


@pytest.mark.parametrize("flag", [("--threshold", 2), ("--device", "gpu"), ("--device", "cuda:99"), ("--stride", -1)])
def test_a_bad_flag_is_named(w2fgn, checkpoint, corpus_file, flag):
    status, out, err = w2fgn("predict", checkpoint, corpus_file, *flag)
    assert (status, out, flag[0][2:] in err) == (2, "", True)


@pytest.mark.process
def test_a_closed_pipe_ends_quietly(checkpoint, corpus_file):
    command = [sys.executable, "-m", "hf_w2fgn", "predict", checkpoint, corpus_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        err = process.stderr.read()
    assert (process.returncode, b"Broken" in err, b"Traceback" in err) == (0, False, False)


def test_a_pipe_is_tagged_before_it_ends(w2fgn, checkpoint, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(W2FGNPipeline, "look_ahead", lambda *_: 2000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{TEXTS[0]}\n".encode() * 400 + b"\xff")))
    status, out, err = w2fgn("predict", checkpoint, "--progress")
    assert (status, "line 401" in err, "char/s" in err, out.count("\n") > 200) == (2, True, True, True)


def test_evaluate_gives_precision_by_score(w2fgn, checkpoint, corpus_file):
    last = w2fgn("evaluate", checkpoint, corpus_file, "--by_score", "--no_allow_gaps")[1].splitlines()[-1]
    assert last.split()[-2:] == ["100.00", "81.82"]  # without the two discontinuous entities
    status, _, err = w2fgn("evaluate", "--predictions", corpus_file, corpus_file, "--by_score")
    assert (status, "no score" in err) == (2, True)


def test_csv_keeps_the_inputs_columns_and_takes_an_id(w2fgn, checkpoint, tmp_path):
    (tmp_path / "in.tsv").write_text(f"id\tcase\ttext\tward\n1\t007\t{TEXTS[3]}\t=B\n")
    command = ["predict", checkpoint, tmp_path / "in.tsv", "--output", tmp_path / "out.csv", "--id_column"]
    assert w2fgn(*command, "case", "--rename_types", "LOC=City")[0] == 0
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert [row[name] for name in ("document_id", "entity_group", "text", "ward", "source_id")] == [
        "007",
        "City",
        "Oslo",
        "'=B",
        "1",
    ]
    status, _, err = w2fgn(*command, "patient")
    assert (status, "--id_column" in err, "'case'" in err) == (2, True, True)


def test_types_of_the_output_are_excluded_or_selected_by_their_new_name(w2fgn, checkpoint, corpus_file):
    def types(*flags):
        rows = map(json.loads, w2fgn("predict", checkpoint, corpus_file, *flags)[1].splitlines())
        return {entity["entity_group"] for row in rows for entity in row["entities"]}

    assert types("--exclude_types", "Body", "LOC") == {"ORG", "Symptom"}
    assert types("--rename_types", "Body=Part", "--types", "Part") == {"Part"}


@pytest.mark.parametrize("name", ["out.csv", "out.html", "out.jsonl", "brat"])
def test_a_second_run_on_an_output_is_refused_before_it_loads_a_model(w2fgn, corpus_file, tmp_path, name):
    with FileLock(tmp_path / f"{name}.partial.lock"):
        status, _, err = w2fgn(
            "predict", tmp_path / "none", corpus_file, "--output", tmp_path / name, *["--to", "brat"] * (name == "brat")
        )
    assert (status, "Another run" in err) == (2, True)


def test_the_output_is_no_file_of_the_model(w2fgn, checkpoint, corpus_file, tmp_path):
    model = shutil.copytree(checkpoint, tmp_path / "model")
    before = {path: path.read_bytes() for path in model.iterdir() if path.is_file()}
    (tmp_path / "link").symlink_to(model / "config.json")
    for output in [*before, tmp_path / "link", model / "adapter_config.json"]:
        status, _, err = w2fgn("predict", model, corpus_file, "--output", output)
        assert (status, "a file of the model" in err) == (2, True), output
    assert w2fgn("evaluate", model, corpus_file, "--errors", model / "config.json")[0] == 2
    assert all(path.read_bytes() == content for path, content in before.items())
    assert [w2fgn("predict", model, corpus_file, "--output", model / "found.json")[0] for _ in range(2)] == [0, 0]


def test_the_output_is_not_the_file_on_standard_input(w2fgn, checkpoint, corpus_file, monkeypatch):
    with corpus_file.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        status, _, err = w2fgn("predict", checkpoint, "--output", corpus_file)
    assert (status, "is the input" in err) == (2, True)
