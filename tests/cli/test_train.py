import json
import os
import re
import runpy
import sys
from unittest.mock import Mock

import pytest
from helpers import ROOT, SIZES, document, flags

from hf_w2fgn import load_pipeline, write_corpus
from hf_w2fgn.runtime.models import ARCHITECTURES
from hf_w2fgn.training.settings import SettingsParser


@pytest.fixture
def settings(encoder, corpus_file, tmp_path):
    files = dict.fromkeys(["train_file", "validation_file", "test_file"], str(corpus_file))
    run = {"model_name_or_path": str(encoder), "output_dir": str(tmp_path / "run"), "num_train_epochs": 1}
    return SIZES | files | run | {"use_cpu": True}


def test_training_prints_only_its_scores_and_saves_its_settings(w2fgn, settings):
    status, out, _ = w2fgn("train", *flags(settings), "--dilations", 1, 5, "--window_size", 20, "--none_bias", 0)
    assert status == 0
    assert {"eval_f1", "test_precision", "test_recall", "test_f1", "train_runtime"} <= json.loads(out).keys()
    ner = load_pipeline(settings["output_dir"])
    assert (ner.model.config.dilations, ner.model.config.none_bias, ner.processor.window_size) == ([1, 5], 0, 20)
    assert w2fgn("train", *flags(settings))[0] == 2


def test_the_script_and_a_json_file_give_the_same_model(w2fgn, settings, tmp_path, monkeypatch):
    w2fgn("train", *flags(settings), "--dilations", 1, 5, "--seed", 3)
    (tmp_path / "settings.json").write_text(json.dumps(settings | {"dilations": [1, 5], "seed": 9}), "utf-8-sig")
    overrides = ["--seed", "3", "--output_dir", str(tmp_path / "script")]
    monkeypatch.setattr(sys, "argv", ["run_ner.py", str(tmp_path / "settings.json"), *overrides])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(ROOT / "scripts" / "run_ner.py"), run_name="__main__")
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("run", "script")}) == 1


@pytest.mark.parametrize(("given", "limits"), [({}, ["64", "64"]), ({"LRU_CACHE_CAPACITY": "9"}, ["64", "9"])])
def test_kernel_caches_are_limited_for_training_unless_the_user_set_them(w2fgn, settings, monkeypatch, given, limits):
    names = ["ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"]
    monkeypatch.setattr(os, "environ", {name: value for name, value in os.environ.items() if name not in names} | given)
    seen = []
    monkeypatch.setattr("hf_w2fgn.training.run.set_seed", lambda _: seen.extend(map(os.environ.get, names)))
    assert w2fgn("train", *flags(settings))[0] == 0
    assert seen == limits  # before the model is built


def test_a_bare_resume_flag_starts_a_run_and_goes_on_with_it(w2fgn, settings):
    assert w2fgn("train", *flags(settings), "--resume_from_checkpoint")[0] == 0
    status, out, _ = w2fgn("train", *flags(settings), "--resume_from_checkpoint", "--num_train_epochs", 2)
    assert (status, json.loads(out)["train_steps_per_second"] > 0) == (0, True)
    assert json.loads((ROOT / settings["output_dir"] / "checkpoint-2/trainer_state.json").read_bytes())["epoch"] == 2


