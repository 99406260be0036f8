import pytest
from helpers import ROOT, run_python


@pytest.mark.process
def test_the_benchmark_runs_offline_on_random_weights(tmp_path):
    flags = ["--layers=1", "--width=32", "--sentences=4", "--steps=1", "--repeats=1"]
    cases = ["--cases", "stock", "w2ner_step", "fgn_step"]
    rows = run_python(ROOT / "scripts/benchmark.py", *flags, *cases, cwd=tmp_path).splitlines()[4:]
    assert [row.split(",")[0] for row in rows] == ["| W2NER", "| Stock pipeline", "| W2NER", "| FGN"]
    assert all(float(row.split("|")[2]) > 0 for row in rows)
