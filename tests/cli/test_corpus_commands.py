import json
import subprocess
import sys

import pytest
from datasets import Dataset, DatasetDict
from helpers import CORPUS, SIZES, TEXTS, document, flags, random_corpus, summary

from hf_w2fgn import load_corpus, write_corpus


@pytest.fixture
def train(w2fgn, encoder, tmp_path):
    settings = SIZES | {"model_name_or_path": encoder, "output_dir": tmp_path / "run", "max_steps": 1, "use_cpu": True}
    return lambda *more: w2fgn("train", *flags(settings), *more)


def test_a_brat_folder_goes_through_every_command(w2fgn, train, checkpoint, tmp_path, caplog):
    gold, found = tmp_path / "gold", tmp_path / "found"
    write_corpus([row | {"id": f"ward/{9 - n}"} for n, row in enumerate(CORPUS)], gold, "brat")
    (gold / "new.txt").write_text(TEXTS[3])
    report = json.loads(w2fgn("inspect", gold, "--json")[1])
    assert (report["documents"], report["entities"], report["discontinuous"]) == (6, 11, 2)
    assert "Suggested: --architecture w2ner" in w2fgn("inspect", gold)[1]

    status, out, _ = train("--train_file", gold, "--validation_share", 0.2, "--skip_empty")
    assert status == 0 and "eval_f1" in json.loads(out)
    assert "1 of the 5 training documents are held back" in caplog.text

    assert w2fgn("predict", checkpoint, gold, "--to", "brat", "--output", found)[0] == 0
    assert (found / "new.ann").read_text() == "T1\tLOC 14 18\tOslo\n"
    assert (found / "ward/9.ann").read_bytes() == (gold / "ward/9.ann").read_bytes()
    scores = json.loads(
        w2fgn("evaluate", "--predictions", found, gold, "--keep_empty", "--json", "--html", tmp_path / "page.html")[1]
    )
    assert (scores["f1"], scores["f1_interval"], scores["by_kind"]["discontinuous"]["gold"]) == (1, [1, 1], 2)
    assert "0 of 6 documents have errors" in (tmp_path / "page.html").read_text("utf-8")


def test_two_systems_are_compared(w2fgn, checkpoint, checkpoint_of, corpus_file, tmp_path):
    w2fgn("predict", checkpoint_of("fgn"), corpus_file, "--output", tmp_path / "fgn")
    results = [
        w2fgn("evaluate", checkpoint, corpus_file, "--compare", other)[1].replace(str(other), "OLD")
        for other in (tmp_path / "fgn", checkpoint_of("fgn"))
    ]
    assert results[0] == results[1]
    assert f"OLD scores {1200 / 17:.2f}. Difference in F1: +{500 / 17:.2f}" in results[0]


def test_predictions_must_cover_the_gold_and_types_apply_to_both(w2fgn, checkpoint, corpus_file, tmp_path):
    write_corpus(CORPUS[::-1][:-1], tmp_path / "short")
    status, _, err = w2fgn("evaluate", "--predictions", tmp_path / "short", corpus_file)
    assert status == 2 and "no prediction for gold document 1" in err
    for system in ([checkpoint], ["--predictions", corpus_file]):
        scores = json.loads(w2fgn("evaluate", *system, corpus_file, "--json", "--types", "LOC")[1])
        assert (scores["gold"], scores["predicted"]) == (2, 2)


