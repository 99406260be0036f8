import json
import os
import shutil

import pytest
import torch
from helpers import ROOT, TEXTS
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from transformers import AutoModel

from hf_w2fgn import W2NERModel, load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.versions import FORMAT_VERSION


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


@pytest.mark.parametrize("way", ["pipeline", "auto", "other types", "pickled weights", "encoder"])
def test_loaded_weights_do_not_follow_their_file(copy, encoder, tmp_path, way):
    path = copy / "model.safetensors"
    if way == "encoder":
        path = shutil.copytree(encoder, tmp_path / "encoder") / path.name
    elif way == "pickled weights":
        torch.save(load_file(path), copy / "pytorch_model.bin")
        path.unlink()
        path = copy / "pytorch_model.bin"
    model = {
        "auto": lambda: AutoModel.from_pretrained(copy),
        "other types": lambda: W2NERModel.from_pretrained(copy, entity_types=["Body", "LOC", "ORG", "Symptom", "X"]),
        "encoder": lambda: W2NERModel.from_encoder_pretrained(path.parent, ["X"]),
    }.get(way, lambda: load_pipeline(copy, device="cpu").model)()
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert_close(model.state_dict(), before, atol=0, rtol=0)


def test_cut_off_weights_are_refused(copy):
    os.truncate(copy / "model.safetensors", 20_000)
    with pytest.raises(InputError, match="damaged"):
        load_pipeline(copy)


@pytest.mark.parametrize("name", ["config.json", "processor_config.json"])
def test_a_newer_format_is_refused(copy, name):
    settings = json.loads((copy / name).read_bytes())
    assert settings["format_version"] == FORMAT_VERSION
    (copy / name).write_text(json.dumps(settings | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match=f"format version {FORMAT_VERSION + 1}"):
        load_pipeline(copy)


def test_what_is_no_checkpoint_is_refused(encoder, tmp_path):
    for path, message in [(encoder, "is a bert model"), (tmp_path, "holds no model"), (tmp_path / "absent", "absent")]:
        with pytest.raises(InputError, match=message):
            load_pipeline(path)


def test_a_subclass_is_not_loaded_as_its_parent(checkpoint, tmp_path):
    type("Mine", (W2NERModel,), {"__module__": "__main__"}).from_pretrained(checkpoint).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="saved by the class Mine"):
        load_pipeline(tmp_path)


@pytest.mark.parametrize("share", [None, 0, 0.5, 0.99])
@pytest.mark.parametrize(
    "name",
    [
        "config.json",
        "processor_config.json",
        "tokenizer_config.json",
        "tokenizer.json",
        "glyph_font.otf",
        "model.safetensors",
    ],
)
def test_a_half_copied_folder_is_refused(tmp_path, name, share):
    path = shutil.copytree(ROOT / "tests/formats/2/fgn", tmp_path / "copy") / name
    path.unlink() if share is None else os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(InputError, match="copy"):
        load_pipeline(path.parent)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize("umask", [0o022, 0o077])
def test_every_saved_file_follows_the_umask(ner, tmp_path, umask):
    before = os.umask(umask)
    try:
        ner.save_pretrained(tmp_path)
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o666 & ~umask}


@pytest.mark.process
def test_the_device_is_honoured_inside_a_process_group(checkpoint):
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        ner = load_pipeline(checkpoint, device="meta")
    finally:
        torch.distributed.destroy_process_group()
    assert ner.device.type == ner.model.device.type == "meta"
