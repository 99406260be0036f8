from itertools import chain, count, islice, repeat

import pytest
from datasets import Dataset
from helpers import CORPUS, TEXTS, assert_same_entities

from hf_w2fgn import W2FGNPipeline
from hf_w2fgn.core.errors import InputError


def test_a_list_gives_a_list_and_other_iterables_a_lazy_iterator(ner):
    expected = ner(TEXTS)
    assert ner([]) == []
    for inputs in (tuple(TEXTS), iter(TEXTS), Dataset.from_dict({"text": TEXTS})["text"]):
        results = ner(inputs)
        assert iter(results) is results
        assert_same_entities(list(results), expected)
    endless = chain([TEXTS[0]] * 2, repeat(" " * 1000))
    assert_same_entities(list(islice(ner(endless, batch_size=1), 2)), [expected[0]] * 2)


def test_given_words_are_joined_by_the_delimiter(ner):
    words = TEXTS[0].split()
    assert ner(words, is_split_into_words=True) == ner(TEXTS[0])
    assert ner([["她", "在", "南京大学", "读书", "。"], []], is_split_into_words=True, delimiter="") == [
        ner(TEXTS[1]),
        [],
    ]
    found = ner(words, is_split_into_words=True, delimiter="||")
    assert [entity["word"] for entity in found] == ["Numbness||in||fingers", "Numbness||in toes", "fingers", "toes"]


def test_options_of_a_call(ner):
    found = ner(TEXTS[0])
    cut = sorted(entity["score"] for entity in found)[2]
    assert ner(TEXTS[0], threshold=cut) == [entity for entity in found if entity["score"] >= cut]
    assert [entity["word"] for entity in ner(TEXTS[0], ignore_labels=["Symptom"])] == ["fingers", "toes"]
    assert ner(TEXTS[0], aggregation_strategy="simple") == found
    nested = ner(TEXTS[1])
    assert len(nested) == 2
    assert ner(TEXTS[1], allow_overlaps=False) == [max(nested, key=lambda entity: entity["score"])]


def test_a_call_overrides_the_pipelines_own_options(ner):
    strict = W2FGNPipeline(ner.model, ner.processor, device="cpu", threshold=1.0)
    assert strict(TEXTS[0]) == []
    assert strict(TEXTS[0], threshold=ner.processor.threshold) == ner(TEXTS[0])


def test_window_and_overlap_are_settings_of_a_call(ner):
    found = ner("\n".join([TEXTS[0]] * 30), window_size=5, stride=0)
    assert [entity["word"] for entity in found] == [entity["word"] for entity in CORPUS[0]["entities"]] * 30


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (None, {}, "NoneType"),
        (b"a", {}, "bytes"),
        ({"text": "a"}, {}, "dict"),
        (["a", 1], {}, "int"),
        ([["a", "b"]], {}, "is_split_into_words"),
        ("a b", {"is_split_into_words": True}, "list of strings"),
        ("a\ud83d", {}, "lone surrogate"),
        ("a", {"threshold": 80}, "between 0 and 1"),
        ("a", {"stride": 32}, "less than the window"),
        ("a", {"batch_size": 0}, "batch_size"),
        ("a", {"treshold": 0.5}, "no option treshold"),
    ],
)
def test_mistakes_are_named(ner, inputs, options, message):
    with pytest.raises(InputError, match=message):
        ner(inputs, **options)


@pytest.mark.parametrize("text", ["", TEXTS[0] * 50], ids=["empty", "long"])
def test_the_look_ahead_is_bounded_in_characters(ner, monkeypatch, text):
    monkeypatch.setattr(ner, "look_ahead", lambda batch_size: 4000)
    read = count()
    next(ner(text for _ in read))
    assert next(read) == (3 if text else 500)


def test_progress_counts_every_character_once_and_moves_within_a_document(ner, capsys):
    texts, steps = [" ", " ".join(TEXTS * 4) + "  ", "", *TEXTS], []
    assert_same_entities(ner(texts, progress=steps.append, batch_size=1), ner(texts))
    assert (sum(steps), max(steps) < len(texts[1]) / 2) == (sum(map(len, texts)), True)
    assert capsys.readouterr().err == ""
    ner(texts, progress=True)
    assert "100%" in (bar := capsys.readouterr().err) and "char/s" in bar
