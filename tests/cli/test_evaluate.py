import json
import os
import subprocess
import sys

import pytest
from helpers import CORPUS, document, run_python

from hf_w2fgn import W2NERModel, write_corpus


def test_every_compare_is_tested(w2fgn, corpus_file, tmp_path):
    write_corpus([row | {"entities": []} for row in CORPUS], tmp_path / "none")
    write_corpus([row | {"entities": row["entities"][:1]} for row in CORPUS], tmp_path / "some")
    command = ["evaluate", "--predictions", corpus_file, "--compare", tmp_path / "none", corpus_file]
    command += ["--compare", tmp_path / "some"]
    scores = json.loads(w2fgn(*command, "--json")[1])
    assert [(row["name"], row["f1"]) for row in scores["comparisons"]] == [
        (str(tmp_path / "none"), 0),
        (str(tmp_path / "some"), pytest.approx(10 / 16)),
    ]
    assert scores["comparisons"][0]["difference"] == 1
    out = w2fgn(*command)[1]
    assert "none scores 0.00" in out and "some scores 62.50" in out


def test_a_type_that_got_worse_stops_a_model_that_is_better_in_all(w2fgn, capsys, caplog, tmp_path):
    rows = [document(f"a b c {number}", ("A.1", "a"), ("B", "b"), ("B", "c")) for number in range(20)]
    write_corpus(rows, gold := tmp_path / "gold")
    write_corpus([row | {"entities": row["entities"][:2]} for row in rows], old := tmp_path / "old")
    write_corpus([row | {"entities": row["entities"][i < 7 :]} for i, row in enumerate(rows)], new := tmp_path / "new")
    command = ["evaluate", new, gold, "--compare", old, "--samples=100", "--fail_if_worse", "f1=0"]
    status, out, _ = w2fgn(*command, "A.1.recall=35", "B.recall=0")
    assert status == 0 and f"Worse than {old}:\n  A.1.recall fell from 100.00 to 65.00: -35.00 (" in out
    with pytest.raises(SystemExit, match="1"):
        w2fgn(*command, "A.1.recall=34.9", "--json")
    assert json.loads(capsys.readouterr().out)["comparisons"][0]["difference"] > 0
    assert "A.1.recall fell from 100.00 to 65.00, and the limit is 34.9." in caplog.text
    status, _, log = w2fgn(*command, "b.recall=2")
    assert status == 2 and "no score 'b.recall'" in log and "A.1, B" in log


@pytest.fixture
def scored_file(tmp_path):
    """Body entities score 0.3, and the others 0.8. Oslo has the wrong type, and Mira is spurious."""
    rows = [*CORPUS[:3], document(CORPUS[3]["text"], ("ORG", "Oslo"), ("LOC", "Mira")), *CORPUS[4:]]
    scores = {"toes": 0.3, "fingers": 0.3, "knee": 0.3, "Mira": 0.99}
    rows = [row | {"entities": [e | {"score": scores.get(e["word"], 0.8)} for e in row["entities"]]} for row in rows]
    write_corpus(rows, tmp_path / "scored.jsonl")
    return tmp_path / "scored.jsonl"


def test_the_errors_are_explained(w2fgn, scored_file, corpus_file, tmp_path):
    status, out, _ = w2fgn("evaluate", "--predictions", scored_file, corpus_file, "--errors", tmp_path / "errors.csv")
    assert status == 0 and "Errors: 0 missed, 1 spurious, 1 wrong type, 0 wrong boundary, 0 wrong gap" in out
    assert "0.99  LOC in document 4: «Mira» lives in Oslo." in out and "1  LOC: mira" in out
    assert "\n2. LOC       .  1  1  .     .\n" in out
    assert len((tmp_path / "errors.csv").read_text("utf-8").splitlines()) == 3


def test_the_page_of_a_model_has_the_curve_below_its_threshold(w2fgn, checkpoint, corpus_file, tmp_path):
    flags = ["--threshold=1", "--json", "--samples=1", "--html", tmp_path / "page.html"]
    assert json.loads(w2fgn("evaluate", checkpoint, corpus_file, *flags)[1])["f1"] == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert f"Model: {checkpoint} · Gold: {corpus_file} · Threshold: 1" in page
    assert "The best F1 on the curve, 100.0," in page and f"w2fgn tune {checkpoint} --threshold " in page


