"""A run folder is safe: what may resume from it, and what may be deleted from it."""

import json
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import CORPUS, assert_same_weights, build, make_trainer, trained
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import TrainerCallback

from hf_w2fgn import W2FGNTrainer, W2FGNTrainingArguments
from hf_w2fgn.core.errors import InputError

# The highest loss counts as best, which is the first epoch's.
SETTINGS = {"metric_for_best_model": "loss", "greater_is_better": True, "head_learning_rate": 0.01}


@pytest.fixture(scope="module")
def finished(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    trained(encoder, folder, **SETTINGS)
    return folder


@pytest.fixture
def run(finished, tmp_path):
    """A copy of a finished run, with checkpoint-3 the best and checkpoint-6 the newest."""
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def resume(encoder, run):
    return lambda **changes: trained(encoder, run, resume_from_checkpoint=True, **SETTINGS | changes)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def edit_json(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train": CORPUS[:-1]}, "other training data"),
        ({"train": [*CORPUS[:-1], CORPUS[-1] | {"entities": []}]}, "other training data"),
        ({"dev": CORPUS[:3]}, "other dev data"),
        ({"head_learning_rate": 0.5, "seed": 1}, r"head_learning_rate=0.01 \(now 0.5\), seed=42 \(now 1\)"),
        ({"gradient_accumulation_steps": 2}, r"gradient_accumulation_steps=2 \(now 4\)"),
        ({"config": {"biaffine_size": 8}}, r"biaffine_size=16 \(now 8\)"),
        ({"processor_options": {"window_size": 20}}, r"window_size=32 \(now 20\)"),
        ({"config": {"use_last_four_layers": False}}, r"use_last_four_layers=True \(now False\)"),
        ({"num_train_epochs": 1}, "from step 6, and this run would end at step 3"),
    ],
)
def test_a_different_run_is_refused_with_what_differs(run, resume, change, message):
    before = contents(run)
    with pytest.raises(InputError, match=message):
        resume(**change)
    assert contents(run) == before


def test_another_number_of_processes_is_refused(run, resume):
    path = run / "checkpoint-6/training_record.json"
    edit_json(path, lambda record: record["settings"].update({"number of processes": 2}))
    with pytest.raises(InputError, match=r"number of processes=2 \(now 1\)"):
        resume()


def test_adapters_do_not_resume_over_other_encoder_weights(encoder, tmp_path):
    trained(encoder, tmp_path, dev=None, lora_rank=2, num_train_epochs=1)
    trainer = make_trainer(encoder, tmp_path, dev=None, lora_rank=2)
    trainer.model.get_input_embeddings().weight.data[5] += 1
    with pytest.raises(InputError, match="other encoder weights"):
        trainer.train(True)


def test_more_epochs_and_smaller_batches_that_add_up_are_allowed(resume):
    trainer = resume(num_train_epochs=3, per_device_train_batch_size=1, gradient_accumulation_steps=2)
    assert trainer.state.global_step == 9


def test_resuming_a_run_that_ended_inside_an_epoch_trains_no_further(encoder, tmp_path):
    first, again = (trained(encoder, tmp_path, dev=None, max_steps=4, resume_from_checkpoint=True) for _ in range(2))
    assert again.state.global_step == 4
    assert_same_weights(first, again)


def test_a_checkpoint_with_no_record_is_refused_and_kept(run, resume):
    for path in run.glob("*/training_record.json"):
        path.unlink()
    before = contents(run)
    with pytest.raises(InputError, match=r"training_record.json is missing.*--model_name_or_path"):
        resume(num_train_epochs=3)
    assert contents(run) == before


def test_a_moved_run_keeps_its_own_best_weights(encoder, tmp_path):
    trained(encoder, tmp_path / "old", **SETTINGS)
    moved = (tmp_path / "old").rename(tmp_path / "moved")
    trained(encoder, tmp_path / "old", seed=1, **SETTINGS)
    best = {name: weight.clone() for name, weight in load_file(moved / "checkpoint-3/model.safetensors").items()}
    resumed = trained(encoder, moved, resume_from_checkpoint=True, **SETTINGS)
    assert_close(resumed.model.state_dict(), best, atol=0, rtol=0)


def test_a_lost_best_checkpoint_is_reported_and_not_claimed(run, resume, caplog):
    shutil.rmtree(run / "checkpoint-3")
    assert resume().record.step == 6
    assert "checkpoint-3, is gone" in caplog.text


@pytest.mark.parametrize("name", ["optimizer.pt", "scheduler.pt", "rng_state.pth", "config.json", "model.safetensors"])
def test_a_half_copied_checkpoint_does_not_resume(run, resume, name):
    path = run / "checkpoint-6" / name
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"its {name} is damaged"):
        resume()
    path.unlink()
    with pytest.raises(InputError, match=f"its {name} is missing|not a complete checkpoint"):
        resume()


@pytest.mark.parametrize("name", ["checkpoint-77", "checkpoint-best"])
@pytest.mark.parametrize("flag", ["use_cpu", "resume_from_checkpoint", "overwrite_output_dir"])
def test_a_model_that_the_run_did_not_write_is_never_deleted(encoder, checkpoint, tmp_path, name, flag):
    before = contents(shutil.copytree(checkpoint, tmp_path / name))
    with pytest.raises(InputError, match=f"{name} is not a complete checkpoint"):
        trained(encoder, tmp_path, **{flag: True})
    assert contents(tmp_path) == before


def test_a_cut_off_checkpoint_is_removed_only_by_its_own_run(encoder, run, resume):
    shutil.rmtree(run / "checkpoint-3")
    (run / "checkpoint-6/trainer_state.json").unlink()
    with pytest.raises(InputError, match="not a complete checkpoint"):
        trained(encoder, run, **SETTINGS)
    with pytest.raises(InputError, match="other training data"):
        resume(train=CORPUS[:-1])
    assert resume().state.global_step == 6


def test_a_second_run_in_the_folder_is_refused(encoder, tmp_path):
    second, errors = make_trainer(encoder, tmp_path, overwrite_output_dir=True), []

    class StartAnother(TrainerCallback):
        def on_train_begin(self, *args, **kwargs):
            with ThreadPoolExecutor() as pool:
                errors.extend(str(pool.submit(call).exception()) for call in (second.train, second.save_model))

    trained(encoder, tmp_path, dev=None, max_steps=1, callbacks=[StartAnother()])
    assert ["Another run is writing" in error for error in errors] == [True, True]


@pytest.mark.parametrize("share", [0.5, 1.2], ids=["weights", "optimizer"])
def test_a_full_disk_gives_one_error_and_the_run_resumes(run, resume, share, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # Python would keep bytecode that was cut short
    before, limits = contents(run), resource.getrlimit(resource.RLIMIT_FSIZE)
    size = (run / "checkpoint-6/model.safetensors").stat().st_size
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * size), limits[1]))
    try:
        with pytest.raises(OSError, match=r"No space left|disk is full|File too large"):
            resume(num_train_epochs=3)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert before.items() <= contents(run).items()
    assert resume(num_train_epochs=3).state.global_step == 9


def test_a_users_optimizer_is_not_described_by_the_arguments(encoder, tmp_path):
    model, processor = build(encoder)
    args = W2FGNTrainingArguments(str(tmp_path), max_steps=1, save_strategy="no", use_cpu=True)
    optimizers = torch.optim.SGD(model.parameters(), lr=0.1), None
    trainer = W2FGNTrainer(model, args, train_dataset=CORPUS, processing_class=processor, optimizers=optimizers)
    trainer.train()
    trainer.create_model_card()
    card = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert "`seed`" in card and "learning_rate" not in card
