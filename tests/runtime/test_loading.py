import json
import os
import shutil

import pytest
import torch
from helpers import TEXTS
from safetensors.torch import load_file, save_file

from hf_w2fgn import W2NERModel, load_pipeline
from hf_w2fgn.core.errors import InputError


@pytest.fixture
def copy(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "copy")


def test_load_pipeline_runs_none_of_the_checkpoints_code(ner, copy):
    for path in copy.glob("*.py"):
        path.write_text("raise SystemExit('this file was run')")
    assert load_pipeline(copy, device="cpu")(TEXTS) == ner(TEXTS)


@pytest.mark.parametrize("kind", ["missing", "unexpected", "mismatched"])
def test_weights_that_do_not_fit_are_refused(copy, kind):
    weights = load_file(copy / "model.safetensors")
    if kind == "missing":
        del weights["layer_norm.gain"]
    else:
        weights["layer_norm.gain" if kind == "mismatched" else "extra.weight"] = torch.ones(3)
    save_file(weights, copy / "new.safetensors")
    (copy / "new.safetensors").replace(copy / "model.safetensors")
    with pytest.raises(InputError, match=kind):
        load_pipeline(copy)


def test_cut_off_weights_are_refused(copy):
    os.truncate(copy / "model.safetensors", 20_000)
    with pytest.raises(InputError, match="damaged"):
        load_pipeline(copy)


@pytest.mark.parametrize("name", ["config.json", "processor_config.json"])
def test_a_newer_format_is_refused(copy, name):
    settings = json.loads((copy / name).read_bytes())
    assert settings["format_version"] == 2
    (copy / name).write_text(json.dumps(settings | {"format_version": 3}))
    with pytest.raises(InputError, match="format version 3"):
        load_pipeline(copy)


def test_what_is_no_checkpoint_is_refused(encoder, tmp_path):
    for path, message in [(encoder, "is a bert model"), (tmp_path, "holds no model"), (tmp_path / "absent", "absent")]:
        with pytest.raises(InputError, match=message):
            load_pipeline(path)


def test_a_subclass_is_not_loaded_as_its_parent(checkpoint, tmp_path):
    type("Mine", (W2NERModel,), {"__module__": "__main__"}).from_pretrained(checkpoint).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="saved by the class Mine"):
        load_pipeline(tmp_path)
