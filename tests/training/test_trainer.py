import json
from types import SimpleNamespace

import pytest
import torch
from helpers import (
    CORPUS,
    NO_DROPOUT,
    TEXTS,
    KillAt,
    Killed,
    assert_same_entities,
    assert_same_weights,
    build,
    document,
    make_trainer,
    moved,
    trained,
)
from safetensors.torch import load_file
from torch.testing import assert_close

from hf_w2fgn import W2FGNProcessor, W2FGNTrainer, W2FGNTrainingArguments, score_entities
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.training.arguments import name_metric, suited_to


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({}, {"encoder", "head"}),
        ({"learning_rate": 0.0}, {"head"}),
        ({"freeze_encoder": True}, {"head"}),
        ({"head_learning_rate": 0.0}, {"encoder"}),
    ],
)
def test_encoder_and_head_have_their_own_rates(encoder, tmp_path, args, expected):
    trainer = trained(encoder, tmp_path, dev=None, save_strategy="no", **args)
    assert moved(trainer, build(encoder)[0].state_dict()) == expected


def test_a_seed_repeats_a_run(encoder, tmp_path):
    first, again, other = (trained(encoder, tmp_path / str(n), seed=seed) for n, seed in enumerate([1, 1, 2]))
    assert_same_weights(first, again)
    assert moved(other, first.model.state_dict()) == {"encoder", "head"}


@pytest.mark.parametrize("normalization", ["words", "cells"])
def test_accumulation_equals_a_larger_batch(encoder, tmp_path, normalization):
    # Plain SGD without clipping, since Adam would hide a wrong scale.
    common = {"optim": "sgd", "max_grad_norm": 0, "learning_rate": 0.01, "head_learning_rate": 0.01, "dev": None}
    common |= {"config": NO_DROPOUT | {"loss_normalization": normalization}, "save_strategy": "no"}
    large = trained(encoder, tmp_path / "a", per_device_train_batch_size=4, **common)
    small = trained(encoder, tmp_path / "b", per_device_train_batch_size=1, gradient_accumulation_steps=4, **common)
    assert_same_weights(large, small, tolerance=1e-6)
    assert large.state.log_history[-1]["train_loss"] == pytest.approx(small.state.log_history[-1]["train_loss"])


def test_each_epoch_is_scored_and_the_best_is_kept(encoder, tmp_path):
    trainer = make_trainer(encoder, tmp_path, num_train_epochs=4, metric_for_best_model="rank")
    ranks = iter([1, 9, 3, 2])
    trainer.extra_metrics = lambda prediction: {"rank": next(ranks)}
    trainer.train()
    scored = [log for log in trainer.state.log_history if {"eval_precision", "eval_recall", "eval_f1"} <= log.keys()]
    assert [log["epoch"] for log in scored] == [1, 2, 3, 4]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint-12", "checkpoint-6"]
    assert_close(trainer.model.state_dict(), load_file(tmp_path / "checkpoint-6" / "model.safetensors"), atol=0, rtol=0)


def test_the_best_checkpoint_is_that_of_the_highest_f1_by_default():
    for options in ({}, {"save_strategy": "steps", "save_steps": 7}, {"eval_strategy": "steps", "eval_steps": 7}):
        args = suited_to(CORPUS, W2FGNTrainingArguments(**options))
        metric = name_metric(args.metric_for_best_model, None, SimpleNamespace(attributes=None, relations=None))
        assert (args.load_best_model_at_end, metric, args.greater_is_better) == (True, "f1", True)
        assert not options or args.eval_steps == args.save_steps == 7


@pytest.mark.parametrize("args", [{}, {"dataloader_drop_last": True, "eval_do_concat_batches": False}])
def test_dev_scores_are_the_pipelines_on_merged_documents(ner, tmp_path, args):
    long = document("\n".join(TEXTS * 3) + " Bergen", ("LOC", "Bergen"), ("New", "Bergen"))
    dev = [long, document(""), *CORPUS]
    args = W2FGNTrainingArguments(str(tmp_path), per_device_eval_batch_size=5, use_cpu=True, **args)
    trainer = W2FGNTrainer(ner.model, args, eval_dataset=dev, processing_class=ner.processor)
    expected = ner([row["text"] for row in dev])
    assert len(trainer.eval_dataset.texts[0].windows) > 3
    assert_same_entities(trainer.predict(dev).predictions, expected)
    assert_same_entities(trainer.predict([{"text": row["text"]} for row in dev]).predictions, expected)
    assert trainer.predict([{"text": " "}]).predictions == [[]]
    metrics, scores = trainer.evaluate(), score_entities(expected, dev)
    assert scores["gold"] == 13 and 0 < scores["recall"] < 1
    assert all(metrics[f"eval_{name}"] == scores[name] for name in ("precision", "recall", "f1"))


