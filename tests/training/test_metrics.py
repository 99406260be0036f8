import pytest
from helpers import CORPUS, document

from hf_w2fgn import score_entities
from hf_w2fgn.core.errors import InputError


def test_type_and_every_fragment_must_match():
    gold = document("a b c d", ("X", "a", "c"), ("X", "b"), ("Y", "d"))["entities"]
    found = document("a b c d", ("X", "a b c"), ("X", "b"), ("X", "b"), ("Z", "d"), ("Z", "a"))["entities"]
    scores = score_entities([found, []], [gold, []])
    assert (scores["precision"], scores["recall"], scores["f1"]) == (1 / 4, 1 / 3, 2 / 7)
    assert {label: row["f1"] for label, row in scores["by_type"].items()} == {"X": 0.5, "Y": 0.0, "Z": 0.0}


def test_records_and_bare_offsets_are_scored_too():
    assert score_entities([[{"entity_group": "LOC", "start": 14, "end": 18}]], [CORPUS[3]])["f1"] == 1
    assert score_entities([[]], [[]])["f1"] == 0


def test_documents_must_pair_up():
    with pytest.raises(InputError, match="1 documents but 6"):
        score_entities([[]], CORPUS)
    with pytest.raises(InputError, match="Document 1"):
        score_entities(CORPUS[::-1], CORPUS)
