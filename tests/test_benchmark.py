"""The benchmark's arithmetic, on a clock that the tests set, and the work that it times."""

import shutil
import sys
from importlib import import_module
from itertools import cycle

import pytest
import torch
from helpers import CORPUS, ROOT, TEXTS
from torch.optim.optimizer import register_optimizer_step_post_hook

from hf_w2fgn.export.package import package_files

CPU = torch.device("cpu")
EXPORT = ROOT / "tests/formats/exports/1"


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return import_module("benchmark")


@pytest.fixture
def table(benchmark, monkeypatch, capsys):
    """The cells of each row that the script prints for tiny random models, when its jobs take these `times`."""

    def run(*cases, times):
        clock, sizes = cycle(times), ["--layers=1", "--width=32", "--texts=4", "--steps=1", "--repeats=1"]
        monkeypatch.setattr(benchmark, "seconds", lambda job, device: next(clock))  # the warm-up still runs each job
        monkeypatch.setattr(sys, "argv", ["benchmark.py", *sizes, "--cases", *cases])
        benchmark.main()
        return [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines() if line[:2] == "| "]

    return run


def test_a_row_has_the_median_ratio_its_range_and_both_rates(benchmark, monkeypatch):
    calls, times = [], {"floor": iter([1.0, 2.0, 4.0]), "work": iter([3.0, 2.5, 8.0])}
    monkeypatch.setattr(benchmark, "seconds", lambda job, device: calls.append(job) or next(times[job]))
    monkeypatch.setattr(benchmark, "added_memory", lambda job, device: {"floor": 0.25, "work": 0.75}[job])
    rows = list(benchmark.measure(benchmark.Comparison("floor", {"Work": "work"}, 6000), CPU, 3))
    assert rows == ["| Work | 2.00 | 1.25 to 3.00 | 2,000 | 3,000 | 0.75 | 0.25 |"]
    assert calls == ["floor", "work"] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's files")
def test_added_memory_is_the_jobs_own_peak(benchmark):
    assert benchmark.added_memory(lambda: b"x".ljust(200_000_000), CPU) == pytest.approx(0.2, abs=0.02)
    assert benchmark.added_memory(lambda: b"x".ljust(100_000_000), CPU) == pytest.approx(0.1, abs=0.02)


def test_the_floor_of_tagging_gives_the_encoder_the_pipelines_batches(benchmark, ner):
    comparison, batches = benchmark.tagging("Work", ner, TEXTS, batch_size=4), []

    def record(module, args, inputs):
        batches.append(inputs["input_ids"].tolist())

    with ner.model.encoder.register_forward_pre_hook(record, with_kwargs=True):
        found = comparison.jobs["Work"]()
        comparison.floor()
    assert list(map(len, batches)) == [4, 2, 4, 2] and batches[:2] == batches[2:]
    assert (found, comparison.characters) == (ner(TEXTS, batch_size=4), len("".join(TEXTS)))


@pytest.mark.parametrize("frozen", [False, True])
def test_training_steps_update_the_weights_that_they_should(benchmark, ner, frozen):
    comparison = benchmark.training("Work", ner, CORPUS, steps=2, batch_size=3, frozen=frozen, bf16=False)
    steps = []

    def record(optimizer, args, kwargs):
        steps.append(sum(own.numel() for own in optimizer.param_groups[0]["params"] if own.grad is not None))

    with register_optimizer_step_post_hook(record):
        comparison.floor()
        comparison.jobs["Work"]()
    encoder, whole = ner.model.encoder.num_parameters(), ner.model.num_parameters()
    assert steps == [encoder] * 2 + [whole - encoder * frozen] * 2
    assert comparison.characters == len("".join(TEXTS).replace(" ", ""))


@pytest.mark.heavy
def test_the_benchmark_runs_offline_on_random_weights(benchmark, table):
    rows = table("stock", "spacy", "w2ner_step", "fgn_step", times=[1, 2, 3, 4, 1, 5, 2, 1])[1:]
    assert [row[:2] for row in rows] == [
        ["W2NER, text to entities", "2.00"],
        ["transformers' own pipeline", "3.00"],
        ["spaCy's CNN pipeline", "4.00"],
        ["W2NER, training steps", "5.00"],
        ["FGN, second-stage steps", "0.50"],
    ]
    assert int(rows[0][4]) == sum(len(row["text"]) for row in benchmark.made_up_corpus(4))


@pytest.mark.heavy
def test_the_benchmark_times_the_whole_grid_and_both_passes_on_documents(benchmark, table):
    rows = table("grid", "w2ner_pass", "--documents", times=[1, 2, 1, 3])[1:]
    assert [row[1] for row in rows] == ["2.00", "3.00"] and "whole grids" in rows[0][0]
    characters = sum(len(row["text"]) for row in benchmark.made_up_corpus(4, 12))
    assert rows[0][4] == f"{characters:,}"


@pytest.mark.process
def test_the_benchmark_times_an_export_and_its_start(benchmark, table, monkeypatch):
    def export_model(model, folder, *, quantize):  # a stored graph, since tests/export traces real ones
        assert quantize == "int8" and (model / "config.json").exists()
        shutil.copytree(EXPORT, folder)
        for name, text in package_files("my_ner", weights_file=True):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(text.encode())

    monkeypatch.setattr(benchmark, "export_model", export_model)
    _, _, tagging, _, in_torch, exported = table("export", "start", times=[4, 6, 1])
    assert tagging[:2] == ["W2NER, exported, int8", "0.25"]
    assert (in_torch[0], exported[0]) == ("W2NER, in torch", "W2NER, exported, int8")
    if sys.platform == "linux":  # an export loads no torch
        assert 30 < int(exported[2]) < int(in_torch[2].replace(",", "")) / 2