@pytest.mark.parametrize(
    ("strategy", "newest"), [({}, 3), ({"save_strategy": "steps", "save_steps": 2}, 4)], ids=["epoch", "steps"]
)
def test_resuming_skips_a_cut_off_checkpoint_and_equals_an_unbroken_run(encoder, tmp_path, caplog, strategy, newest):
    settings = {"num_train_epochs": 3, "load_best_model_at_end": False, **strategy}
    with pytest.raises(Killed):
        trained(encoder, tmp_path / "killed", callbacks=[KillAt(5)], **settings)
    cut_off = tmp_path / "killed" / "checkpoint-5"
    cut_off.mkdir()
    (cut_off / "model.safetensors").write_bytes(b"")
    (cut_off / "trainer_state.json").write_text('{"global_st')
    with caplog.at_level("INFO", "hf_w2fgn"):
        resumed = trained(encoder, tmp_path / "killed", resume_from_checkpoint=True, **settings)
    assert f"checkpoint-{newest}." in caplog.text
    assert_same_weights(resumed, trained(encoder, tmp_path / "unbroken", **settings))


def test_resuming_with_other_settings_is_refused(encoder, tmp_path):
    trained(encoder, tmp_path, max_steps=1)
    with pytest.raises(InputError, match="word_rule=doses"):
        trained(encoder, tmp_path, resume_from_checkpoint=True, processor_options={"word_rule": "characters"})


def test_a_folder_with_a_model_is_refused_unless_overwritten(encoder, tmp_path):
    trained(encoder, tmp_path, num_train_epochs=3).save_model()
    before = (tmp_path / "model.safetensors").read_bytes()
    with pytest.raises(InputError, match="--resume_from_checkpoint, or replace it with --overwrite_output_dir"):
        trained(encoder, tmp_path)
    with pytest.raises(Killed):
        trained(encoder, tmp_path, overwrite_output_dir=True, callbacks=[KillAt(1)])
    assert (tmp_path / "model.safetensors").read_bytes() == before
    assert list(tmp_path.rglob("checkpoint-9/model.safetensors"))
    with pytest.raises(InputError, match="already holds a model"):  # the new run left nothing to resume
        trained(encoder, tmp_path, resume_from_checkpoint=True)
    trained(encoder, tmp_path, overwrite_output_dir=True, num_train_epochs=1, seed=1).save_model()
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["checkpoint-3"]
    assert (tmp_path / "model.safetensors").read_bytes() != before


def test_a_failed_save_leaves_the_earlier_model(encoder, tmp_path, monkeypatch):
    trainer = make_trainer(encoder, tmp_path)
    trainer.save_model()
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    with torch.no_grad():
        trainer.model.layer_norm.gain.add_(1)

    def full_disk(*args, **kwargs):
        raise OSError("No space left on device")

    monkeypatch.setattr(W2FGNProcessor, "save_pretrained", full_disk)
    with pytest.raises(OSError, match="No space"):
        trainer.save_model()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert json.loads(before["config.json"])["model_type"] == "w2ner"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"train_dataset": [document("a")]}, "training data has no entities"),
        ({"train_dataset": []}, "training data has no entities"),
        ({"train_dataset": [document("a", ("New", "a"))]}, "types that the model lacks"),
        ({"train_dataset": [document("Oslo", ("LOC", "Os"))]}, "None of the training entities"),
        ({"train_dataset": [CORPUS[0], {"text": "a"}]}, 'no "entities"'),
        ({"train_dataset": [CORPUS[0], {"tokens": ["a"]}]}, "Row 1"),
        ({"eval_dataset": [document("a")]}, "dev data has no entities"),
    ],
)
def test_unusable_data_is_refused(encoder, tmp_path, data, message):
    model, processor = build(encoder)
    with pytest.raises(InputError, match=message):
        W2FGNTrainer(model, W2FGNTrainingArguments(str(tmp_path)), processing_class=processor, **data)


def test_losses_are_reported_before_training(encoder, tmp_path, caplog):
    make_trainer(encoder, tmp_path, train=[*CORPUS, document("Oslo", ("LOC", "Oslo"), ("ORG", "Oslo"))])
    assert "1 of 13 training entities share their first and last word" in caplog.text
