"""A user's own column reaches a subclass of the model."""

import numpy as np
import pytest
import torch
from helpers import FLAT_CORPUS, KINDS, build
from transformers import Trainer, TrainingArguments

from hf_w2fgn import W2FGNCollator, W2FGNTrainer, W2FGNTrainingArguments, load_corpus
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.training.data.columns import read_column

SETTINGS = {"use_cpu": True, "disable_tqdm": True, "num_train_epochs": 1, "per_device_train_batch_size": 3}


def with_columns(encoder, kind, **processor_options):
    """Its column `first_piece` can be checked against the batch in which it comes."""
    model_class, sizes = KINDS[kind]
    processor, batches = build(encoder, FLAT_CORPUS, processor_options, kind)[1], []

    class WithColumns(model_class):
        def forward(self, first_piece, weight, unused=None, **inputs):
            for ids, owners, given in zip(inputs["input_ids"], inputs["piece_to_word"], first_piece, strict=True):
                expected = [ids[owners == word][0].item() for word in range(owners.max() + 1)]
                assert given.tolist() == expected + [0] * (len(given) - len(expected))
            batches.append((self.training, weight.tolist()))
            return super().forward(**inputs | {"word_states": self.encode_words(**inputs) * weight[:, None, None]})

    def first_pieces(text):
        return [word.pieces[0] for word in processor.tokenize([processor.split(text).forms])[0]]

    corpus = [row | {"first_piece": first_pieces(row["text"]), "weight": 0.5, "ward": "A"} for row in FLAT_CORPUS]
    assert [len(row["first_piece"]) for row in corpus] == [len(processor.word_offsets(row["text"])) for row in corpus]
    return WithColumns.from_encoder_pretrained(encoder, processor.entity_types, **sizes), processor, corpus, batches


@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_through_transformers_trainer(encoder, tmp_path, kind):
    model, processor, corpus, batches = with_columns(encoder, kind)
    rows = load_corpus(corpus).map(processor)
    trainer = Trainer(model, TrainingArguments(str(tmp_path), **SETTINGS), W2FGNCollator(processor), rows, rows)
    trainer.train()
    assert trainer.evaluate()["eval_loss"] > 0
    assert batches == [(True, [0.5] * 3)] * 2 + [(False, [0.5] * 6)]


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_through_our_trainer_in_windows_and_stages(encoder, tmp_path, kind):
    options = {"window_size": 6, "window_overlap": 2, "layout_fixes": ["final_stop"]}
    model, processor, corpus, batches = with_columns(encoder, kind, **options)

    def trainer_of(rows):
        args = W2FGNTrainingArguments(str(tmp_path), **SETTINGS)
        return W2FGNTrainer(model, args, None, load_corpus(rows), corpus, processor)

    (trainer := trainer_of(corpus)).train()
    windows, stages = len(trainer.train_dataset), 1 + (kind == "fgn")
    assert windows > 6 and sum(len(weights) for training, weights in batches if training) == windows * stages
    assert len(trainer.predict(corpus[:2]).predictions) == 2
    with pytest.raises(InputError, match="other values of weight"):
        trainer_of([row | {"weight": 1} for row in corpus]).train(resume_from_checkpoint=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"first_piece": [1]}, "Row 1 has 1 entries and 9 words"), ({"weight": None}, "a number in every row")],
)
def test_a_column_that_does_not_fit_is_refused(encoder, tmp_path, change, message):
    model, processor, corpus, _ = with_columns(encoder, "w2ner")
    corpus[1] |= change
    with pytest.raises(InputError, match=message):
        W2FGNTrainer(model, W2FGNTrainingArguments(str(tmp_path), **SETTINGS), None, corpus, None, processor).train()


@pytest.mark.parametrize(
    ("values", "dtype", "shapes"),
    [
        ([[1], [0.5, 2]], np.float32, [(1,), (2,)]),
        ([[], [[1, 2]]], np.int64, [(0, 0), (1, 2)]),
        ([True, False], np.bool_, [(), ()]),
        ([torch.ones(2, dtype=torch.int8)], np.int64, [(2,)]),
    ],
)
def test_a_column_has_one_type_and_as_many_axes_in_each_row(values, dtype, shapes):
    assert [(array.dtype, array.shape) for array in read_column("x", values)] == [(dtype, shape) for shape in shapes]


@pytest.mark.parametrize("values", [[[1], 1], [[[1], [1, 2]]], [["a"]], [{"a": 1}]], ids=str)
def test_other_values_are_refused(values):
    with pytest.raises(InputError, match="column 'x'"):
        read_column("x", values)
