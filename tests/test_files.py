"""Wherever a kill stops the writing of a folder, no mix of two models loads, and the next run puts it right."""

import os
import shutil
from contextlib import contextmanager

import pytest
from helpers import CORPUS, make_trainer

from hf_w2fgn import load_pipeline, tune_model
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.files import check_output, locked, write_folder
from hf_w2fgn.runtime.exported import find_export
from hf_w2fgn.runtime.model_files import model_digest
from hf_w2fgn.training.checkpoints import clear_checkpoints, find_start, holding

EXPORT = {"README.md": "card", "ner/model/export.json": "{}", "ner/model/model.onnx": "graph", "ner/z.txt": "more"}


@pytest.fixture
def kills(monkeypatch, tmp_path):
    """Gives copies of a folder's parent, as a kill would leave it before each move or removal of a file of data."""

    @contextmanager
    def watch(folder):
        copies = []

        def after_copying(function):
            def call(path, *args, **kwargs):
                if not str(path).endswith(".py") and str(path).count("_w2fgn_writ") < 2:
                    copy = tmp_path / f"killed-{len(copies)}"
                    shutil.copytree(folder.parent, copy, ignore=shutil.ignore_patterns("*.py"))
                    copies.append(copy / folder.name)
                return function(path, *args, **kwargs)

            return call

        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(os, name, after_copying(getattr(os, name)))
            yield copies

    return watch


def names(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("way", ["train", "tune", "pipeline"])
def test_a_model_that_is_replaced_loads_as_the_old_or_the_new_or_not_at_all(encoder, checkpoint, tmp_path, kills, way):
    folder = shutil.copytree(checkpoint, tmp_path / "parent/model", ignore=shutil.ignore_patterns("*.py"))
    (folder / "vocab.csv").write_text("the user's")
    (folder / "added_tokens.json").write_text("{}")  # of the old tokenizer
    old = model_digest(str(folder))
    trainer = make_trainer(encoder, folder, processor_options={"window_size": 20})
    ner = load_pipeline(checkpoint)
    ner.processor.window_size, ner.model.config.word_dropout = 20, 0.3
    with kills(folder) as copies:
        if way == "tune":
            tune_model(folder, CORPUS, folder, min_recall=0.5)
        else:
            trainer.save_model() if way == "train" else ner.save_pretrained(folder)
    new, refused = model_digest(str(folder)), 0
    assert new != old and (folder / "vocab.csv").exists() and (folder / "added_tokens.json").exists() == (way == "tune")
    for copy in copies:
        if (copy / "config.json").exists():
            assert model_digest(str(copy)) in (old, new)
        else:
            refused += 1
            with pytest.raises(InputError, match=r"half-saved.*run it again"):
                load_pipeline(copy)
        is_written = (copy / "_w2fgn_written").exists()
        with locked(copy):
            assert model_digest(str(copy)) in ([new] if is_written else [old, new])
        assert not [path for path in copy.iterdir() if "w2fgn" in path.name and path.suffix != ".py"]
    assert refused > 3


@pytest.mark.parametrize("exists", [False, True])
def test_a_killed_export_neither_blocks_its_rerun_nor_leaves_a_draft(tmp_path, kills, exists):
    folder = tmp_path / "parent/out"
    (folder if exists else folder.parent).mkdir(parents=True)
    with kills(folder) as copies:
        write_folder(folder, EXPORT.items())
    rerun = 0
    for copy in copies:
        assert find_export(copy) is None or names(copy) >= EXPORT.keys()
        try:
            write_folder(check_output(copy, folder=True), EXPORT.items())
            rerun += 1
            assert names(copy.parent) == names(folder.parent) and list(copy.parent.iterdir()) == [copy]
        except InputError:  # the killed run had written it all
            assert names(copy) - {".w2fgn.lock"} == EXPORT.keys()
    assert rerun


@pytest.mark.parametrize("exists", [False, True], ids=["alone", "after another process"])
def test_a_checkpoint_that_was_being_saved_is_cleared_away(encoder, tmp_path, kills, exists):
    run = tmp_path / "parent/run"
    (run / "_w2fgn_pushing1").mkdir(parents=True)
    if exists:
        (run / "checkpoint-3").mkdir()
        (run / "checkpoint-3/rng_state_1.pth").write_text("state")
    trainer = make_trainer(encoder, run)
    trainer.record.check(None)
    with kills(run) as copies:
        trainer.save_model(str(run / "checkpoint-3"), _internal_call=True)
    assert copies
    for copy in copies:
        trainer.args.output_dir = str(copy)
        with holding(trainer.args):
            clear_checkpoints(trainer, copy, find_start(copy, True, overwrite=False), trainer.record.compare)
        assert not list(copy.iterdir())
