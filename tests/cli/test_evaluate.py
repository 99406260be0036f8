import json

import pytest
from helpers import CORPUS

from hf_w2fgn import write_corpus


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
    assert scores["comparison"]["difference"] == 1
    out = w2fgn(*command)[1]
    assert "none scores 0.00" in out and "some scores 62.50" in out
