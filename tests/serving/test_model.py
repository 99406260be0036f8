"""A model's version, and what is made from the model, are those of the files that it was loaded from."""

import shutil
from unittest.mock import Mock

import pytest
import spacy
from helpers import ROOT, TEXTS

from hf_w2fgn import load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.runtime import models
from hf_w2fgn.serving import model, spacy_component  # noqa: F401  (it registers the component)


@pytest.fixture
def folder(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / checkpoint.name)


def change(folder, name="tokenizer.json"):
    with next(folder.rglob(name)).open("a") as file:
        file.write(" ")


def test_the_version_is_that_of_the_files_that_were_loaded(checkpoint, folder):
    loaded = model.Model.load(folder)
    change(folder)
    assert loaded.version == model.Model.load(checkpoint).version != model.Model.load(folder).version


@pytest.mark.parametrize(
    ("module", "step", "load"), [(models, "load_model", load_pipeline), (model, "load_chain", model.Model.load)]
)
def test_a_model_that_changes_while_it_loads_is_refused(folder, monkeypatch, module, step, load):
    real = getattr(module, step)
    monkeypatch.setattr(module, step, lambda *args, **kwargs: (real(*args, **kwargs), change(folder))[0])
    with pytest.raises(InputError, match="changed while it was loading"):
        load(folder)


def test_spacy_saves_only_the_model_that_it_runs(folder, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("w2fgn", config={"model": str(folder)})
    nlp(TEXTS[0])
    change(folder)
    with pytest.raises(InputError, match="has changed since it was loaded"):
        nlp.to_disk(tmp_path / "saved")


def test_predict_does_not_resume_with_an_export_that_has_changed(w2fgn, corpus_file, tmp_path, monkeypatch):
    export = shutil.copytree(ROOT / "tests/formats/exports/2", tmp_path / "export")
    command = ["predict", export, corpus_file, "--output", tmp_path / "out.jsonl"]
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", Mock(side_effect=KeyboardInterrupt))
        assert w2fgn(*command)[0] == 130
    change(export, "export.json")
    assert "from a run with another model" in w2fgn(*command)[2]
