import random

import pytest
from helpers import CORPUS, data_path, document, keys, make_trainer

from hf_w2fgn import W2FGNProcessor, load_corpus
from hf_w2fgn.core.decoding_candidates import Candidates, Found
from hf_w2fgn.core.decoding_options import Decoding
from hf_w2fgn.core.text_windows import Windowing
from hf_w2fgn.scoring.coverage import measure_coverage
from hf_w2fgn.training.data.collating import W2FGNCollator
from hf_w2fgn.training.data.windows import LikeLengthSampler, WindowDataset, training_windows


def windows_of(encoder, corpus, **options):
    processor = W2FGNProcessor.from_encoder_pretrained(encoder, corpus, **options)
    return WindowDataset(
        corpus, processor, windowing=Windowing(processor.window_size, processor.window_overlap)
    ), processor


def test_a_cut_entity_is_masked_there_and_taught_where_it_is_whole(encoder):
    dataset, processor = windows_of(
        encoder, [document("a b c d e f", ("X", "c", "e"))], window_size=4, window_overlap=2
    )
    first, second = W2FGNCollator(processor)(dataset.windows)["labels"].tolist()
    assert first == [[0, 0, 0, 0], [0, 0, 0, 0], [0, 0, -100, 0], [0, 0, 0, 0]]
    assert second == [[0, 0, 1, 0], [0, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, 0]]


def test_what_cannot_be_learned_is_counted_by_reason(encoder):
    corpus = [
        document("a b c d e f g h i j", ("X", "a", "j"), ("X", "e")),
        document("painful knee", ("X", "pain"), ("X", "knee"), ("Y", "knee")),
        document("a b c d e f", ("X", "a", "c d", "f"), ("X", "b c", "e f")),
    ]
    dataset, processor = windows_of(encoder, corpus, window_size=6, window_overlap=2)
    coverage = measure_coverage(dataset.texts, dataset.documents, processor)
    assert [[entity.word for entity in lost] for lost in coverage.lost.values()] == [["a j"], ["pain"], ["knee"]]
    for line, part in zip(
        coverage.describe("training"),
        ["1 of 7 training entities fit in no window", "word_rule=characters", "another type", "spell 2 entities"],
        strict=True,
    ):
        assert part in line
    assert [doc.to_dict() for doc in dataset.documents] == corpus


def test_gold_comes_back_through_the_windows_of_a_long_text(encoder):
    text, entities = "", []
    for row in CORPUS * 10:
        shift = len(text)
        entities += [e | {"spans": [[a + shift, b + shift] for a, b in e["spans"]]} for e in row["entities"]]
        text += row["text"] + " "
    dataset, _ = windows_of(encoder, [{"text": text, "entities": entities}], window_size=16)
    merged = Candidates(
        dataset.texts[0], [Found(window.entities + window.masked) for window in dataset.windows]
    ).entities(Decoding())
    assert any(window.masked for window in dataset.windows)
    assert [entity.key for entity in merged] == keys(entities)


@pytest.mark.heavy
@pytest.mark.parametrize(("split", "invented"), [("train", 11), ("dev", 0), ("test", 1)])
def test_the_grid_holds_craft(encoder, split, invented):
    corpus = load_corpus(data_path("corpora", "craft", f"{split}.json"))
    processor = W2FGNProcessor.from_encoder_pretrained(encoder, corpus, window_size=200)
    processor.max_pieces = 2000
    dataset = WindowDataset(corpus, processor)
    coverage = measure_coverage(dataset.texts, dataset.documents, processor)
    assert (coverage.lost, coverage.invented) == ({}, invented)


def test_batches_have_like_lengths_and_change_with_the_epoch():
    generator = random.Random(0)
    lengths = [generator.randrange(100) for _ in range(1003)]
    sampler = LikeLengthSampler(lengths, batch_size=8, seed=0)
    first = list(sampler)
    assert sorted(first) == list(range(1003))
    padded = sum(8 * max(lengths[index] for index in first[start : start + 8]) for start in range(0, 1003, 8))
    assert padded < 1.1 * sum(lengths)
    assert list(sampler) == first
    sampler.set_epoch(1)
    assert list(sampler) != first


def test_a_window_is_read_without_its_stop_and_from_capitals_in_turn(encoder):
    corpus = [document("Mira lives in oslo.", ("X", "oslo")), document("a b.", ("X", "b."))]
    processor = W2FGNProcessor.from_encoder_pretrained(encoder, corpus)

    def epochs():
        dataset, seen = training_windows(corpus, processor), []
        for dataset.epoch in range(5):
            seen.append(["".join(word.text for word in dataset[index].row).strip() for index in range(2)])
        return [list(forms) for forms in zip(*seen, strict=True)]

    given = corpus[0]["text"]
    assert epochs() == [[given[:-1], "Mira lives in Oslo.", given, given, given[:-1]], ["a b."] * 5]
    processor.layout_fixes = []
    assert epochs()[0] == [given] * 5


def test_the_trainer_moves_on_to_each_epochs_forms(encoder, tmp_path):
    trainer = make_trainer(encoder, tmp_path, train=[CORPUS[3]], dev=None, num_train_epochs=5, save_strategy="no")
    lengths = []
    trainer.model.register_forward_pre_hook(
        lambda _, __, batch: lengths.append(batch["word_mask"].sum()), with_kwargs=True
    )
    trainer.train()
    assert lengths[-5:] == [4, 5, 5, 5, 4]


def test_attributes_are_taught_only_where_the_whole_sentence_is_seen(encoder):
    corpus = [document("a b c! d e f g h i! j k l m n o", ("X", "d"), ("X", "i"))]
    dataset, _ = windows_of(encoder, corpus, window_size=9, window_overlap=3)
    whole = [window for window in dataset.windows if " d e f g h i!" in "".join(word.text for word in window.row)]
    assert sum(len(window.judged) for window in dataset.windows) == 2 * len(whole) > 0
    assert sum(len(window.entities) for window in dataset.windows) > 2 * len(whole)
