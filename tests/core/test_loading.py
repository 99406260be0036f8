import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from helpers import TEXTS, assert_same_entities
from safetensors.torch import load_file, save_file

from hf_w2fgn import load_pipeline
from hf_w2fgn.core.errors import InputError

WITHOUT_THE_PACKAGE = """
for name in ("hf_w2fgn", "datasets", "accelerate"):
    sys.modules[name] = None  # importing it now raises
from transformers import AutoModel, AutoModelForTokenClassification, AutoProcessor, pipeline

processor = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
for auto in (AutoModel, AutoModelForTokenClassification):
    model = auto.from_pretrained(folder, trust_remote_code=True)
    results.append(processor.post_process_entities(model(**processor(texts)), texts))
for task in ("token-classification", "ner"):
    ner = pipeline(task, model=folder, trust_remote_code=True)
    results.append(ner(texts))
ner.save_pretrained("again")
results.append(pipeline("token-classification", model="again", trust_remote_code=True, batch_size=2)(texts))
"""

WITH_THE_PACKAGE = """
from hf_w2fgn import W2NERModel
from transformers import AutoModel, AutoModelForTokenClassification, AutoProcessor, pipeline
from transformers.pipelines import check_task

processor = AutoProcessor.from_pretrained(folder)
for auto in (AutoModel, AutoModelForTokenClassification):
    model = auto.from_pretrained(folder)
    assert type(model) is W2NERModel and type(processor).__module__.startswith("hf_w2fgn.")
    results.append(processor.post_process_entities(model(**processor(texts)), texts))
assert "transformers_modules" not in sys.modules
results.append(pipeline("token-classification", model=folder, trust_remote_code=True)(texts))
assert "W2FGN" not in str(check_task("token-classification"))
"""


@pytest.fixture
def copy(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "copy")


@pytest.mark.parametrize(("code", "ways"), [(WITHOUT_THE_PACKAGE, 5), (WITH_THE_PACKAGE, 3)], ids=["without", "with"])
def test_the_auto_classes_in_a_new_process(ner, checkpoint, tmp_path, code, ways):
    program = (
        f"import json, sys\nfolder, texts, results = sys.argv[1], {TEXTS!a}, []\n{code}\nprint(json.dumps(results))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, checkpoint],
        cwd=tmp_path,
        env=os.environ | {"HF_MODULES_CACHE": str(tmp_path / "modules"), "CUDA_VISIBLE_DEVICES": ""},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert len(results) == ways
    for result in results:
        assert_same_entities(result, ner(TEXTS))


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
    assert settings["format_version"] == 1
    (copy / name).write_text(json.dumps(settings | {"format_version": 2}))
    with pytest.raises(InputError, match="format version 2"):
        load_pipeline(copy)


def test_what_is_no_checkpoint_is_refused(encoder, tmp_path):
    for path, message in [(encoder, "is a bert model"), (tmp_path, "holds no model"), (tmp_path / "absent", "absent")]:
        with pytest.raises(InputError, match=message):
            load_pipeline(path)
