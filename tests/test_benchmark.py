"""The benchmark's arithmetic, on a clock that the tests set, and the work that it times."""

import shutil
import sys
from functools import partial
from importlib import import_module
from itertools import cycle

import pytest
import torch
from helpers import CORPUS, ROOT, TEXTS
from torch.optim.optimizer import register_optimizer_step_post_hook

from hf_w2fgn import load_pipeline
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


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_row_has_the_median_ratio_its_range_and_both_rates(benchmark, monkeypatch, device):
    """Each turn is new to the work. On an accelerator, the floor is timed on its second run."""
    calls, times = [], {"floor": [0.25, 1.0, 2.0, 4.0], "work": [0.75, 3.0, 2.5, 8.0]}

    def job(name, turn):
        is_cold = device == "meta" and name == "floor" and turn and (name, turn) not in calls
        calls.append((name, turn))
        return 99 if is_cold else times[name][turn]

    for name in ("seconds", "added_memory"):
        monkeypatch.setattr(benchmark, name, lambda job, device: job())
    comparison = benchmark.Comparison(partial(job, "floor"), {"Work": partial(job, "work")}, [1, 6000, 9000, 6000])
    rows = list(benchmark.measure(comparison, torch.device(device), 3))
    assert rows == ["| Work | 2.00 | 1.25 to 3.00 | 2,000 | 4,500 | 0.75 | 0.25 |"]
    assert list(dict.fromkeys(calls)) == [(name, turn) for turn in range(4) for name in ("work", "floor")]
    assert [turn for name, turn in calls if name == "work"] == [0, 1, 2, 3]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's files")
def test_added_memory_is_the_jobs_own_peak(benchmark):
    assert benchmark.added_memory(lambda: b"x".ljust(200_000_000), CPU) == pytest.approx(0.2, abs=0.02)
    assert benchmark.added_memory(lambda: b"x".ljust(100_000_000), CPU) == pytest.approx(0.1, abs=0.02)


def test_the_floor_of_tagging_gives_the_encoder_the_pipelines_batches(benchmark, ner):
    comparison, batches = benchmark.tagging("Work", ner, [["a"], TEXTS], batch_size=4), []

    def record(module, args, inputs):
        batches.append(inputs["input_ids"].tolist())

    comparison.jobs["Work"](0)
    with ner.model.encoder.register_forward_pre_hook(record, with_kwargs=True):
        found = comparison.jobs["Work"](1)
        comparison.floor(1)
    assert list(map(len, batches)) == [4, 2, 4, 2] and batches[:2] == batches[2:]
    assert (found, comparison.characters) == (ner(TEXTS, batch_size=4), [1, len("".join(TEXTS))])


@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_training_steps_update_the_weights_that_they_should(benchmark, checkpoint_of, kind):
    ner, steps = load_pipeline(checkpoint_of(kind), device="cpu"), []
    comparison = benchmark.training(ner, [CORPUS[:1], CORPUS], steps=2, batch_size=3, bf16=False, stock=True)

    def record(optimizer, args, kwargs):
        steps.append(sum(weight.numel() for weight in optimizer.param_groups[0]["params"] if weight.grad is not None))

    with register_optimizer_step_post_hook(record):
        for job in (comparison.floor, *comparison.jobs.values()):
            job(1)
    encoder, whole = ner.model.encoder.num_parameters(), ner.model.num_parameters()
    stages = [ner.model.first_stage().num_parameters(), whole - encoder] if kind == "fgn" else []
    assert steps[::2] == steps[1::2] == [encoder, whole, *stages, encoder + 3 * (32 + 1)]
    assert comparison.characters[1] == len("".join(TEXTS).replace(" ", ""))


def test_the_stock_pipeline_gets_its_fastest_batch_size(benchmark, monkeypatch):
    times = {1: [0, 3], 8: [9, 1], 32: [0, 2]}
    monkeypatch.setattr("timeit.repeat", lambda job, **options: job())
    assert benchmark.best_batch_size(lambda texts, batch_size: times[batch_size], TEXTS, list(times)) == 8


def test_a_corpus_too_small_for_new_texts_in_each_turn_is_refused(table, corpus_file):
    with pytest.raises(SystemExit, match="need 8 texts, and the corpus has 6"):
        table("w2ner", f"--corpus={corpus_file}", times=[1])


@pytest.mark.heavy
def test_the_benchmark_runs_offline_on_random_weights(benchmark, table):
    times = [2, 3, 4, 1, 5, 6, 1, 1, 2, 3, 2]
    rows = table("stock", "spacy", "w2ner_step", "fgn_step", "--stock_batch_sizes=2", times=times)[1:]
    assert [row[:2] for row in rows] == [
        ["W2NER, text to entities", "2.00"],
        ["transformers' own pipeline, in batches of 2", "3.00"],
        ["spaCy's CNN pipeline", "4.00"],
        ["W2NER, training steps of 12 windows", "5.00"],
        ["transformers' token classifier, the same steps", "6.00"],
        ["FGN, training steps of 16 windows, joint", "0.50"],
        ["FGN, training steps of 16 windows, first stage", "1.00"],
        ["FGN, training steps of 16 windows, second stage", "1.50"],
    ]
    assert int(rows[0][4]) == sum(len(row["text"]) for row in benchmark.made_up_corpus(8)[4:])


@pytest.mark.heavy
def test_the_benchmark_times_the_whole_grid_and_both_passes_on_documents(benchmark, table):
    rows = table("grid", "w2ner_pass", "--documents", times=[2, 1, 3, 1])[1:]
    assert [row[1] for row in rows] == ["2.00", "3.00"] and "whole grids" in rows[0][0]
    characters = sum(len(row["text"]) for row in benchmark.made_up_corpus(8, 12)[4:])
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
    _, _, tagging, _, in_torch, exported = table("export", "start", times=[6, 1, 4])
    assert tagging[:2] == ["W2NER, exported, int8", "0.25"]
    assert (in_torch[0], exported[0]) == ("W2NER, in torch", "W2NER, exported, int8")
    if sys.platform == "linux":  # an export loads no torch
        assert 30 < int(exported[2]) < int(in_torch[2].replace(",", "")) / 2
