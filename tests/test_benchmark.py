import pytest
from helpers import ROOT, run_python


@pytest.mark.process
def test_the_benchmark_runs_offline_on_random_weights(tmp_path):
    flags = ["--layers=1", "--width=32", "--sentences=4", "--steps=1", "--repeats=1"]
    cases = ["--cases", "stock", "spacy", "w2ner_step", "fgn_step"]
    rows = run_python(ROOT / "scripts/benchmark.py", *flags, *cases, cwd=tmp_path).splitlines()[4:]
    assert [row.split(",")[0].split(" |")[0] for row in rows] == [
        "| W2NER",
        "| transformers' own pipeline",
        "| spaCy's CNN pipeline",
        "| W2NER",
        "| FGN",
    ]
    assert all(float(row.split("|")[2]) > 0 for row in rows)


@pytest.mark.process
def test_the_benchmark_times_an_export_and_its_start(tmp_path):
    flags = ["--layers=1", "--width=32", "--sentences=4", "--repeats=1", "--cases", "export", "start"]
    rows = run_python(ROOT / "scripts/benchmark.py", *flags, cwd=tmp_path).splitlines()
    assert [float(row.split("|")[2]) > 0 for row in rows if "exported" in row] == [True, True]
