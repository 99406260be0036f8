import json

import pytest
import torch
from helpers import ROOT, assert_same_entities, keys
from torch.testing import assert_close

from hf_w2fgn import load_corpus, load_pipeline
from hf_w2fgn.core.versions import FORMAT_VERSION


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
    attributes = [[own.get("attributes") for own in side] for side in (written["entities"], read, ner(written["text"]))]
    assert attributes[0] == attributes[1] == attributes[2] and any(attributes[0]) == (version > 2)


def test_version_1_decodes_as_it_did_and_is_saved_in_the_current_format(tmp_path):
    load_pipeline(ROOT / "tests/formats/1/w2ner", device="cpu").save_pretrained(tmp_path)
    config, processor = (json.loads((tmp_path / f"{name}config.json").read_bytes()) for name in ("", "processor_"))
    assert config["format_version"] == processor["format_version"] == FORMAT_VERSION
    assert load_pipeline(tmp_path, device="cpu").processor.decoding() == (None, True, True)
