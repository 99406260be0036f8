import random
import sys
from types import SimpleNamespace

import pytest
import torch
from helpers import TEXTS, make_trainer

from hf_w2fgn.core import device_memory
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.text_batches import Budget, Word, count_pieces, plan_batches


@pytest.mark.parametrize("seed", range(20))
def test_batches_hold_each_row_once_within_the_budget(ner, seed):
    generator = random.Random(seed)
    most_pieces, most_logits = generator.choice([64, 512]), generator.choice([2000, 50_000])
    budget = Budget(most_pieces, most_logits)
    rows = [[Word("", [0] * generator.randint(1, 3))] * generator.randint(1, 30) for _ in range(200)]
    batches = list(plan_batches(rows, ner.processor.scheme, budget, None))
    assert sorted(index for batch in batches for index in batch) == list(range(200))
    assert len(batches) < 180
    for batch_rows in ([rows[index] for index in batch] for batch in batches if len(batch) > 1):
        pieces = [count_pieces(row) + 2 for row in batch_rows]
        assert len(batch_rows) * max(pieces) <= min(most_pieces, sum(pieces) + most_pieces / 16)
        assert len(batch_rows) * max(map(len, batch_rows)) ** 2 * 6 <= most_logits
    assert list(map(len, plan_batches(rows, ner.processor.scheme, budget, 60))) == [60, 60, 60, 20]


@pytest.fixture
def free(monkeypatch):
    monkeypatch.setattr(device_memory, "SMALL_BYTES", 0)
    return lambda count: monkeypatch.setattr(device_memory, "free_bytes", lambda device: count)


def test_tagging_that_cannot_fit_is_refused_before_the_model_runs(ner, free, monkeypatch):
    free(50_000)
    long = "a " * 60
    assert len(ner([long] * 2, window_size=30, stride=0, batch_size=1)) == 2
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


V2 = {"memory.max": "9000", "memory.current": "7000"}
V2 |= {"memory.stat": "anon 3000\nfile 4000\nshmem 1000\ninactive_file 2500\nactive_file 500"}
V1 = {"memory/memory.limit_in_bytes": "9000", "memory/memory.usage_in_bytes": "7000"}
V1 |= {"memory/memory.stat": "inactive_file 1\ntotal_cache 4000\ntotal_inactive_file 2500\ntotal_active_file 500"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 20_000),
        (V2, 5000),
        (V1, 5000),
        (V2 | {"memory.max": "max"}, 20_000),
        (V1 | {"memory/memory.limit_in_bytes": "9223372036854771712"}, 20_000),
        (V2 | {"memory.current": "13000"}, 0),
    ],
)
def test_free_memory_is_the_machines_or_what_a_container_has_left(tmp_path, monkeypatch, files, expected):
    (tmp_path / "memory").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(device_memory, "CGROUP", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=20_000))
    assert device_memory.free_bytes(torch.device("cpu")) == expected
    monkeypatch.setitem(sys.modules, "psutil", None)
    free = device_memory.free_bytes(torch.device("cpu"))
    assert free > 1e18 if expected == 20_000 else free == expected
