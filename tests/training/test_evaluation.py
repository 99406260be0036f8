import json

import pytest
from helpers import (
    CORPUS,
    FLAT_CORPUS,
    SIZES,
    TEXTS,
    KillAt,
    Killed,
    assert_same_entities,
    flags,
    make_trainer,
    no_dropout,
    trained,
)
from transformers import TrainerCallback

from hf_w2fgn import (
    W2FGNPipeline,
    W2FGNProcessor,
    W2FGNTrainer,
    W2FGNTrainingArguments,
    load_pipeline,
    score_entities,
    tune_model,
    write_corpus,
)
from hf_w2fgn.core.decoding_options import Calibration, Decoding
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.scoring.bands import score_bands
from hf_w2fgn.scoring.matching import judge_documents
from hf_w2fgn.training import evaluation


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("count", [99, 100])
def test_only_dev_data_with_enough_entities_calibrates(encoder, tmp_path, count):
    settings = {"max_steps": 1, "per_device_eval_batch_size": 100, "config": {"none_bias": 0.0}}
    processor = trained(encoder, tmp_path, dev=[CORPUS[3]] * count, **settings).processing_class
    assert processor.decoding_rule == "threshold"
    assert (processor.calibration != [1, 0]) == (processor.threshold is not None) == (count == 100)


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
@pytest.mark.heavy
def test_the_saved_model_gives_the_scores_that_training_tuned_for(encoder, tmp_path, kind):
    settings = {"kind": kind, "joint_training": True, "head_learning_rate": 0.02}
    settings |= {
        "per_device_eval_batch_size": 64,
        "learning_rate": 1e-3,
        "config": {"use_glyphs": False} | no_dropout(kind),
    }
    trainer = trained(encoder, tmp_path, train=FLAT_CORPUS * 10, dev=FLAT_CORPUS * 17, num_train_epochs=3, **settings)
    trainer.save_model()
    ner = load_pipeline(tmp_path, device="cpu")
    assert ner.processor.calibration != [1, 0]
    assert score_entities(ner(TEXTS * 17), FLAT_CORPUS * 17)["f1"] == trainer.state.best_metric > 0
    assert_same_entities(ner(TEXTS), trainer.predict(CORPUS).predictions, tolerance=1e-4)


class SeeThreshold(TrainerCallback):
    def __init__(self):
        self.thresholds = []

    def on_epoch_begin(self, args, state, control, processing_class, **kwargs):
        self.thresholds.append(processing_class.threshold)


def test_the_model_keeps_the_threshold_of_its_best_checkpoint_even_after_resuming(encoder, tmp_path, monkeypatch):
    thresholds = iter([0.1, 0.2, 0.3, 0.4])
    tune = evaluation.tune_decoding

    def tune_to(choose):
        def tuned(*args):
            result = tune(*args)
            return result._replace(decoding=result.decoding._replace(**{"calibration": Calibration()} | choose()))

        monkeypatch.setattr(evaluation, "tune_decoding", tuned)

    monkeypatch.setattr(evaluation, "MIN_DEV_ENTITIES", 0)
    tune_to(lambda: {"threshold": next(thresholds)})
    # The highest loss counts as best, which is the first epoch's.
    settings = {"metric_for_best_model": "loss", "greater_is_better": True, "num_train_epochs": 3}
    settings |= {"train": FLAT_CORPUS, "dev": FLAT_CORPUS, "head_learning_rate": 0.01}
    trainer = trained(encoder, tmp_path / "whole", **settings)
    trainer.evaluate()
    trainer.save_model()
    ner = load_pipeline(tmp_path / "whole", device="cpu")
    assert (trainer.state.best_global_step, ner.processor.decoding()) == (
        3,
        Decoding("threshold", 0.1, False, False, nested_types={}),
    )
    assert_same_entities(ner(TEXTS), trainer.predict(FLAT_CORPUS).predictions)
    assert next(thresholds) == 0.4  # so evaluating after training tuned nothing

    tune_to(lambda: {"threshold": 0.7, "calibration": Calibration(2.0, 1.0)})
    with pytest.raises(Killed):
        trained(encoder, tmp_path / "cut", callbacks=[KillAt(4)], **settings)
    (tmp_path / "cut/checkpoint-3/training_time.json").write_text(json.dumps({"seconds": 6000}))
    tune_to(lambda: {"threshold": 0.9})  # what every later evaluation finds
    seen = SeeThreshold()
    resumed = trained(encoder, tmp_path / "cut", callbacks=[seen], resume_from_checkpoint="latest", **settings)
    assert (seen.thresholds, resumed.processing_class.threshold) == ([0.7, 0.9], 0.7)
    assert resumed.processing_class.calibration == [2.0, 1.0]
    assert resumed.record.seconds > 6000
    assert trained(encoder, tmp_path / "off", tune_decoding=False, **settings).processing_class.decoding() == Decoding()


def test_a_call_overrides_the_checkpoints_decoding(ner, checkpoint):
    untuned = {"calibration": None, "threshold": None}
    ner = W2FGNPipeline(ner.model, W2FGNProcessor.from_pretrained(checkpoint, **untuned), device="cpu")
    processor = W2FGNProcessor.from_pretrained(checkpoint, allow_overlaps=False, allow_gaps=False, **untuned)
    strict = W2FGNPipeline(ner.model, processor, device="cpu")
    assert strict(TEXTS, threshold=1.0) != strict(TEXTS)
    assert strict(TEXTS[0], allow_gaps=True, allow_overlaps=True) == ner(TEXTS[0])
    spans = strict(TEXTS[0], allow_overlaps=True)
    assert [entity["word"] for entity in spans] == ["Numbness in fingers", TEXTS[0], "fingers", "toes"]
    assert ner(TEXTS[0], allow_gaps=False, allow_overlaps=True) == spans
    assert len(ner(TEXTS[0], allow_gaps=False)) == 3  # no symptom of the training data lies in another
    outputs = ner.model(**processor(TEXTS[0]))
    assert_same_entities(processor.post_process_entities(outputs, TEXTS[0], allow_overlaps=True), [spans])
    assert len(strict(TEXTS[1])) == 1