def test_a_threshold_applies_to_a_file(w2fgn, scored_file, corpus_file):
    scores = json.loads(w2fgn("evaluate", "--predictions", scored_file, corpus_file, "--threshold=0.5", "--json")[1])
    assert (scores["predicted"], scores["most_missed"][0]["type"]) == (9, "Body")


def test_several_systems_give_a_mean_and_a_spread(w2fgn, scored_file, corpus_file):
    seeds = json.loads(w2fgn("evaluate", scored_file, corpus_file, corpus_file, "--json")[1])
    assert [run["f1"] for run in seeds["runs"]] == [20 / 23, 1] and seeds["mean"]["f1"] == pytest.approx(43 / 46)
    assert (
        "(all)       91.67 ± 11.79   95.45 ±  6.43   93.48 ±  9.22"
        in w2fgn("evaluate", scored_file, corpus_file, corpus_file)[1]
    )
    folds = json.loads(w2fgn("evaluate", scored_file, corpus_file, "--gold", scored_file, corpus_file, "--json")[1])
    assert (folds["mean"]["f1"], folds["std"]["f1"]) == (1, 0)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["a", "b", "gold", "--errors", "e.csv"], "works on one model"),
        (["a", "b", "c", "--gold", "x", "y"], "one for each"),
        (["a", "gold", "--errors", "e", "--html", "e"], "same file"),
        (["--predictions", "a", "gold", "--stride", "2"], "needs a model"),
        (["a", "gold", "--fail_if_worse", "f1=1"], "needs --compare"),
        (["a", "gold", "--compare", "b", "--fail_if_worse", "f1"], "ADR.recall=2"),
        (["a", "gold", "--compare", "b", "--fail_if_worse", "f1=nan"], "ADR.recall=2"),
        (["gold"], "either a model"),
    ],
)
def test_flags_that_do_not_fit_are_refused(w2fgn, capsys, flags, cause):
    with pytest.raises(SystemExit):
        w2fgn("evaluate", *flags)
    assert cause in capsys.readouterr().err


@pytest.mark.process
def test_a_predictions_file_needs_no_torch(scored_file, corpus_file, tmp_path):
    code = "import sys; sys.modules.update(torch=None, transformers=None); from hf_w2fgn.cli.main import main; main()"
    flags = ["--predictions", scored_file, corpus_file, "--threshold=0.1", "--errors=e.csv", "--html=e.html", "--json"]
    assert json.loads(run_python("-c", code, "evaluate", *flags, cwd=tmp_path))["correct"] == 10


def test_thresholds_by_type_apply_to_a_file(w2fgn, scored_file, corpus_file):
    flags = ["--threshold", "Body=0.4", "--threshold", "ORG=0.9", "--json"]
    by_type = json.loads(w2fgn("evaluate", "--predictions", scored_file, corpus_file, *flags)[1])["by_type"]
    assert {label: row["predicted"] for label, row in by_type.items()} == {"Body": 0, "LOC": 2, "ORG": 0, "Symptom": 5}


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("is_crowded", [False, True])
def test_the_error_page_costs_no_second_pass_and_changes_no_score(
    w2fgn, checkpoint, corpus_file, tmp_path, monkeypatch, is_crowded
):
    if is_crowded:
        monkeypatch.setattr("hf_w2fgn.core.scheme_grid.MIN_ENTITY_LIMIT", 2)
        monkeypatch.setattr("hf_w2fgn.core.scheme_grid.ENTITIES_PER_WORD", 0)
    rows, start = [], W2NERModel.start
    monkeypatch.setattr(
        W2NERModel, "start", lambda self, *args: rows.append(len(args[0]["word_mask"])) or start(self, *args)
    )
    command = ["evaluate", checkpoint, corpus_file, "--json"]
    assert w2fgn(*command)[1] == w2fgn(*command, "--html", tmp_path / "page.html")[1]
    assert sum(rows) == len(CORPUS) * (2 + is_crowded) and "<svg" in (tmp_path / "page.html").read_text("utf-8")


