import pytest
import torch
from helpers import CORPUS, KillAt, Killed, assert_same_weights, make_trainer, trained
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import TrainerCallback

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.training import averaging
from hf_w2fgn.training.summary import summary_lines

MEAN = {"num_train_epochs": 4, "average_weights": True}  # 12 steps


class Weights(TrainerCallback):
    """Those of each step of the last stage, as the optimizer leaves them."""

    def on_train_begin(self, *_, **__):
        self.seen = []

    def on_optimizer_step(self, *_, model, **__):
        self.seen.append({name: weight.detach().clone() for name, weight in model.named_parameters()})

    def mean(self, first):
        return {name: torch.stack([step[name] for step in self.seen[first:]]).mean(0) for name in self.seen[0]}


@pytest.mark.parametrize("options", [{}, {"dev": None}, {"kind": "fgn"}, {"lora_rank": 2}, {"save_strategy": "no"}])
def test_a_run_ends_on_the_mean_over_its_second_half(encoder, tmp_path, monkeypatch, options):
    monkeypatch.setattr(averaging, "CLEAR_LEAD", 1)
    trainer = trained(encoder, tmp_path, callbacks=[weights := Weights()], **MEAN, **options)
    assert_close(dict(trainer.model.named_parameters()), weights.mean(6))
    assert "Kept the mean of the weights" in next(summary_lines(trainer, None))
    assert "| `average_weights` | `True` |" in trainer.card.text()


@pytest.mark.parametrize(
    ("scores", "greater_is_better", "kept"),
    [([50, 80, 70, 78], True, 12), ([50, 80, 70, 77], True, 6), ([9, 5, 7, 5.1], False, 12), ([9, 5, 7, 6], False, 6)],
)
def test_only_a_clearly_better_checkpoint_is_kept_instead(encoder, tmp_path, scores, greater_is_better, kept):
    trainer = make_trainer(encoder, tmp_path, metric_for_best_model="rank", greater_is_better=greater_is_better, **MEAN)
    ranks = iter([*scores[:-1], 0, 0, scores[-1]])  # the last weights and the mean are compared in between
    trainer.extra_metrics = lambda prediction: {"rank": next(ranks)}
    trainer.train()
    assert_close(trainer.model.state_dict(), load_file(tmp_path / f"checkpoint-{kept}/model.safetensors"))
    assert trainer.state.best_metric == trainer.record.metrics["eval_rank"] == scores[kept // 3 - 1]
    assert trainer.record.is_mean == (kept == 12) == ("| `average_weights` | `True` |" in trainer.card.text())


@pytest.mark.parametrize(
    ("options", "is_mean"),
    [
        ({}, True),
        ({"max_steps": 3}, False),
        ({"dev": None}, False),
        ({"average_weights": False}, False),
        ({"load_best_model_at_end": True}, False),
        ({"metric_for_best_model": "recall"}, False),
        ({"save_strategy": "best"}, False),
        ({"train": [row | {"annotated_types": []} for row in CORPUS]}, False),
    ],
)
def test_it_is_the_default_of_a_long_run_that_asks_for_nothing_else(encoder, tmp_path, monkeypatch, options, is_mean):
    monkeypatch.setattr(averaging, "LEAST_STEPS", 4)
    trainer = trained(encoder, tmp_path, callbacks=[weights := Weights()], **{"max_steps": 4} | options)
    assert_close(
        dict(trainer.model.named_parameters()), weights.mean(2) if is_mean else weights.seen[trainer.record.step - 1]
    )
    assert trainer.record.is_mean == is_mean


@pytest.mark.parametrize("dev", [CORPUS, {"notes": CORPUS, "other": CORPUS[:2]}], ids=["one", "several"])
@pytest.mark.parametrize("sign", [1, -1], ids=["last", "mean"])
def test_the_dev_data_chooses_between_the_last_weights_and_the_mean(encoder, tmp_path, dev, sign):
    settings = {"max_steps": 60, "head_learning_rate": 0.02, "eval_strategy": "steps", "eval_steps": 60}
    trainer = make_trainer(encoder, tmp_path, dev=dev, callbacks=[weights := Weights()], **MEAN, **settings)

    def likeness_to_the_last():
        return -sum((weight - weights.seen[-1][name]).abs().sum() for name, weight in trainer.model.named_parameters())

    trainer.averaging.dev_score = lambda: sign * likeness_to_the_last()
    trainer.train()
    assert_close(dict(trainer.model.named_parameters()), weights.mean(-1 if sign > 0 else 30))
    assert next(summary_lines(trainer, None)).endswith("the last.") == (sign > 0) != trainer.record.is_mean
    logs = len(trainer.state.log_history)
    assert trainer.dev_score() == trainer.state.best_metric > 0 and len(trainer.state.log_history) == logs


def killed_in_the_second_half(encoder, folder):
    with pytest.raises(Killed):
        trained(encoder, folder, callbacks=[KillAt(10)], **MEAN)
    return folder / "checkpoint-9/mean_weights.pt"


def test_a_resumed_run_ends_as_an_unbroken_one_does(encoder, tmp_path):
    killed_in_the_second_half(encoder, tmp_path / "killed")
    unbroken = trained(encoder, tmp_path / "unbroken", **MEAN)
    assert unbroken.record.is_mean
    for _ in range(2):  # the second time, it has already ended
        resumed = trained(encoder, tmp_path / "killed", resume_from_checkpoint=True, **MEAN)
        assert_same_weights(resumed, unbroken)
        assert resumed.record.is_mean
    resumed.save_model()
    assert not (tmp_path / "killed/mean_weights.pt").exists()


@pytest.mark.parametrize(("epochs", "first"), [(4, 0), (5, 0), (8, 3)], ids=["lost", "longer", "much longer"])
def test_a_mean_that_does_not_fit_the_resumed_run_starts_anew(encoder, tmp_path, caplog, epochs, first):
    path = killed_in_the_second_half(encoder, tmp_path)
    if epochs == 4:
        path.unlink()
    settings = MEAN | {"num_train_epochs": epochs, "load_best_model_at_end": False, "resume_from_checkpoint": True}
    trainer = trained(encoder, tmp_path, callbacks=[weights := Weights()], **settings)
    assert_close(dict(trainer.model.named_parameters()), weights.mean(first))
    assert ("has no mean of the weights" in caplog.text) == (first == 0)


def test_a_damaged_mean_is_refused(encoder, tmp_path):
    killed_in_the_second_half(encoder, tmp_path).write_bytes(b"PK")
    with pytest.raises(InputError, match=r"mean_weights\.pt is damaged"):
        trained(encoder, tmp_path, resume_from_checkpoint=True, **MEAN)


@pytest.mark.parametrize("max_steps", [1, 2, 7, 199, 500, 684, 10**6 + 1])
def test_a_bounded_number_of_steps_spans_the_second_half(max_steps):
    steps = averaging.averaged_steps(max_steps)
    assert steps[0] == max_steps and 0 < steps[-1] - max_steps // 2 <= max(max_steps // 100, 1)
    assert min(max_steps / 2, averaging.SAMPLES) <= len(steps) <= 2 * averaging.SAMPLES
