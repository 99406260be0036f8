"""What W2FGNTrainer assumes of transformers' Trainer, and what Trainer's users pass to it."""

import inspect

import pytest
import torch
from helpers import CORPUS, build, make_trainer, moved, trained
from peft import LoraConfig, get_peft_model
from transformers import Trainer, TrainerCallback

from hf_w2fgn import W2FGNTrainer, W2FGNTrainingArguments
from hf_w2fgn.core.errors import InputError

OVERRIDES = {
    "_inner_training_loop": ["batch_size", "args", "resume_from_checkpoint", "trial", "ignore_keys_for_eval"],
    "_get_train_sampler": ["train_dataset"],
    "_get_num_items_in_batch": ["batch_samples", "device"],
    "_push_from_checkpoint": ["checkpoint_folder"],
}


def arguments(folder, **settings):
    defaults = {"num_train_epochs": 1, "per_device_train_batch_size": 2, "use_cpu": True, "disable_tqdm": True}
    return W2FGNTrainingArguments(str(folder), **defaults | settings)


def test_the_trainer_is_one_class_with_four_private_overrides():
    assert W2FGNTrainer.__bases__ == (Trainer,)
    private = {name for name in vars(W2FGNTrainer) if name.startswith("_") and not name.startswith("__")}
    assert private - {"_check_memory"} == OVERRIDES.keys() and len(OVERRIDES) <= 4


@pytest.mark.parametrize(("name", "parameters"), OVERRIDES.items())
def test_trainer_still_has_and_uses_each_method_that_we_override(name, parameters):
    assert list(inspect.signature(getattr(Trainer, name)).parameters) == ["self", *parameters]
    assert f"self.{name}" in inspect.getsource(inspect.getmodule(Trainer))


def test_the_first_stage_keeps_a_subclass_and_a_loss_function(encoder, tmp_path):
    class Counting(W2FGNTrainer):
        def __init__(self, seen, **kwargs):
            super().__init__(**kwargs)
            self.seen = seen

        def training_step(self, *args, **kwargs):
            self.seen.append(self.model.config.use_glyphs)
            return super().training_step(*args, **kwargs)

    model, processor = build(encoder, kind="fgn")
    trainer = Counting(
        seen := [],
        model=model,
        args=arguments(tmp_path),
        train_dataset=CORPUS,
        processing_class=processor,
        compute_loss_func=lambda outputs, labels, num_items_in_batch: 0 * outputs.logits.sum(),
    )
    trainer.train()
    assert seen == [False] * 3 + [True] * 3
    assert moved(trainer, build(encoder, kind="fgn")[0].state_dict()) == set()


def test_the_first_stage_starts_from_the_adapters_that_it_is_given(deep_encoder, tmp_path):
    model, processor = build(deep_encoder, kind="fgn")
    config = LoraConfig(target_modules=["value"], modules_to_save=model.head_modules(), init_lora_weights=False)
    model = get_peft_model(model, config)
    start = {name: weight.clone() for name, weight in model.state_dict().items()}
    trainer = W2FGNTrainer(model, arguments(tmp_path, learning_rate=0), None, CORPUS, processing_class=processor)
    trainer.train()
    assert [start[name].equal(weight) for name, weight in model.state_dict().items() if "lora_" in name] == [True] * 8


@pytest.mark.heavy
def test_a_hyperparameter_search_runs_every_trial_in_its_own_folder(encoder, tmp_path):
    trainer = W2FGNTrainer(
        args=arguments(tmp_path),
        model_init=lambda: build(encoder)[0],
        train_dataset=CORPUS,
        eval_dataset=CORPUS,
        processing_class=build(encoder)[1],
    )
    rates = [1e-5, 1e-2]
    search = {"n_trials": 2, "backend": "optuna", "compute_objective": lambda metrics: metrics["eval_loss"]}
    search["hp_space"] = lambda trial: {"head_learning_rate": rates[trial.number]}
    assert trainer.hyperparameter_search(**search).run_id == "1"
    assert sorted(path.parent.name for path in tmp_path.glob("*/checkpoint-3")) == ["run-0", "run-1"]
    assert trainer.train().global_step == 3
    assert trainer.model.config.max_entity_length == 16
    trainer.args.output_dir = str(tmp_path / "again")
    (tmp_path / "again").mkdir()
    (tmp_path / "run-0").rename(tmp_path / "again/run-0")
    with pytest.raises(InputError, match="run-0 already holds a model"):
        trainer.hyperparameter_search(**search)


@pytest.mark.parametrize(("metric", "chosen"), [("f1", "news_f1"), ("notes_loss", "notes_loss")])
def test_of_several_dev_sets_the_first_chooses_unless_another_is_named(encoder, tmp_path, metric, chosen):
    dev = {"news": CORPUS[:2], "notes": CORPUS[2:]}
    trainer = trained(encoder, tmp_path, dev=dev, num_train_epochs=1, metric_for_best_model=metric)
    assert trainer.state.best_metric == trainer.evaluate()[f"eval_{chosen}"]
    assert trainer.record.scores["validation"]["gold"] == 6


def test_batch_eval_metrics_changes_no_score(ner, tmp_path):
    trainer = W2FGNTrainer(
        ner.model,
        arguments(tmp_path, batch_eval_metrics=True, per_device_eval_batch_size=2),
        eval_dataset=CORPUS,
        processing_class=ner.processor,
        compute_metrics=lambda prediction, compute_result: {"documents": len(prediction.predictions)},
    )
    metrics = trainer.evaluate()
    assert (metrics["eval_f1"], metrics["eval_documents"]) == (1, 6)
    with pytest.raises(InputError, match="preprocess_logits_for_metrics"):
        W2FGNTrainer(ner.model, processing_class=ner.processor, preprocess_logits_for_metrics=max)


def test_the_sampler_and_the_card_follow_the_batch_size_that_fits(encoder, tmp_path):
    class TooBig(TrainerCallback):
        def on_step_begin(self, args, state, control, **kwargs):
            if state.train_batch_size > 2:
                raise RuntimeError("CUDA out of memory.")

    settings = {"per_device_train_batch_size": 3, "auto_find_batch_size": True, "save_strategy": "no", "dev": None}
    trainer = trained(encoder, tmp_path, callbacks=[TooBig()], **settings)
    trainer.create_model_card()
    assert trainer._get_train_sampler().batch_size == 2
    assert "| `per_device_train_batch_size` | `2` |" in (tmp_path / "README.md").read_text(encoding="utf-8")


def test_two_gpus_and_no_launcher_use_one_and_say_how_to_use_both(encoder, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("transformers.TrainingArguments.n_gpu", property(lambda self: 2))
    trainer = make_trainer(encoder, tmp_path)
    assert not isinstance(trainer._wrap_model(trainer.model), torch.nn.DataParallel)
    assert trainer.args.train_batch_size == 2 and "one of the 2 GPUs" in caplog.text
