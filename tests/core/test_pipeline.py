import json
import random
from itertools import count, islice

import pytest
import torch
from datasets import Dataset
from helpers import CORPUS, TEXTS, assert_same_entities, build, keys

from hf_w2fgn import W2FGNPipeline, load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.words import split_words

AWKWARD = [
    "",
    " \t\r\n\u3000",
    "  Oslo\r\n\r\nOslo  ",
    "👨\u200d👩\u200d👧 in 🇳🇴 Oslo😀",
    "cafe\u0301 Z\u0351\u036b \u0301",
    "𠮷野家 𪚥\ue000 南京",
    "a\x00b\x07\x1b\u200bc\ufeff\ufffd",
    "[CLS] a [SEP] b [PAD]",
    "İß ﬁ ㍿ Ｏｓｌｏ",
    "before " + "x" * 5000 + " after",
    "Mira lives in Oslo. " * 200,
    "南京大学" * 300,
]


@pytest.fixture(scope="module")
def tag_every_word(encoder):
    """A real model whose weights are set so that it finds each word as an entity, and nothing else."""
    model, processor = build(encoder, dilations=[1])
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if not name.startswith("encoder."):
                parameter.zero_()
        model.pairs.distance.weight[19, 0] = 10.0
        model.projection.linear.weight[0, 0] = 1.0
        model.convolutions.layers[0].weight[0, 0, 1, 1] = 1.0
        model.predictor.cell_mlp.linear.weight[0, 0] = 1.0
        model.predictor.classifier.weight[2, 0] = 1.0
        model.predictor.classifier.bias[0] = 1.0
    return W2FGNPipeline(model, processor, device="cpu")


def test_a_trained_model_finds_flat_nested_and_discontinuous_entities(ner):
    found = ner(TEXTS)
    assert json.loads(json.dumps(found)) == found
    assert all(0.5 < entity.pop("score") <= 1 for row in found for entity in row)
    assert found == [row["entities"] for row in CORPUS]


@pytest.mark.parametrize("text", AWKWARD, ids=range(len(AWKWARD)))
def test_every_word_of_awkward_text_comes_back_once_at_its_offsets(tag_every_word, text):
    expected = [(start, end, text[start:end]) for start, end in split_words(text, "mixed")]
    assert [(e["start"], e["end"], e["word"]) for e in tag_every_word(text)] == expected


def test_offsets_count_code_points(tag_every_word):
    found = tag_every_word("😀 e\u0301𠮷\r\nab")
    assert [entity["spans"] for entity in found] == [[[0, 1]], [[2, 4]], [[4, 5]], [[7, 9]]]


def test_results_do_not_depend_on_the_batch(ner):
    texts = [*TEXTS, *AWKWARD[:9], " ".join(TEXTS * 4)]
    random.Random(0).shuffle(texts)
    alone = [ner(text, batch_size=1) for text in texts]
    assert sum(map(len, alone)) > 10
    for batch_size in (3, 64):
        assert_same_entities(ner(texts, batch_size=batch_size), alone)


def test_a_list_gives_a_list_and_other_iterables_a_lazy_iterator(ner):
    expected = ner(TEXTS)
    assert ner([]) == []
    for inputs in (tuple(TEXTS), iter(TEXTS), Dataset.from_dict({"text": TEXTS})["text"]):
        results = ner(inputs)
        assert iter(results) is results
        assert_same_entities(list(results), expected)
    assert_same_entities(list(islice(ner((TEXTS[0] for _ in count()), batch_size=1), 2)), [expected[0]] * 2)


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
    assert strict(TEXTS[0], threshold=0.0) == ner(TEXTS[0])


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


def test_a_saved_pipeline_loads(ner, tmp_path):
    ner.save_pretrained(tmp_path)
    assert load_pipeline(tmp_path, device="cpu")(TEXTS) == ner(TEXTS)


def test_half_precision_finds_the_same_entities(ner, checkpoint):
    half = load_pipeline(checkpoint, dtype="bfloat16")
    assert half.dtype == torch.bfloat16
    assert [keys(row) for row in half(TEXTS)] == [keys(row) for row in ner(TEXTS)]