def test_a_call_cannot_cost_a_model_its_tuning(ner, checkpoint):
    found = ner(TEXTS)
    assert ner(TEXTS, allow_gaps=False) == [[e for e in row if not e["spans"][1:]] for row in found] != found
    with pytest.raises(InputError, match="w2fgn tune --allow_gaps"):
        W2FGNProcessor.from_pretrained(checkpoint, allow_gaps=False).decoding(allow_gaps=True)


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("command", ["train --model_name_or_path {model}", "distill {model} --student {encoder}"])
def test_an_aim_is_met_again_after_more_training(w2fgn, checkpoint, encoder, corpus_file, tmp_path, command):
    tune_model(checkpoint, CORPUS, tmp_path / "tuned", min_recall=0.4, allow_overlaps=True)
    command = [part.format(model=tmp_path / "tuned", encoder=encoder) for part in command.split()]
    command += ["--use_cpu", "--head_learning_rate=0.01"]
    command += ["--train_file", corpus_file, "--max_steps=12", "--eval_strategy=steps", "--eval_steps=12"]
    assert w2fgn(*command, "--validation_file", corpus_file, "--output_dir", tmp_path / "next")[0] == 0
    ner = load_pipeline(tmp_path / "next", device="cpu")
    assert ner.processor.aim == {"min_recall": 0.4} and ner.processor.nested_types is None
    assert ner.processor.threshold is not None and score_entities(ner(TEXTS), CORPUS)["recall"] >= 0.4


def test_an_aim_needs_dev_data_and_a_miss_is_told(encoder, tmp_path, caplog):
    def train(name, **settings):
        trainer = make_trainer(encoder, tmp_path / name, max_steps=1, **settings)
        trainer.processing_class.aim = {"min_precision": 0.99}
        trainer.train()

    with pytest.raises(InputError, match=r"precision of 99\.0%.*dev data"):
        train("none", dev=None)
    train("missed")
    assert "precision of 99.0%, and reaches only" in caplog.text


def test_score_bands_agree_with_thresholding():
    scores = iter([1.0, 0.99, 0.96, 0.5, 0.5, 0.2, 0.97, 0.1, 0.6, 0.999, 0.0])
    found = [[entity | {"score": next(scores)} for entity in row["entities"]] for row in CORPUS]
    bands = score_bands(judge_documents(found, FLAT_CORPUS))
    assert [(band["threshold"], band["predicted"]) for band in bands] == [(0.99, 3), (0.95, 2), (0.5, 3), (0.0, 3)]
    assert sum(band["predicted"] * band["band_precision"] for band in bands) == pytest.approx(6)
    for band in bands:
        kept = score_entities([[e for e in row if e["score"] >= band["threshold"]] for row in found], FLAT_CORPUS)
        assert (band["precision"], band["recall"]) == (kept["precision"], kept["recall"])


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize(
    ("more", "step", "passes"),
    [
        ({}, 6, 4),
        ({"load_best_model_at_end": False}, 8, 4),
        ({"save_strategy": "steps", "save_steps": 4}, 4, 4),  # the best step is not saved
        ({"eval_strategy": "no"}, 8, 1),
    ],
)
def test_a_run_scores_no_weights_twice_and_prints_the_saved_ones_scores(
    w2fgn, encoder, tmp_path, monkeypatch, more, step, passes
):
    def score(self, *args):
        steps.append(self.trainer.state.global_step)
        return real(self, *args) | {"rank": -abs(steps[-1] - 5.5), "step": steps[-1]}

    real, steps = evaluation.Evaluation._score, []
    monkeypatch.setattr(evaluation.Evaluation, "_score", score)
    monkeypatch.setattr(evaluation, "MIN_DEV_ENTITIES", 0)
    write_corpus(FLAT_CORPUS, tmp_path / "flat.jsonl")
    settings = SIZES | dict.fromkeys(["train_file", "validation_file"], tmp_path / "flat.jsonl")
    settings |= {"model_name_or_path": encoder, "output_dir": tmp_path / "run", "head_learning_rate": 0.03}
    settings |= {"max_steps": 8, "eval_strategy": "steps", "eval_steps": 2, "metric_for_best_model": "rank"}
    settings |= {"metric_for_best_model": "f1"} if passes == 1 else {}
    metrics = json.loads(w2fgn("train", *flags(settings | more), *["--save_strategy=no"] * (passes == 1))[1])
    assert (metrics["eval_step"], len(steps), metrics["epoch"]) == (step, passes, 8)
    ner = load_pipeline(tmp_path / "run", device="cpu")
    args = W2FGNTrainingArguments(str(tmp_path / "again"), use_cpu=True)
    again = W2FGNTrainer(ner.model, args, eval_dataset=FLAT_CORPUS, processing_class=ner.processor).evaluate()
    for name in ("eval_loss", "eval_precision", "eval_recall"):
        assert metrics[name] == pytest.approx(again[name])
