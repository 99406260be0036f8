import inspect
import json
import shutil

import pytest
import torch
from helpers import ROOT, assert_same_entities, keys, run_python
from torch.testing import assert_close

from hf_w2fgn import W2FGNProcessor, load_corpus, load_pipeline
from hf_w2fgn.core.decoding_options import Decoding
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.processing_arrays import Preprocessor
from hf_w2fgn.core.versions import FORMAT_VERSION, SETTINGS


@pytest.mark.parametrize("architecture", ["w2ner", "fgn"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_files_of_every_format_version_open_whole(version, architecture):
    folder = ROOT / f"tests/formats/{version}/{architecture}"
    ner, written = load_pipeline(folder, device="cpu"), json.loads((folder / "entities.jsonl").read_bytes())
    logits = torch.tensor(json.loads((folder / "logits.json").read_bytes()))
    assert_close(ner.model(**ner.processor(written["text"])).logits, logits, atol=1e-4, rtol=0)
    assert written["entities"]
    assert_same_entities([ner(written["text"])], [written["entities"]], tolerance=1e-4)
    read = load_corpus(folder / "entities.jsonl")[0]["entities"]
    assert keys(read) == keys(written["entities"])
    attributes = [
        [entity.get("attributes") for entity in side] for side in (written["entities"], read, ner(written["text"]))
    ]
    assert attributes[0] == attributes[1] == attributes[2] and any(attributes[0]) == (version > 2)


def test_version_1_decodes_as_it_did_and_is_saved_in_the_current_format(tmp_path):
    load_pipeline(ROOT / "tests/formats/1/w2ner", device="cpu").save_pretrained(tmp_path)
    config, processor = (json.loads((tmp_path / f"{name}config.json").read_bytes()) for name in ("", "processor_"))
    assert config["format_version"] == processor["format_version"] == FORMAT_VERSION
    assert load_pipeline(tmp_path, device="cpu").processor.decoding() == Decoding("argmax")


@pytest.mark.parametrize(("calibration", "decoding_rule"), [(None, "argmax"), ([1.0, 0.0], "threshold")])
def test_version_3_has_the_decoding_rule_that_its_calibration_implied(tmp_path, calibration, decoding_rule):
    path = shutil.copytree(ROOT / "tests/formats/3/fgn", tmp_path / "model") / "processor_config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"calibration": calibration}))
    assert load_pipeline(path.parent, device="cpu").processor.decoding_rule == decoding_rule


def test_a_misspelt_setting_is_refused_and_every_real_one_is_known(tmp_path):
    assert {*SETTINGS, "tokenizer", "font"} == {*inspect.signature(Preprocessor).parameters}
    path = shutil.copytree(ROOT / "tests/formats/3/w2ner", tmp_path / "model") / "processor_config.json"
    path.write_text(path.read_text("utf-8").replace('"threshold"', '"treshold"'), "utf-8")
    with pytest.raises(InputError, match=r"'treshold'.*Did you mean threshold"):
        load_pipeline(path.parent)


OLDER_PIPELINES = """
import json, sys
import hf_w2fgn
from transformers import pipeline

hf_w2fgn.register()
for folder in sys.argv[1:]:
    ner = pipeline("ner", model=folder, trust_remote_code=True)
    print(json.dumps(ner(json.load(open(f"{folder}/entities.jsonl", encoding="utf-8"))["text"])))
ner.save_pretrained("again")
"""


@pytest.mark.process
def test_the_installed_model_never_meets_a_checkpoints_own_pipeline(tmp_path):
    """The fixtures have no code, so these pipelines can only be the package's."""
    folders = [ROOT / f"tests/formats/{version}/w2ner" for version in range(1, FORMAT_VERSION + 1)]
    found = map(json.loads, run_python("-c", OLDER_PIPELINES, *folders, cwd=tmp_path).splitlines())
    written = [json.loads((folder / "entities.jsonl").read_bytes())["entities"] for folder in folders]
    assert_same_entities(list(found), written, tolerance=1e-4)
    saved = json.loads((tmp_path / "again/config.json").read_bytes())["custom_pipelines"]
    assert {task["impl"] for task in saved.values()} == {"pipeline_w2fgn.W2FGNPipeline"}


def test_a_setting_stored_in_an_older_checkpoint_leaves_its_code_of_one_release(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/3/w2ner", tmp_path / "model")
    for name in ("modeling_w2ner.py", "tagger.py"):
        (folder / name).write_text("from .entities import read_rows")
    W2FGNProcessor.from_pretrained(folder, threshold=0.9).save_pretrained(folder)
    load_pipeline(folder, device="cpu").save_pretrained(tmp_path / "whole")
    code = [{path.name: path.read_bytes() for path in root.glob("*.py")} for root in (folder, tmp_path / "whole")]
    assert code[0] == code[1] and "tagger.py" in code[0]