def test_training_goes_on_from_a_trained_model(w2fgn, settings, checkpoint):
    status, out, _ = w2fgn("train", *flags(settings | {"model_name_or_path": checkpoint, "window_size": 50}))
    assert (status, json.loads(out)["test_f1"]) == (0, 1.0)
    assert load_pipeline(settings["output_dir"]).processor.window_size == 50


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train_file": "absent.bmes"}, "absent.bmes: No such file"),
        ({"train_file": "plain.jsonl"}, "plain.jsonl has no entities"),
        ({"model_name_or_path": "./absent"}, "absent"),
        ({"epochs": 3}, "--epochs=3"),
        ({"num_train_epochs": "many"}, "num_train_epochs"),
        ({"num_train_epochs": 0}, "num_train_epochs"),
        ({"num_train_epochs": "inf"}, "num_train_epochs must be less than"),
        ({"seed": 10**30}, "seed must be from 0"),
        ({"validation_share": 1}, "validation_share must be at least 0 and less than 1"),
        ({"max_train_samples": 0}, "max_train_samples must be"),
        ({"lstm_hidden_size": 7}, "even"),
        ({"architecture": "fgn"}, "--biaffine_size is not a setting of fgn"),
        ({"use_glyphs": True, "font": "plain.jsonl"}, "Cannot read the font"),
        ({"first_stage_epochs": 0}, "first_stage_epochs"),
        ({"window_size": 4, "window_overlap": 4}, "less than the window"),
        ({"output_dir": "plain.jsonl"}, "is a file"),
        ({"resume_from_checkpoint": "absent"}, "not a complete checkpoint"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(w2fgn, settings, tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    write_corpus([document("a")], "plain.jsonl")
    status, out, err = w2fgn("train", *flags(settings | change))
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]


FGN, CRF = "--architecture=fgn", "--architecture=fgn --no_use_glyphs --no_use_bilstm"


@pytest.mark.parametrize(
    "argv",
    [
        "--joint_training",
        f"{CRF} --joint_training",
        "--first_stage_epochs=1",
        f"{CRF} --first_stage_dropout=0",
        f"{FGN} --joint_training --first_stage_head_learning_rate=1",
        f"{FGN} --freeze_encoder --first_stage_epochs=1",
        "--cache_encoder_states=false",
        "--use_fusion=false",
        "--glyph_dropout=0",
        "--glyph_slice_size=4",
        f"{FGN} --no_use_fusion --character_slice_stride=4",
        f"{FGN} --no_use_bilstm --lstm_hidden_size=8",
        "--relation_size=8",
        "--no_use_band --max_entity_gap=3",
        "--model_name_or_path={checkpoint} --none_bias=1",
    ],
)
def test_a_flag_that_does_nothing_is_named(w2fgn, settings, checkpoint, monkeypatch, caplog, argv):
    monkeypatch.setattr("hf_w2fgn.training.run.W2FGNTrainer", Mock(side_effect=KeyboardInterrupt))
    settings = {name: value for name, value in settings.items() if name not in SIZES}
    *others, idle = (part.format(checkpoint=checkpoint) for part in argv.split())
    message = f"{idle.split('=')[0]} has no effect"
    assert w2fgn("train", *flags(settings), *others)[0] == 130 and message not in caplog.text
    assert w2fgn("train", *flags(settings), *others, idle)[0] == 130 and message in caplog.text


def test_data_flags_that_files_replace_are_named(w2fgn, settings, caplog):
    assert w2fgn("train", *flags(settings), "--validation_share=0.3", "--dataset_name=./absent")[0] == 0
    assert "validation_share is not used" in caplog.text and "dataset_name is not used" in caplog.text


def test_the_short_help_names_only_real_flags(w2fgn):
    short, everything = (w2fgn("train", name)[1] for name in ("--help", "--help_all"))
    assert set(re.findall(r"--\w+", short)) - set(re.findall(r"--\w+", everything)) == {"--help_all"}
    assert short.count("\n") < 70 and f"--architecture {{{','.join(ARCHITECTURES)}}}" in short


def test_reading_flags_are_spelled_as_transformers_flags_are(settings, tmp_path):
    (path := tmp_path / "settings.json").write_text(json.dumps(settings | {"skip_invalid": True, "types": ["A-B"]}))
    argv = [str(path), "--trust-offsets", "--text-column-name=my-text", "--no-tune-decoding", "--config_name=en"]
    model, data, *_, args = SettingsParser().parse_settings(argv)
    assert (data.skip_invalid, data.trust_offsets, data.keep_unannotated) == (True, True, False)
    assert (data.types, data.text_column, data.config_name, args.tune_decoding) == (["A-B"], "my-text", "en", False)
    assert "--skip_invalid True" in model.command
    assert SettingsParser().parse_settings([*argv, "--skip_invalid", "false"])[1].skip_invalid is False


def test_fgn_is_one_command_that_scores_both_stages(w2fgn, settings):
    settings = {name: value for name, value in settings.items() if name not in SIZES}
    status, out, _ = w2fgn("train", *flags(settings), "--architecture", "fgn", "--no_use_bilstm")
    assert status == 0
    assert {"first_stage_eval_f1", "first_stage_test_f1", "eval_f1", "test_f1"} <= json.loads(out).keys()
    config = load_pipeline(settings["output_dir"]).model.config
    assert (config.model_type, config.use_bilstm, config.use_glyphs) == ("fgn", False, True)


def test_a_flag_gives_w2ner_glyphs(w2fgn, settings):
    assert w2fgn("train", *flags(settings), "--use_glyphs")[0] == 0
    assert load_pipeline(settings["output_dir"]).model.fusion is not None


def test_a_trained_model_keeps_its_architecture(w2fgn, settings, checkpoint):
    status, _, err = w2fgn("train", *flags(settings | {"model_name_or_path": checkpoint, "architecture": "fgn"}))
    assert status == 2 and "is a trained w2ner model" in err
