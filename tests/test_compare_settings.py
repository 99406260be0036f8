import shutil
import sys
from importlib import import_module

import numpy as np
import pytest
from helpers import CORPUS, ROOT, SIZES, flags

from hf_w2fgn import write_corpus


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return import_module("compare_settings")


def run_of(script, *epochs):
    """Each epoch says which documents' one entity is found rightly, and not wrongly. None has a gap."""
    counts = np.array([[[[right, 1, 1], [0, 0, 0]] for right in epoch] for epoch in epochs])
    return script.Counts(counts, counts[0])


def test_an_epoch_is_scored_on_the_documents_that_did_not_choose_it(script):
    assert script.best_epoch(run_of(script, [1, 0], [0, 1])).tolist() == [0, 0]
    assert script.best_epoch(run_of(script, [0, 0, 0, 0], [1, 1, 1, 1], [1, 0, 0, 0])).tolist() == [100, 0]


def test_the_interval_is_of_the_paired_differences(script):
    # They are 1, 2 and 3, with a standard error of 0.577. Student's t for two degrees of freedom is 4.303.
    row = script.table_row(["x"], [(10, 11), (50, 52), (90, 93)])
    assert row == "| x | 3 | 50.00 | 52.00 | +2.00 | -0.48 to +4.48 |"


def test_endings_are_set_against_the_best_epoch_and_a_setting_against_the_same_ending(script):
    default, other = run_of(script, [1, 1], [0, 0]), run_of(script, [1, 1], [1, 0])

    def differences(other, of_endings):
        rows = [line.split(" | ") for line in script.table([("a", default, other)], of_endings=of_endings)]
        return {row[0][2:]: row[5] for row in rows if row[1] == "a"}

    assert differences(default, True) == {
        "last epoch": "-100.00",
        "averaged weights": "+0.00",
        "last or averaged": "+0.00",
    }
    assert differences(other, False) == {
        "best epoch": "+0.00",
        "last epoch": "+50.00",
        "averaged weights": "+0.00",
        "last or averaged": "+0.00",
    }


@pytest.mark.process
def test_runs_are_paired_by_seed_and_kept(script, encoder, tmp_path, monkeypatch, capsys):
    for split in ("train", "dev"):
        write_corpus(CORPUS, tmp_path / f"corpora/craft/{split}.json")
    quick = flags(SIZES | {"num_train_epochs": 2, "max_steps": 60, "head_learning_rate": 0.02, "use_cpu": True})
    monkeypatch.setitem(script.BENCHES, "craft", script.Bench(str(encoder), " ".join(quick), layers=1))

    def differences(*setting):
        argv = [tmp_path / "corpora", tmp_path / "results", "--corpora=craft", "--seeds", 1, 2, *setting]
        monkeypatch.setattr(sys, "argv", ["script", *map(str, argv)])
        script.main()
        rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
        assert [row[1] for row in rows[:3]] == ["(all)", "craft", "craft, entities with gaps"]
        return [float(row[5]) for row in rows if row[1] == "craft"]

    assert differences("--max_grad_norm=5") == [0, 0, 0, 0]  # the default, spelt out
    worse = differences("--head_learning_rate=0")
    assert max(worse) < 0
    shutil.rmtree(tmp_path / "corpora")
    assert differences("--head_learning_rate=0") == worse
