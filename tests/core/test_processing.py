import pickle
import shutil

import pytest
from helpers import CORPUS, document

from hf_w2fgn import W2FGNProcessor
from hf_w2fgn.core.errors import InputError


@pytest.fixture
def processor(encoder):
    return W2FGNProcessor.from_encoder_pretrained(encoder, CORPUS)


def pieces(processor, text, **options):
    return processor.tokenizer.convert_ids_to_tokens(processor(text, **options)["input_ids"][0].tolist())


def test_rows_are_padded(processor):
    inputs = processor(["ab Oslo", "", "a"], [[{"entity_group": "LOC", "start": 3, "end": 7}], [], []])
    assert inputs["piece_to_word"].tolist() == [[-1, 0, 0, 1, -1], [-1] * 5, [-1, 0, -1, -1, -1]]
    assert inputs["attention_mask"].sum(1).tolist() == [5, 2, 3]
    assert inputs["word_mask"].tolist() == [[1, 1], [0, 0], [1, 0]]
    assert inputs["labels"].tolist() == [[[0, 0], [0, 3]], [[-100] * 2] * 2, [[0, -100], [-100, -100]]]


def test_rows_can_stay_unpadded(processor):
    assert processor(["a b", "a"], padding=False, return_tensors=None)["word_mask"] == [[1, 1], [1]]


def test_given_words_are_taken_as_they_are(processor):
    inputs = processor(["南京大学", "", "a b"], is_split_into_words=True)
    assert inputs["piece_to_word"].tolist() == [[-1, 0, 0, 0, 0, 1, 2, 2, -1]]


def test_a_word_with_no_piece_gets_the_unknown_one(processor):
    assert pieces(processor, "a\x00b") == ["[CLS]", "a", "[UNK]", "b", "[SEP]"]


def test_unknown_words_are_folded_unless_forbidden(processor):
    assert pieces(processor, "IB “ １ Oslo")[1:-1] == ["i", "##b", '"', "1", "Oslo"]
    processor.fold_unknown_words = False
    assert pieces(processor, "IB “ １ Oslo")[1:-1] == ["[UNK]", "[UNK]", "[UNK]", "Oslo"]


def test_a_literal_separator_is_text(processor):
    assert pieces(processor, ["[SEP]"], is_split_into_words=True) == ["[CLS]", "[", "s", "##e", "##p", "]", "[SEP]"]


def test_a_word_of_too_many_pieces_keeps_both_ends_and_warns(processor):
    with pytest.warns(UserWarning, match="more than 62 subword tokens"):
        found = pieces(processor, "a" + "b" * 80 + "c")
    assert (len(found), found[1], found[-2]) == (64, "a", "##c")


def test_a_long_text_is_refused_and_not_cut(processor):
    with pytest.raises(InputError, match=r"63 subword tokens.*pipeline"):
        processor("a " * 63)


def test_gold_that_the_labels_cannot_hold_is_reported(processor):
    with pytest.warns(UserWarning, match="leave out 1"):
        assert processor("Oslo", document("Oslo", ("LOC", "Os"))["entities"])["labels"].tolist() == [[[-100]]]
    with pytest.raises(InputError, match="City"):
        processor("Oslo", document("Oslo", ("City", "Oslo"))["entities"])


def test_settings_survive_saving_and_pickling(encoder, tmp_path):
    settings = {"word_rule": "spaces", "window_size": 21, "window_overlap": 3, "fold_unknown_words": False}
    processor = W2FGNProcessor.from_encoder_pretrained(encoder, CORPUS, **settings)
    processor.save_pretrained(tmp_path)
    expected = settings | {"entity_types": ["Body", "LOC", "ORG", "Symptom"], "max_pieces": 64}
    for copy in (W2FGNProcessor.from_pretrained(tmp_path), pickle.loads(pickle.dumps(processor))):
        assert {name: getattr(copy, name) for name in expected} == expected


def test_an_encoder_without_its_tokenizer_is_refused(encoder, tmp_path):
    shutil.copy(encoder / "config.json", tmp_path)
    with pytest.raises(InputError, match="no vocabulary"):
        W2FGNProcessor.from_encoder_pretrained(tmp_path, CORPUS)


def test_the_default_overlap_counts_gaps(encoder):
    row = document("x " + "a " * 13 + "y", ("A", "x", "y"))
    assert W2FGNProcessor.from_encoder_pretrained(encoder, [row]).window_overlap == 15
