"""A full disk and a damaged file end any command with one message."""

import resource
import shutil
import signal
from contextlib import contextmanager

import pytest
import torch
from helpers import random_corpus
from safetensors.torch import save_file

from hf_w2fgn import write_corpus
from hf_w2fgn.cli.main import run_command


@contextmanager
def room_for(size):
    """The system itself refuses to write a file past `size` bytes."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("command", ["convert", "split", "predict"])
def test_a_full_disk_leaves_the_earlier_output(w2fgn, tmp_path, command):
    write_corpus(random_corpus(0, 300), tmp_path / "in")
    (tmp_path / "out").write_text("earlier")
    arguments = {"convert": [tmp_path / "out"], "split": [tmp_path / "new"], "predict": ["--output", tmp_path / "out"]}
    with room_for(10_000):
        status, _, err = w2fgn(command, *["model"] * (command == "predict"), tmp_path / "in", *arguments[command])
    assert (status, err.count("\n"), err.count("Cannot write"), "Free some space" in err) == (2, 1, 1, True)
    assert (sorted(path.name for path in tmp_path.iterdir()), (tmp_path / "out").read_text()) == (
        ["in", "out"],
        "earlier",
    )


@pytest.mark.parametrize("save", [torch.save, save_file])
def test_a_full_disk_is_recognised_in_other_libraries_errors(tmp_path, capsys, save):
    with room_for(10_000):
        status = run_command(lambda _: save({"weight": torch.zeros(10**5)}, str(tmp_path / "weights")), [])
    assert (status, "Free some space" in capsys.readouterr().err) == (2, True)


@pytest.mark.parametrize("name", ["config.json", "processor_config.json", "tokenizer.json", "tokenizer_config.json"])
@pytest.mark.parametrize("damage", ["cut", "nested", "number"])
def test_a_damaged_file_of_a_model(w2fgn, checkpoint, corpus_file, tmp_path, name, damage):
    path = shutil.copytree(checkpoint, tmp_path / "model") / name
    value = {"cut": "", "nested": "[" * 10**5 + "]" * 10**5, "number": "9" * 5000}[damage]
    path.write_text(
        path.read_text("utf-8")[:60] if damage == "cut" else f'{{"x": {value}, {path.read_text("utf-8")[1:]}', "utf-8"
    )
    status, out, err = w2fgn("predict", path.parent, corpus_file)
    assert (status, out, err.count("w2fgn: error")) == (2, "", 1)


def test_a_fault_of_the_program_is_not_hidden():
    with pytest.raises(ZeroDivisionError):
        run_command(lambda _: 1 / 0, [])
