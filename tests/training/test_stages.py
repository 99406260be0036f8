import shutil
from functools import partial
from pathlib import Path

import helpers
import numpy as np
import pytest
import torch
from helpers import CORPUS, TEXTS, KillAt, Killed, assert_same_weights, build, document, keys, moved
from safetensors.torch import load_file
from torch.optim.swa_utils import AveragedModel
from torch.testing import assert_close
from transformers import TrainerCallback

from hf_w2fgn import W2FGNTrainer, load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.training.stages import frozen_encoder

make_trainer, trained = partial(helpers.make_trainer, kind="fgn"), partial(helpers.trained, kind="fgn")


class Epochs(TrainerCallback):
    def __init__(self):
        self.seen = []

    def on_epoch_begin(self, args, state, control, model, **kwargs):
        self.seen.append((model.config.use_glyphs, next(model.encoder.parameters()).requires_grad))


class KillInStage(KillAt):
    def __init__(self, stage, step):
        super().__init__(step)
        self.stage = stage

    def on_step_begin(self, args, state, control, model, **kwargs):
        if model.config.use_glyphs == (self.stage == 2):
            super().on_step_begin(args, state, control)


def count_sentences(model):
    sentences = []
    model.encoder.register_forward_hook(lambda module, args, output: sentences.append(len(output[0])))
    return sentences


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({}, [(False, True)] * 2 + [(True, False)] * 2),
        ({"first_stage_epochs": 1}, [(False, True)] + [(True, False)] * 2),
        ({"joint_training": True}, [(True, True)] * 2),
        ({"freeze_encoder": True}, [(True, False)] * 2),
        ({"config": {"use_glyphs": False, "use_bilstm": False}}, [(False, True)] * 2),
    ],
)
def test_which_stages_run(encoder, tmp_path, args, expected):
    epochs = Epochs()
    trainer = trained(encoder, tmp_path, CORPUS[3:5], None, callbacks=[epochs], save_strategy="no", **args)
    assert epochs.seen == expected
    assert all(weight.requires_grad for weight in trainer.model.parameters())


def test_the_second_stage_keeps_the_first_ones_encoder(encoder, unbroken):
    trainer, folder = unbroken, Path(unbroken.args.output_dir)
    assert moved(trainer, build(encoder, kind="fgn")[0].state_dict()) == {"encoder", "head"}
    baseline = load_pipeline(folder / "_first_stage", device="cpu")
    assert_close(baseline.model.encoder.state_dict(), trainer.model.encoder.state_dict(), atol=0, rtol=0)
    assert list(map(keys, trainer.first_stage.predict(CORPUS).predictions)) == list(map(keys, baseline(TEXTS)))
    assert [path.name for path in folder.glob("_*")] == ["_first_stage"]
    assert not list(folder.glob("_first_stage/checkpoint-*"))


@pytest.fixture(scope="module")
def unbroken(encoder, tmp_path_factory):
    return trained(encoder, tmp_path_factory.mktemp("unbroken"))


@pytest.mark.parametrize(("stage", "step", "epochs_left"), [(1, 4, 3), (2, 0, 2), (2, 4, 1)])
def test_either_stage_resumes_and_equals_an_unbroken_run(encoder, unbroken, tmp_path, stage, step, epochs_left):
    with pytest.raises(Killed):
        trained(encoder, tmp_path / "killed", callbacks=[KillInStage(stage, step)])
    with pytest.raises(InputError, match="already holds a model"):
        trained(encoder, tmp_path / "killed")
    with pytest.raises(InputError, match="Resume with the same"):
        trained(encoder, tmp_path / "killed", resume_from_checkpoint=True, joint_training=True)
    epochs = Epochs()
    resumed = make_trainer(encoder, tmp_path / "killed", resume_from_checkpoint=True, callbacks=[epochs])
    sentences = count_sentences(resumed.model)
    resumed.train()
    assert len(epochs.seen) == epochs_left
    assert stage == 1 or not sentences  # the states were on disk
    assert_same_weights(resumed, unbroken)
    assert_same_weights(resumed.first_stage, unbroken.first_stage)


class Averaging(TrainerCallback):
    """It takes its copy when it first meets a model."""

    def __init__(self):
        self.sums, self.count, self.average, self.steps = {}, 0, None, []

    def on_step_end(self, args, state, control, model, **kwargs):
        self.sums = self.sums or {name: torch.zeros_like(weight) for name, weight in model.named_parameters()}
        self.average = self.average or AveragedModel(model)
        for name, weight in model.named_parameters():
            self.sums[name] += weight.detach()
        self.average.update_parameters(model)
        self.count += 1
        self.steps.append(state.global_step)


def test_a_callback_that_averages_weights_starts_afresh_in_the_second_stage(encoder, tmp_path):
    callback = Averaging()
    trainer = trained(encoder, tmp_path, dev=None, callbacks=[callback], num_train_epochs=1, save_strategy="no")
    assert (callback.count, callback.steps) == (3, [1, 2, 3] * 2)
    means = {name: total / 3 for name, total in callback.sums.items()}
    assert_close(means, dict(callback.average.module.named_parameters()))
    assert_close(callback.average.module.encoder.state_dict(), trainer.model.encoder.state_dict())


def test_a_callback_with_a_copy_from_before_the_first_stage_is_refused(encoder, tmp_path):
    def run(keep, **args):
        trainer = make_trainer(encoder, tmp_path, dev=None, max_steps=1, save_strategy="no", **args)
        trainer.add_callback(callback := TrainerCallback())
        callback.kept = keep(trainer)
        return trainer.train().global_step

    with pytest.raises(InputError, match="joint_training=True"):
        run(lambda trainer: AveragedModel(trainer.model))
    assert run(lambda trainer: AveragedModel(trainer.model), joint_training=True) == 1
    assert run(lambda trainer: [trainer, trainer.model, torch.zeros(3, 7), [[n] for n in range(100_000)]]) == 1


