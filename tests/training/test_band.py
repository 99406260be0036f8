import random
import warnings

import numpy as np
import pytest
from helpers import CORPUS, ROOT, build, document, trained

from hf_w2fgn import W2NERModel, export_model, load_pipeline, write_corpus
from hf_w2fgn.core.entities import WordEntity
from hf_w2fgn.core.scheme_band import Band, learn_band
from hf_w2fgn.core.scheme_grid import NNW, GridScheme, longest_chain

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


@pytest.mark.parametrize("seed", range(5))
def test_a_band_holds_an_entity_if_it_holds_each_of_its_cells(seed):
    generator = random.Random(seed)
    for _ in range(100):
        band = Band.of(generator.choice([1, 2, 5, None]), generator.choice([0, 1, 3, None]))
        entity = WordEntity(tuple(sorted(generator.sample(range(8), generator.randint(1, 4)))), "A")
        rows, columns = np.nonzero(GridScheme(["A"]).encode(8, [entity]))
        assert band.holds_entity(entity) == band.holds(rows - columns).all()


def test_dev_and_gold_entities_beyond_the_band_are_counted(w2fgn, checkpoint, corpus_file, tmp_path, caplog):
    def counts(*command):
        caplog.clear()
        assert w2fgn(*command)[0] == 0
        return [line.partition(" entities")[0] for line in caplog.messages if "larger max_entity_length" in line]

    write_corpus([LONG], file := tmp_path / "long.jsonl")
    train = ["train", "--model_name_or_path", checkpoint, "--validation_file", file, "--max_steps=1"]
    assert counts(*train, "--train_file", corpus_file, "--output_dir", tmp_path / "narrow") == ["1 of 1 evaluation"]
    assert counts(*train, "--train_file", file, "--output_dir", tmp_path / "wide") == []
    assert counts("evaluate", checkpoint, file) == ["1 of 1 gold"]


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


@pytest.mark.parametrize("seed", range(20))
def test_the_longest_chain_is_that_of_any_one_row(seed):
    generator = np.random.default_rng(seed)
    joined = generator.random((3, 6, 6)) < seed / 19
    cells = generator.permutation(np.argwhere(np.ones_like(joined)))
    logits = np.eye(3)[joined[*cells.T].astype(int)]
    links = " ".join("".join("x" if link else " " for link in row.diagonal(1)) for row in joined)
    assert longest_chain(cells, logits) == max(map(len, links.split()), default=0) + 1


@pytest.mark.parametrize("exported", [False, pytest.param(True, marks=pytest.mark.heavy)])
def test_words_that_the_model_joins_beyond_its_band_draw_a_warning(encoder, tmp_path, exported):
    model, processor = build(encoder, max_entity_length=4, max_entity_gap=0)
    model.predictor.classifier.bias.data[NNW] = 50  # every word goes on into the next
    for part in (model, processor):
        part.save_pretrained(folder := tmp_path / "model")
    if exported:
        with warnings.catch_warnings(action="ignore"):
            export_model(folder, folder := tmp_path / "export")
    ner = load_pipeline(folder)
    for allow_gaps in (False, True):
        with warnings.catch_warnings(action="error"):
            assert ner(["a b a b"] * 2, allow_gaps=allow_gaps) == [[], []]
        with pytest.warns(UserWarning, match="an entity of more than 4 words"):
            assert ner("a b a b a", allow_gaps=allow_gaps) == []
