import pytest
from helpers import CORPUS, ROOT, document, trained

from hf_w2fgn import W2NERModel, load_pipeline, write_corpus
from hf_w2fgn.core.band import Band, learn_band
from hf_w2fgn.core.entities import WordEntity

LONG = document("x " + "a " * 28 + "y b", ("LOC", "x", "y"))


def of_lengths(*lengths):
    return [WordEntity(tuple(range(length)), "A") for length in lengths]


@pytest.mark.parametrize(
    ("entities", "expected"),
    [
        (of_lengths(1, 2), (16, 0)),
        (of_lengths(3, 12), (24, 0)),
        (of_lengths(*[3] * 200, 40), (40, 0)),
        ([WordEntity((0, 2), "A")], (16, 8)),
        ([*of_lengths(*[1] * 200), WordEntity((0, 1, 12), "A")], (16, 20)),
    ],
)
def test_a_band_holds_the_corpus_and_longer_entities_of_its_usual_kind(entities, expected):
    assert learn_band(entities) == expected


def test_further_training_widens_a_band_and_never_narrows_it(w2fgn, encoder, checkpoint, tmp_path):
    assert load_pipeline(checkpoint).model.config.band == Band(15, 9)
    start = checkpoint
    for name, corpus in (("wide", [*CORPUS, LONG]), ("again", CORPUS)):
        write_corpus(corpus, file := tmp_path / f"{name}.jsonl")
        flags = ["--train_file", file, "--validation_share=0", "--max_steps=1", "--output_dir", tmp_path / name]
        assert w2fgn("train", "--model_name_or_path", start, *flags)[0] == 0
        assert load_pipeline(start := tmp_path / name).model.config.band == Band(59, 57)
        assert "no entity of more than 60 words" in (start / "README.md").read_text(encoding="utf-8")


def test_the_papers_form_and_older_checkpoints_keep_the_whole_grid(encoder, tmp_path):
    assert trained(encoder, tmp_path, dev=None, config={"use_band": False}, max_steps=1).model.config.band == Band()
    config = W2NERModel.from_pretrained(ROOT / "tests/formats/3/w2ner").config
    config.make_room_for(of_lengths(1))
    assert config.band == Band()