class PerturbingWeights(W2FGNTrainer):
    """The fast gradient method, as competition code has it."""

    def training_step(self, model, inputs, num_items_in_batch=None):
        loss, weight = super().training_step(model, inputs, num_items_in_batch), model.get_input_embeddings().weight
        kept = weight.data.clone()
        weight.data += weight.grad / weight.grad.norm()
        self.losses.append((loss, super().training_step(model, inputs, num_items_in_batch)))
        weight.data = kept
        return loss


class PerturbingInputs(W2FGNTrainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        embeddings = model.get_input_embeddings()(inputs.pop("input_ids"))
        loss = model(**inputs, inputs_embeds=embeddings).loss
        (gradient,) = torch.autograd.grad(loss, embeddings, retain_graph=True)
        self.losses.append((loss, model(**inputs, inputs_embeds=embeddings + gradient / gradient.norm()).loss))
        return sum(self.losses[-1])


@pytest.mark.parametrize("trainer_class", [PerturbingWeights, PerturbingInputs])
def test_an_override_perturbs_the_embeddings_in_both_stages(encoder, tmp_path, monkeypatch, trainer_class):
    monkeypatch.setattr(helpers, "W2FGNTrainer", trainer_class)
    trainer = make_trainer(encoder, tmp_path, dev=None, num_train_epochs=1, config=helpers.no_dropout("fgn"))
    trainer.losses = []
    trainer.train()
    assert [perturbed > clean for clean, perturbed in trainer.losses] == [True] * 6
    first = load_pipeline(tmp_path / "_first_stage", device="cpu").model
    assert_close(first.encoder.state_dict(), trainer.model.encoder.state_dict(), atol=0, rtol=0)


def test_an_override_can_keep_the_cache(encoder, tmp_path, monkeypatch):
    monkeypatch.setattr(W2FGNTrainer, "has_custom_step", True)
    with frozen_encoder(trainer := make_trainer(encoder, tmp_path, cache_encoder_states=True)):
        assert trainer.train_dataset[0].states is not None


def test_overwriting_does_not_reuse_the_first_stage(encoder, tmp_path):
    trained(encoder, tmp_path, max_steps=2, dev=None)
    before = load_file(tmp_path / "_first_stage/model.safetensors")["classifier.weight"].clone()
    trainer = trained(encoder, tmp_path, max_steps=2, dev=None, overwrite_output_dir=True, seed=1)
    assert not trainer.first_stage.model.classifier.weight.equal(before)


def test_a_frozen_encoder_runs_once_for_each_sentence_to_the_same_end(encoder, tmp_path):
    settings = {"freeze_encoder": True, "dev": CORPUS[:2], "optim": "sgd", "load_best_model_at_end": False}
    settings |= {"save_strategy": "no"}
    trainers = [make_trainer(encoder, tmp_path / str(on), cache_encoder_states=on, **settings) for on in (True, False)]
    counts = [count_sentences(trainer.model) for trainer in trainers]
    for trainer in trainers:
        torch.manual_seed(0)
        trainer.train()
    assert list(map(sum, counts)) == [6 + 3 + 2, 2 * (6 + 2)]  # three are also read without their stop
    assert_same_weights(*trainers, tolerance=1e-6)


@pytest.mark.parametrize("quiet", [False, True])
def test_a_log_file_shows_that_the_frozen_encoder_is_running(encoder, tmp_path, capsys, quiet):
    with frozen_encoder(make_trainer(encoder, tmp_path, disable_tqdm=quiet)):
        assert ("Running the frozen encoder" in capsys.readouterr().err) != quiet


def test_states_are_never_read_for_other_weights_or_data(encoder, tmp_path):
    def states(change=lambda model: None, **options):
        trainer = make_trainer(encoder, tmp_path, dev=None, **options)
        with torch.no_grad():
            change(trainer.model)
        with pytest.raises(Killed), frozen_encoder(trainer):
            window = trainer.train_dataset[5]
            raise Killed
        inputs = trainer.processing_class.collate([window.row])
        direct = trainer.model.encode_words(*(inputs[name] for name in list(inputs)[:4]))[0].detach()
        assert np.allclose(window.states, direct, atol=1e-5)
        return len(list(tmp_path.glob("_states/*.bin")))

    assert [states(), states()] == [1, 1]
    assert states(lambda model: model.encoder.encoder.layer[-1].output.dense.bias[0].add_(1)) == 2
    assert states(train=[*CORPUS[:-1], document("Pain in the toes since Monday")]) == 3
    assert states(config={"use_last_four_layers": True}) == 4
    for path in tmp_path.glob("_states/*.bin"):
        path.write_bytes(b"cut short")
    assert states() == 4


@pytest.mark.process
def test_data_loader_workers_give_the_same_model(encoder, tmp_path):
    runs = [trained(encoder, tmp_path / str(n), dataloader_num_workers=n, max_steps=2, dev=None) for n in (0, 1)]
    assert_same_weights(*runs)


def test_what_a_crf_cannot_hold_is_reported_and_stays_in_the_gold(deep_encoder, checkpoint_of, tmp_path, caplog):
    trainer = make_trainer(deep_encoder, tmp_path)
    line = next(line for line in caplog.messages if "5 of 11 training entities" in line)
    assert "longest first" in line and "W2NER" in line
    trainer._load_from_checkpoint(str(shutil.copytree(checkpoint_of("fgn"), tmp_path / "trained")))
    metrics = trainer.evaluate()
    assert (metrics["eval_precision"], metrics["eval_recall"]) == (1, 6 / 11)
