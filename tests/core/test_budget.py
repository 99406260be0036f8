import random

import pytest
import torch
from helpers import TEXTS, make_trainer

from hf_w2fgn.core import memory
from hf_w2fgn.core.batches import Budget, Word, count_pieces, plan_batches
from hf_w2fgn.core.errors import InputError


@pytest.mark.parametrize("seed", range(20))
def test_batches_hold_each_row_once_within_the_budget(ner, seed):
    generator = random.Random(seed)
    most_pieces, most_logits = generator.choice([64, 512]), generator.choice([2000, 50_000])
    budget = Budget(most_pieces, most_logits)
    rows = [[Word("", [0] * generator.randint(1, 3))] * generator.randint(1, 30) for _ in range(200)]
    batches = list(plan_batches(rows, ner.processor.scheme, budget, None))
    assert sorted(index for batch in batches for index in batch) == list(range(200))
    assert len(batches) < 180
    for own in ([rows[index] for index in batch] for batch in batches if len(batch) > 1):
        pieces = [count_pieces(row) + 2 for row in own]
        assert len(own) * max(pieces) <= min(most_pieces, sum(pieces) + most_pieces / 16)
        assert len(own) * max(map(len, own)) ** 2 * 6 <= most_logits
    assert list(map(len, plan_batches(rows, ner.processor.scheme, budget, 60))) == [60, 60, 60, 20]


@pytest.fixture
def free(monkeypatch):
    monkeypatch.setattr(memory, "SMALL_BYTES", 0)
    return lambda count: monkeypatch.setattr(memory, "free_bytes", lambda device: count)


def test_tagging_that_cannot_fit_is_refused_before_the_model_runs(ner, free, monkeypatch):
    free(200_000)
    long = "a " * 60
    assert len(ner([long] * 2, window_size=30, stride=0, batch_size=2)) == 2
    monkeypatch.setattr(ner.model, "forward", None)
    with pytest.raises(InputError, match=r"A window of 60 words needs .* Lower window_size\."):
        ner([TEXTS[0], long], window_size=60)
    with pytest.raises(InputError, match=r"A batch of 8 windows of 30 words .* Lower batch_size or window_size"):
        ner([long] * 4, window_size=30, stride=0, batch_size=8)


def test_training_that_cannot_fit_is_refused_before_it_starts(encoder, tmp_path, free):
    free(100_000)
    trainer = make_trainer(encoder, tmp_path, dev=None, per_device_train_batch_size=6)
    with pytest.raises(InputError, match="Lower per_device_train_batch_size or window_size"):
        trainer.train()
    assert trainer.state.global_step == 0


def test_the_estimate_is_below_what_training_keeps(encoder, tmp_path):
    trainer = make_trainer(encoder, tmp_path)
    kept = {}

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        trainer.model.eval()(**trainer.processing_class("a " * 60, []))
    actual = sum(storage.nbytes() for storage in kept.values())
    assert actual / 3 < trainer.model.window_bytes(60, 60, itemsize=4, training=True) < actual


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    if memory.free_bytes(torch.device("cpu")) == float("inf"):
        pytest.skip("free memory is known only on Linux")
    (tmp_path / "none").write_text("max\n")
    (tmp_path / "some").write_text("4096\n")
    monkeypatch.setattr(memory, "CGROUP_LIMITS", [tmp_path / name for name in ("none", "some", "absent")])
    assert memory.free_bytes(torch.device("cpu")) == 4096
