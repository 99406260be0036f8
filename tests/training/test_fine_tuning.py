"""New entity types, adapters, mixed precision and early stopping."""

import copy

import pytest
from helpers import (
    CORPUS,
    KINDS,
    TEXTS,
    KillAt,
    Killed,
    assert_same_weights,
    build,
    document,
    make_trainer,
    scramble,
    trained,
)
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import TrainerCallback

from hf_w2fgn import W2FGNTrainer, W2FGNTrainingArguments, load_pipeline, write_corpus
from hf_w2fgn.core.errors import InputError

both = pytest.mark.parametrize("kind", ["w2ner", "fgn"])


@both
def test_shared_types_keep_their_logits_and_transitions(encoder, tmp_path, kind):
    old, processor = build(encoder, kind=kind)
    scramble(old).eval().save_pretrained(tmp_path)
    new = KINDS[kind][0].from_pretrained(tmp_path, entity_types=["Symptom", "Drug", "Body", "Dose"])
    assert len(new.config.id2label) == len(old.config.id2label)  # so that no shape would show a mix-up
    shared = [label for label in new.config.label2id if not label.endswith(("Drug", "Dose"))]
    before, after = ([model.config.label2id[label] for label in shared] for model in (old, new))
    assert_close(new(**processor(TEXTS)).logits[..., after], old(**processor(TEXTS)).logits[..., before])
    if kind == "fgn":
        assert new.crf.transitions[[*after, -1]][:, [*after, -1]].equal(
            old.crf.transitions[[*before, -1]][:, [*before, -1]]
        )
        assert not new.crf.transitions[new.config.label2id["B-Drug"]].any()


@both
def test_the_command_goes_on_with_new_types(checkpoint_of, tmp_path, w2fgn, caplog, kind):
    write_corpus([CORPUS[3], document("take aspirin", ("Drug", "aspirin"))], tmp_path / "new.jsonl")
    flags = ["--train_file", tmp_path / "new.jsonl", "--validation_share=0", "--max_steps=1"]
    flags += [f"--joint_training={kind == 'fgn'}", "--exclude_types", "Body", "--rename_types", "ORG=Company"]
    assert w2fgn("train", "--model_name_or_path", checkpoint_of(kind), *flags, "--output_dir", tmp_path / "out")[0] == 0
    assert "Kept: LOC, Symptom. New: Drug. Dropped: Body, ORG." in caplog.text
    ner = load_pipeline(tmp_path / "out")
    assert ner.model.config.entity_types == ["Drug", "LOC", "Symptom"]
    assert ("LOC", "Oslo") in [(entity["entity_group"], entity["word"]) for entity in ner(TEXTS[3])]


@both
def test_lora_trains_the_head_and_adapters_resumes_and_saves_merged(encoder, tmp_path, kind):
    settings = {"kind": kind, "lora_rank": 2, "learning_rate": 1e-2, "dev": None}
    trainer = trained(encoder, tmp_path / "a", **settings)
    trainer.save_model()
    assert not list((tmp_path / "a").glob("adapter*"))
    ner = load_pipeline(tmp_path / "a", device="cpu")
    inputs = ner.processor(TEXTS)
    assert_close(ner.model(**inputs).logits, trainer.model.eval()(**inputs).logits, atol=1e-4, rtol=0)
    start, end = build(encoder, kind=kind)[0].state_dict(), load_file(tmp_path / "a/model.safetensors")
    same = {name for name in end if end[name].equal(start[name])}
    assert all(name.startswith("encoder.") for name in same)
    assert "encoder.embeddings.word_embeddings.weight" in same
    assert "encoder.encoder.layer.0.attention.self.value.weight" not in same

    class KillInTheLastStage(KillAt):
        def on_step_begin(self, args, *others, **kwargs):
            if "_first_stage" not in args.output_dir:
                super().on_step_begin(args, *others, **kwargs)

    with pytest.raises(Killed):
        trained(encoder, tmp_path / "b", callbacks=[KillInTheLastStage(4)], **settings)
    assert_same_weights(trained(encoder, tmp_path / "b", resume_from_checkpoint="latest", **settings), trainer)


def test_a_users_own_adapters_train(encoder, tmp_path):
    model, processor = build(encoder)
    start = copy.deepcopy(model.state_dict())
    head = model.head_modules()
    model = get_peft_model(model, LoraConfig(target_modules=["value"], modules_to_save=head))
    args = W2FGNTrainingArguments(str(tmp_path), learning_rate=1e-2, num_train_epochs=1, use_cpu=True, warmup_steps=0)
    trainer = W2FGNTrainer(model, args, train_dataset=CORPUS * 2, processing_class=processor)
    trainer.train()
    trainer.save_model()
    end = load_pipeline(tmp_path, device="cpu").model.state_dict()
    changed = {name.split(".")[0] for name in end if not end[name].equal(start[name])}
    assert changed == {"encoder", "bilstm", "layer_norm", "pairs", "projection", "convolutions", "predictor"}


@both
def test_bf16_and_gradient_checkpointing_follow_plain_training(encoder, tmp_path, kind):
    settings = {"kind": kind, "dev": None, "save_strategy": "no", "num_train_epochs": 1, "joint_training": True}
    plain = make_trainer(encoder, tmp_path, **settings)
    loss = plain.train().training_loss
    assert_same_weights(trained(encoder, tmp_path, gradient_checkpointing=True, **settings), plain, tolerance=1e-6)
    half = make_trainer(encoder, tmp_path, bf16=True, **settings).train().training_loss
    assert half != loss and half == pytest.approx(loss, rel=0.05)


@pytest.mark.parametrize(
    ("settings", "step", "kept"),
    [
        ({"save_strategy": "steps", "save_steps": 1}, 2, ["checkpoint-1"]),
        ({"save_strategy": "no", "logging_steps": 3, "dev": None}, 3, []),
        ({"max_steps": 2, "kind": "fgn"}, 2, []),
    ],
)
def test_a_diverged_run_stops_before_it_saves(encoder, tmp_path, settings, step, kept):
    class Spoil(TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, model, **kwargs):
            if state.global_step == 1:
                model.get_input_embeddings().weight.grad.fill_(float("nan"))

    with pytest.raises(InputError, match=f"diverged: by step {step} "):
        trained(encoder, tmp_path, callbacks=[Spoil()], per_device_train_batch_size=1, **settings)
    assert [path.parent.name for path in tmp_path.rglob("model.safetensors")] == kept


@both
def test_early_stopping_ends_each_stage(encoder, tmp_path, kind):
    settings = {"learning_rate": 0, "head_learning_rate": 0, "num_train_epochs": 9, "early_stopping_patience": 1}
    trainer = trained(encoder, tmp_path, kind=kind, **settings)
    assert {stage.state.epoch for stage in (trainer, trainer.first_stage) if stage} == {2}


@pytest.mark.parametrize(
    ("check", "settings", "extra"),
    [
        ("adapters.is_peft_available", {"lora_rank": 2}, "lora"),
        ("arguments.is_tensorboard_available", {"report_to": "tensorboard"}, "tensorboard"),
    ],
)
def test_a_missing_extra_names_its_install_command(encoder, tmp_path, monkeypatch, check, settings, extra):
    monkeypatch.setattr(f"hf_w2fgn.training.{check}", lambda: False)
    with pytest.raises(InputError, match=rf"pip install '\.\[{extra}\]'"):
        make_trainer(encoder, tmp_path, **settings)
