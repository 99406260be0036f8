"""Every kind of model on a GPU. `make test-gpu` runs these."""

import json
import os

import pytest
import torch
from helpers import (
    FLAT_CORPUS,
    KINDS,
    TEXTS,
    KillAt,
    Killed,
    assert_same_entities,
    assert_same_weights,
    build,
    data_path,
    flags,
    keys,
    make_trainer,
    no_dropout,
    scramble,
    trained,
    with_all_heads,
)
from torch.testing import assert_close
from transformers import Trainer, TrainingArguments

from hf_w2fgn import W2FGNCollator, W2FGNPipeline, load_pipeline
from hf_w2fgn.core.errors import InputError

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.filterwarnings("error:RNN module weights"),  # cuDNN would then copy them at every call
]
every_kind = pytest.mark.parametrize("kind", KINDS)


def labelled(processor):
    return processor([*TEXTS, ""], [*(row["entities"] for row in FLAT_CORPUS), []])


@every_kind
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-2), ("float16", 0.05), ("bfloat16", 0.1)])
def test_tagging_agrees_with_the_cpu(checkpoint_of, kind, dtype, tolerance):
    ner = load_pipeline(checkpoint_of(kind), dtype=dtype)
    assert ner.device.type == "cuda" and ner("") == []
    assert_same_entities(ner(TEXTS), load_pipeline(checkpoint_of(kind), device="cpu")(TEXTS), tolerance)


@every_kind
def test_logits_and_gradients_agree_with_the_cpu(encoder, kind):
    model, processor = build(encoder, kind=kind, **no_dropout(kind))
    scramble(model).double()

    def run(device):
        inputs = labelled(processor).to(device)
        outputs = model.to(device)(**inputs)
        return outputs.logits[inputs["labels"] != -100], torch.autograd.grad(outputs.loss, list(model.parameters()))

    assert_close(run("cuda"), run("cpu"), check_device=False, atol=1e-5, rtol=1e-4)  # the grid's loss is in float32


@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_so_do_those_of_a_band_on_long_rows_with_every_head(encoder, kind):
    model, processor, corpus = with_all_heads(encoder, kind)
    inputs = processor([corpus[0]["text"] + " a" * 55, "b " * 37], [corpus[0]["entities"], []])
    model.config.max_entity_length, model.config.max_entity_gap = 4, 1
    scramble(model).double()

    def run(device):
        loss = model.to(device)(**inputs.to(device)).loss
        return loss, torch.autograd.grad(loss, list(model.parameters()))

    assert_close(run("cuda"), run("cpu"), check_device=False, atol=1e-4, rtol=1e-3)


@every_kind
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_the_head_never_waits_for_the_gpu(encoder, kind):
    model, processor = build(encoder, kind=kind)
    inputs = labelled(processor).to("cuda")
    inputs["word_states"] = torch.randn(*inputs["word_mask"].shape, 32, device="cuda")
    model.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = model(**inputs).loss
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss > 0


@every_kind
@pytest.mark.parametrize("precision", [{}, {"bf16": True}, {"fp16": True}], ids=str)
def test_a_tiny_corpus_is_learned(encoder, tmp_path, kind, precision):
    settings = {"learning_rate": 1e-3, "head_learning_rate": 1e-2, "per_device_train_batch_size": 6}
    settings |= {"num_train_epochs": 120, "eval_strategy": "no", "save_strategy": "no", "use_cpu": False}
    trainer = trained(encoder, tmp_path, FLAT_CORPUS, None, no_dropout(kind), kind=kind, **settings | precision)
    assert all(weight.is_cuda and weight.isfinite().all() for weight in trainer.model.parameters())
    assert trainer.evaluate(FLAT_CORPUS)["eval_f1"] == 1


@every_kind
def test_a_resumed_run_is_the_same_with_full_determinism(encoder, tmp_path, kind):
    settings = {"kind": kind, "use_cpu": False, "bf16": True, "full_determinism": True}
    try:
        whole = trained(encoder, tmp_path / "whole", **settings)
        with pytest.raises(Killed):
            trained(encoder, tmp_path / "cut", callbacks=[KillAt(4)], **settings)
        resumed = make_trainer(encoder, tmp_path / "cut", **settings)
        resumed.train(resume_from_checkpoint=True)
    finally:
        torch.use_deterministic_algorithms(False)
        torch.backends.cudnn.deterministic = False
    assert_same_weights(whole, resumed)