def notes(drug="Drug", negated=True, code=None, tagged=20):
    rows = [document(f"aspirin for fever {n}", (drug, "aspirin"), ("Symptom", "fever")) for n in range(20)]
    for row in rows:
        row["entities"][0]["code"], row["entities"][1]["attributes"] = code, {"negated": negated}
    return rows[:tagged] + [row | {"entities": None} for row in rows[tagged:]]


@pytest.fixture
def gate(tmp_path):
    def gate(new, old, *limits):
        for name, rows in {"new": new, "old": old, "gold": notes(code="D1")}.items():
            write_corpus(rows, tmp_path / name)
        files = [tmp_path / "new", tmp_path / "gold", "--compare", tmp_path / "old"]
        return ["evaluate", *files, "--samples=10", "--fail_if_worse", *limits]

    return gate


@pytest.mark.parametrize("name", ["negated.f1", "attributes.negated.f1"])
def test_an_attribute_that_got_worse_is_listed_and_can_stop_a_model(w2fgn, gate, caplog, name):
    status, out, _ = w2fgn(*gate(notes(negated=False), notes(), "f1=0"))
    assert status == 0 and "attributes.negated.f1 fell from 100.00 to 0.00" in out and "No score is worse" not in out
    assert w2fgn(*gate(notes(), notes(), f"{name}=0"))[0] == 0
    with pytest.raises(SystemExit, match="1"):
        w2fgn(*gate(notes(negated=False), notes(), f"{name}=50"))


@pytest.mark.parametrize(
    ("new", "old", "limits", "cause"),
    [
        (notes(), notes(), "codes.f1=0", "its codes.f1 is 0"),
        (notes(code="D1"), notes(code="other"), "codes.f1=0", "its codes.f1 is 0"),
        (notes(), notes(negated=False), "negated.recall=0", "its attributes.negated.recall is 0"),
        (notes(), [row | {"entities": []} for row in notes()], "f1=0", "its f1 is 0"),
        (notes(), notes(tagged=0), "f1=0", '20 of its 20 documents have "entities": null'),
        (notes(), notes(tagged=19), "f1=0", '1 of its 20 documents have "entities": null'),
        (notes(tagged=19), notes(), "precision=0", "new cannot be compared"),
        (notes(), notes("DRUG"), "f1=0", "the types ['DRUG']"),
        (notes(), notes("DRUG")[:9] + notes()[9:], "Drug.recall=0", "the types ['DRUG']"),
        (notes(), notes("Medicine"), "f1=0", "the types ['Medicine']"),
        (notes(), notes(), "f1=0 f1=99", "two limits for f1"),
        (notes(), notes(), "negated.f1=0 attributes.negated.f1=99", "two limits"),
    ],
)
def test_what_a_gate_cannot_compare_is_an_error(w2fgn, gate, new, old, limits, cause):
    status, out, log = w2fgn(*gate(new, old, *limits.split()))
    assert (status, out) == (2, "") and cause in log


def test_the_fix_for_a_baseline_with_other_names_works(w2fgn, gate):
    assert w2fgn(*gate(notes(), notes("DRUG"), "Drug.f1=0"), "--rename_types", "DRUG=Drug")[0] == 0


def test_a_merge_that_only_the_predictions_show_is_refused(w2fgn, tmp_path):
    write_corpus(notes(), found := tmp_path / "found")
    gold = [row | {"entities": row["entities"][:1], "annotated_types": ["Drug"]} for row in notes()]
    write_corpus(gold, tmp_path / "gold")
    status, _, log = w2fgn("evaluate", found, tmp_path / "gold", "--rename_types", "Drug=Symptom")
    assert status == 2 and "Drug=Symptom merges two types" in log


@pytest.mark.process
@pytest.mark.parametrize(("points", "status"), [(0, 1), (99, 0)])
def test_a_closed_pipe_does_not_change_the_verdict(gate, points, status):
    reader, writer = os.pipe()
    os.close(reader)
    argv = map(str, gate(notes(negated=False)[:9] + notes()[9:], notes(), f"negated.f1={points}"))
    assert subprocess.run([sys.executable, "-m", "hf_w2fgn", *argv], stdout=writer).returncode == status
    os.close(writer)
