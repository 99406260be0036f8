"""What a run says, and how long it is by default."""

import json
import re
from types import SimpleNamespace

import pytest
from helpers import SIZES, KillAt, Killed, flags, trained

from hf_w2fgn.training import stopping
from hf_w2fgn.training.stopping import default_epochs
from hf_w2fgn.training.summary import advice_lines


def test_a_run_prints_a_line_for_each_evaluation_and_a_summary(w2fgn, checkpoint, corpus_file, tmp_path):
    settings = dict.fromkeys(["train_file", "validation_file", "test_file"], corpus_file) | SIZES
    settings |= {"model_name_or_path": checkpoint, "output_dir": tmp_path / "my run", "num_train_epochs": 2}
    status, out, err = w2fgn("train", *flags(settings), "--head_learning_rate=0")
    assert (status, json.loads(out)["eval_f1"]) == (0, 1)
    lines = re.findall(r"Epoch (\d)/2  step \d  loss \S+  dev  precision 100.00  recall 100.00  F1 100.00\n", err)
    assert lines == ["1", "2"] and "{" not in err and "Writing model" not in err
    assert "Kept the weights of epoch 1 of 2, the best on the dev data." in err
    assert err.count("\nSymptom     100.00  100.00  100.00     5\n") == 2
    assert "only 11 entities" in err and "ORG (1), LOC (2), Body (3), Symptom (5)" in err
    assert err.endswith(f"w2fgn serve '{tmp_path}/my run'\n")


@pytest.mark.parametrize(
    ("history", "is_mean", "predicted", "advice"),
    [
        ([0.5, 0.8, 0.8], False, 9, None),
        ([0.5, 0.8, 0.7], False, 9, None),
        ([0.5, 0.7, 0.8], False, 9, "epochs 6"),
        ([0.7, 0.7, 0.8], True, 9, None),
        ([0, 0], False, 0, "no entities"),
    ],
)
def test_advice_is_given_only_where_the_run_calls_for_it(history, is_mean, predicted, advice):
    logs = [*({"eval_f1": f1} for f1 in history), {"train_runtime": 1}, {"eval_f1": max(history)}]
    trainer = SimpleNamespace(
        state=SimpleNamespace(log_history=logs, num_train_epochs=3),
        record=SimpleNamespace(scores={"validation": {"gold": 100, "predicted": predicted}}, is_mean=is_mean),
        train_windows=SimpleNamespace(
            entities=lambda: [SimpleNamespace(label="LOC", set_attributes={}, relations=())] * 30
        ),
        processing_class=SimpleNamespace(entity_types=["LOC"], attributes=None, relations=None),
    )
    assert [advice in line for line in advice_lines(trainer)] == [True] * bool(advice)


@pytest.mark.parametrize(("sentences", "epochs"), [(6, 100), (50, 90), (200, 30), (480, 10), (100_000, 10)])
def test_a_small_corpus_gets_more_epochs(sentences, epochs):
    assert default_epochs(sentences / 8) == epochs


def test_a_default_run_evaluates_as_often_as_usual_and_keeps_its_length_when_resumed(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(stopping, "USUAL_EPOCHS", 2)
    monkeypatch.setattr(stopping, "MIN_STEPS", 6)
    settings = {"num_train_epochs": None, "per_device_train_batch_size": 6}
    with pytest.raises(Killed):
        trained(encoder, tmp_path, callbacks=[KillAt(4)], **settings)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint-3"]
    trainer = trained(encoder, tmp_path, resume_from_checkpoint=True, **settings)
    assert [log["epoch"] for log in trainer.state.log_history if "eval_f1" in log] == [3, 6]
    assert trainer.args.num_train_epochs is None
