import runpy
import sys
import time
from itertools import count

import pytest
import spacy
from helpers import CORPUS, ROOT, TEXTS


@pytest.mark.heavy
def test_a_checkpoint_and_spacy_are_scored_and_timed_alike(checkpoint, corpus_file, tmp_path, monkeypatch, capsys):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": word} for word in ("Oslo", "lives")])
    nlp.to_disk(tmp_path / "rules")
    monkeypatch.syspath_prepend(ROOT / "scripts")
    script, clock = runpy.run_path(str(ROOT / "scripts/compare_models.py")), count()
    monkeypatch.setattr(sys, "argv", ["script", *map(str, (corpus_file, checkpoint, tmp_path / "rules"))])
    monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
    script["main"]()
    first, second = (line.split(" | ")[1:5] for line in capsys.readouterr().out.splitlines()[2:])
    f1 = 200 / (2 + sum(len(row["entities"]) for row in CORPUS))
    assert first[:3] == ["100.00", "+0.00", "+0.00 to +0.00"] and second[:2] == [f"{f1:.2f}", f"{f1 - 100:+.2f}"]
    assert first[3] == second[3] == f"{len(''.join(TEXTS)) / script['TURNS']:.0f}"