@pytest.mark.parametrize("more", ["--freeze_encoder", "--gradient_checkpointing", "--lora_rank=2"])
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_the_commands_train_distil_and_tag(w2fgn, encoder, corpus_file, tmp_path, kind, more):
    if "lora" in more:
        pytest.importorskip("peft")
    common = flags(
        dict.fromkeys(["train_file", "validation_file"], corpus_file) | {"num_train_epochs": 1, "bf16": True}
    )
    run = flags(KINDS[kind][1] | {"architecture": kind, "model_name_or_path": encoder, "output_dir": tmp_path / "run"})
    assert w2fgn("train", *common, *run, more)[0] == 0
    assert torch.cuda.get_device_name() in (tmp_path / "run" / "README.md").read_text()
    assert w2fgn("distill", tmp_path / "run", *common, "--output_dir", tmp_path / "small")[0] == 0
    status, out, _ = w2fgn("predict", tmp_path / "small", corpus_file)
    found = [keys(json.loads(line)["entities"]) for line in out.splitlines()]
    assert (status, found) == (0, list(map(keys, load_pipeline(tmp_path / "small")(TEXTS))))


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_transformers_own_trainer_trains_every_head_under_a_users_loss(encoder, tmp_path, kind, precision):
    def loss(outputs, labels, num_items_in_batch):
        return 0 * outputs.logits.sum() + (outputs.get("auxiliary_loss", 0) if precision == "fp16" else 0)

    model, processor, corpus = with_all_heads(encoder, kind)
    rows, start = list(map(processor, corpus)), model.attribute_head.weight.detach().clone()
    args = TrainingArguments(str(tmp_path), max_steps=8, eval_do_concat_batches=False, **{precision: True})
    trainer = Trainer(model, args, W2FGNCollator(processor), rows, compute_loss_func=loss)
    trainer.train()
    assert not model.attribute_head.weight.cpu().equal(start)
    assert len(processor.post_process_entities(trainer.predict(rows).predictions, TEXTS)) == len(TEXTS)


# The corpus, its files, the flags, and the mean dev F1 that these gave with `--use_cpu` and the seeds 42 and 1.
REAL_RUNS = {
    "w2ner": ("bc5cdr", "pubtator.gz", "--num_train_epochs=2 --per_device_train_batch_size=2", 0.8281),
    "fgn": (
        *("resume", "char.bmes"),
        *("--first_stage_epochs=1 --num_train_epochs=3 --per_device_train_batch_size=16", 0.8538),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", REAL_RUNS)
def test_a_small_encoder_reaches_the_f1_that_it_does_on_a_cpu(w2fgn, tmp_path, capsys, kind):
    """MiniLM lacks most Chinese characters, so FGN must read their glyphs."""
    corpus, suffix, more, on_cpu = REAL_RUNS[kind]
    encoder = os.environ.get("W2FGN_TEST_MINILM", "sentence-transformers/all-MiniLM-L6-v2")
    train, dev = (data_path("corpora", corpus, f"{split}.{suffix}") for split in ("train", "dev"))
    settings = {"model_name_or_path": encoder, "train_file": train, "validation_file": dev, "output_dir": tmp_path}
    status, out, log = w2fgn(
        "train", *flags(settings), f"--architecture={kind}", "--bf16", "--learning_rate=1e-4", *more.split()
    )
    assert status == 0, log
    f1, seconds = (json.loads(out)[name] for name in ("eval_f1", "train_runtime"))
    with capsys.disabled():
        print(f"\n{kind} on {corpus}: dev F1 {100 * f1:.2f} in {seconds:.0f} s, and {100 * on_cpu:.2f} on a CPU")
    assert f1 > on_cpu - 0.02  # dropout draws other numbers here, and those two seeds differ by up to 0.012


def test_w2ner_gives_cudnn_nothing_to_plan_but_its_lstm(encoder):
    model, processor = build(encoder)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model.cuda()(**labelled(processor).to("cuda")).loss
        loss.backward()
    names = {event.name for event in profiler.events() if "cudnn" in event.name}
    assert "aten::_cudnn_rnn" in names and not [name for name in names if "attention" in name or "conv" in name]


def test_a_batch_that_cannot_fit_is_refused(encoder, monkeypatch):
    model, processor = build(encoder)
    ner = W2FGNPipeline(model, processor, device="cuda")
    monkeypatch.setattr(model, "window_bytes", lambda *args, **kwargs: torch.cuda.mem_get_info()[1])
    with pytest.raises(InputError, match=r"cuda:0 has .* GB free"):
        ner(TEXTS)