def test_a_terminal_gets_a_table(w2fgn, checkpoint, corpus_file, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "Symptom: Numbness in … toes" in w2fgn("predict", checkpoint, corpus_file)[1]


def test_training_on_a_data_set_reports_a_type_that_only_test_has(train, tmp_path, caplog):
    test = [document("Oslo", ("City", "Oslo"))]
    DatasetDict(train=Dataset.from_list(CORPUS), test=Dataset.from_list(test)).save_to_disk(tmp_path / "data")
    status, out, _ = train("--dataset_name", tmp_path / "data", "--validation_share", 0)
    assert (status, json.loads(out)["test_recall"], "eval_f1" in out) == (0, 0, False)
    assert "1 of 1 evaluation entities have a type that the model lacks" in caplog.text


def test_an_output_never_replaces_its_input(w2fgn, corpus_file, tmp_path):
    write_corpus(random_corpus(0), tmp_path / "brat", "brat")
    (tmp_path / "link").symlink_to(corpus_file)
    (tmp_path / "out.partial").write_bytes(corpus_file.read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for command in (
        ["convert", corpus_file, tmp_path / "link"],
        ["convert", tmp_path / "*.jsonl", corpus_file],
        ["convert", tmp_path / "out.partial", tmp_path / "out"],
        ["convert", tmp_path / "brat", tmp_path / "brat/inner", "--to", "brat"],
        ["convert", tmp_path / "brat/d0.ann", tmp_path / "brat/d0.txt"],
        ["evaluate", "--predictions", corpus_file, corpus_file, "--html", corpus_file],
    ):
        status, _, err = w2fgn(*command)
        assert status == 2 and "is the input" in err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.process
def test_inspect_and_convert_need_no_torch(corpus_file, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from hf_w2fgn.cli.main import main; sys.exit(main())"
    for command in (["inspect", corpus_file], ["convert", corpus_file, tmp_path / "out", "--to", "brat"]):
        subprocess.run([sys.executable, "-c", code, *command], check=True, capture_output=True)
    assert summary(load_corpus(tmp_path / "out")) == summary(CORPUS)


def test_inspect_shows_how_a_file_was_read(w2fgn, tmp_path):
    (tmp_path / "a").write_text("1\tOld\tB-LOC\tO\n2\tTarn\tI-LOC\tB-PER\n3\tshut\tO\tO\n\n1\tTarn\tB-LOC\tO\n")
    entity = {"start": 3, "end": 7, "text": "pain", "label": "S", "attributes": {"negated": True}}
    (tmp_path / "b").write_text(json.dumps({"note": "🙂 pain", "spans": [entity]}))
    out = w2fgn("inspect", tmp_path / "a", tmp_path / "b")[1].replace(f"{tmp_path}/", "")
    for part in (
        "a: read as columns; columns separated by tabs; tokens from column 2; tags from columns 3, 4\n",
        "b: read as spans; text from note; entities from spans; offsets as UTF-16 units with exclusive ends\n",
        "a, line 1: Old Tarn shut\n  LOC: Old Tarn\n  PER: Tarn\n",
        "Attribute negated: 1 true; 0 entities without it\n",
        "  Tarn\n    1 as PER\n      a, line 1: Old [Tarn] shut\n    1 as LOC\n      a, line 5: [Tarn]\n",
    ):
        assert part in out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["inspect", "--json", "--conflicts", 3], "--conflicts: not allowed with argument --json"),
        (["split", "out", "--grid"], "--grid needs --to html"),
        (["split", "out", "--with_text"], "--with_text needs one of csv"),
        (["convert", "out", "--context", "sentence"], "--context needs one of csv"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(w2fgn, corpus_file, tmp_path, monkeypatch, capsys, command, message):
    monkeypatch.chdir(tmp_path)
    try:
        status, _, err = w2fgn(command[0], corpus_file, *command[1:])
    except SystemExit as refusal:  # by argparse
        status, err = refusal.code, capsys.readouterr().err
    assert (status, message in err, (tmp_path / "out").exists()) == (2, True, False)


def test_a_suffix_chooses_the_format(w2fgn, tmp_path):
    write_corpus(CORPUS[3:4], tmp_path / "in")
    for name, last in {
        "a.bio": "Oslo\tB-LOC",
        "a.BMES": "Oslo\tS-LOC",
        "a.tsv": "\tLOC\t14",
        "a.json": '"spans"',
    }.items():
        assert w2fgn("convert", tmp_path / "in", tmp_path / name, "--allow_loss")[0] == 0
        assert last in (tmp_path / name).read_text()
    status, _, err = w2fgn("convert", tmp_path / "in", tmp_path / "a.xls")
    assert (status, "--to" in err, (tmp_path / "a.xls").exists()) == (2, True, False)


def test_types_are_renamed_in_training_and_on_both_sides_of_an_evaluation(
    w2fgn, train, checkpoint, corpus_file, tmp_path
):
    changes = ["--rename_types", "LOC=Place", "ORG=Place", "--exclude_types", "Body"]
    for system in ([checkpoint], ["--predictions", corpus_file]):
        scores = json.loads(w2fgn("evaluate", *system, corpus_file, "--json", *changes)[1])
        assert ({name: counts["gold"] for name, counts in scores["by_type"].items()}, scores["f1"]) == (
            {"Place": 3, "Symptom": 5},
            1,
        )
    assert train("--train_file", corpus_file, "--validation_share", 0, *changes)[0] == 0
    assert json.loads((tmp_path / "run/config.json").read_bytes())["entity_types"] == ["Place", "Symptom"]
