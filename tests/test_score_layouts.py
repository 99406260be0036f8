"""The layouts of the script that measures them, and a model's entities in each."""

from importlib import import_module

import pytest
import regex
from helpers import CORPUS, ROOT, document

from hf_w2fgn import load_corpus, write_corpus

ROWS = [
    *CORPUS,
    document("He has had drug-induced stiffness in the left shoulder and elbow for a week.", ("X", "drug", "elbow")),
    document("Sold by Acme Inc.", ("X", "Acme Inc.")),
    document(
        "患者三天前无明显诱因出现左肩和右膝疼痛，活动后加重，休息后可以缓解。", ("X", "左肩", "疼痛"), ("X", "缓解")
    ),
]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return import_module("score_layouts")


def mentions(rows):
    return sorted(
        regex.sub(r"[\W\xad]", "", entity["word"]).lower() for row in load_corpus(rows) for entity in row["entities"]
    )


@pytest.mark.parametrize("seed", range(3))
def test_each_layout_has_other_text_and_the_same_mentions(script, seed):
    layouts = script.layouts(ROWS, seed)
    assert len({tuple(row["text"] for row in rows) for rows in layouts.values()}) == len(layouts)
    for name, rows in layouts.items():
        assert mentions(rows) == mentions(ROWS)
        assert "wrapped" not in name or all(len(line) <= 60 for row in rows for line in row["text"].splitlines())


def test_the_table_has_each_layouts_scores(script, checkpoint, tmp_path, capsys):
    def scores(*flags):
        script.main([str(checkpoint), str(tmp_path / "test.jsonl"), *flags])
        return [float(line.split("|")[-2]) for line in capsys.readouterr().out.splitlines()[2:]]

    write_corpus([CORPUS[0], CORPUS[3]], tmp_path / "test.jsonl")
    assert scores()[:6] == [100] * 6
    assert scores("--layout_fixes")[1] < 100
