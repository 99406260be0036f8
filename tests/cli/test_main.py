"""What holds for any command: one message for a full disk, a damaged file or too little memory, and no escapes."""

import json
import math
import pickle
import resource
import shutil
import signal
import sys
import warnings
from contextlib import contextmanager
from unittest.mock import patch

import pytest
import torch
from helpers import CORPUS, SIZES, flags, random_corpus
from safetensors.torch import save_file

from hf_w2fgn import W2NERModel, write_corpus
from hf_w2fgn.cli.main import run_command


@contextmanager
def room_for(size):
    """The system itself refuses to write a file past `size` bytes."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        with patch("sys.dont_write_bytecode", True):  # Python would keep a module's bytecode that was cut short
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


def cuda_is_full(*args, **kwargs):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.mark.parametrize("fail", [lambda *args: torch.empty(2**60, dtype=torch.uint8), cuda_is_full])
def test_running_out_of_memory_gives_advice(w2fgn, checkpoint, corpus_file, tmp_path, monkeypatch, fail):
    monkeypatch.setattr(W2NERModel, "run_head", fail)
    status, _, err = w2fgn("predict", checkpoint, corpus_file)
    assert status == 2 and "cpu ran out of memory on a batch of" in err and "Lower batch_size or window_size" in err
    files = dict.fromkeys(["train_file", "validation_file"], corpus_file)
    status, _, err = w2fgn("train", *flags(files | {"model_name_or_path": checkpoint, "output_dir": tmp_path / "run"}))
    assert status == 2 and "not enough memory" in err


LABEL = "A\x1b[2J\x9b2J\u202eB"


@pytest.mark.parametrize("terminal", [False, True])
def test_no_command_sends_a_labels_escapes_to_a_terminal(w2fgn, encoder, tmp_path, caplog, monkeypatch, terminal):
    data, model = tmp_path / "data.jsonl", tmp_path / "model"
    write_corpus([row | {"entities": [e | {"entity_group": LABEL} for e in row["entities"]]} for row in CORPUS], data)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal, raising=False)
    monkeypatch.setenv("PYTHON_COLORS", "")
    settings = SIZES | {"model_name_or_path": encoder, "output_dir": model, "max_steps": 1, "train_file": data}
    commands = [
        ["train", *flags(settings), "--validation_file", data],
        ["inspect", data],
        ["split", data, tmp_path / "parts", "--folds", 2],
        ["evaluate", model, data],
        ["tune", model, data, "--by_type", "--output_dir", model],
        ["convert", data, "-", "--to", "table"],
        ["inspect", LABEL],
    ]
    commands += [["inspect", data, "--json"], ["convert", data, "-", "--to", "csv"]] * terminal
    for command in commands:
        caplog.clear()
        _, out, err = w2fgn(*command)
        shown = out + err + "".join(caplog.messages)
        assert "[2J" in shown or "2JB" in shown, command
        assert not {"\x1b", "\x9b", "\u202e"} & set(shown), command
    assert "\x1b" not in warnings.formatwarning(LABEL, UserWarning, "file", 1)
    out = w2fgn("convert", data, "-", "--to", "jsonl")[1]
    assert json.loads(out.split("\n")[0])["entities"][0]["entity_group"] == LABEL and ("\x9b" in out) != terminal


@pytest.mark.parametrize(
    "fault",
    [
        lambda: 1 / 0,
        lambda: math.exp(1e9),
        lambda: pickle.loads(b""),
        lambda: json.loads("{"),
        lambda: torch.tensor(2**99),
    ],
    ids=["ZeroDivisionError", "OverflowError", "EOFError", "JSONDecodeError", "torch's overflow"],
)
def test_a_fault_of_the_program_is_not_hidden(fault):
    with pytest.raises((ArithmeticError, EOFError, ValueError, RuntimeError)):
        run_command(lambda _: fault(), ["--count", "3"])


def test_a_huge_flag_and_a_cut_file_of_weights_are_the_inputs_fault(tmp_path, capsys):
    assert run_command(lambda argv: [0] * int(argv[1]), ["--count", "9" * 30]) == 2
    assert f"{'9' * 30} is too large" in capsys.readouterr().err
    torch.save(torch.zeros(99), path := tmp_path / "optimizer.pt")
    for content in (path.read_bytes()[:-99], b""):
        path.write_bytes(content)
        assert run_command(lambda _: torch.load(path), []) == 2
        assert "cut short or damaged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict model in --fully_annotated", "unrecognized arguments: --fully_annotated"),
        ("select in --prefer_annotation last", "unrecognized arguments: --prefer_annotation"),
        ("label in --terms t --llm_timeout 120", "--llm_timeout needs --llm"),
        ("label in --terms t --llm_concurrency 4", "--llm_concurrency needs --llm"),
        ("select in --model m --seed 1", "--seed has no effect with --model"),
        ("evaluate model gold --grid", "--grid needs --html"),
        ("export model out --encoding gbk", "--encoding needs --validation_file"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(w2fgn, capsys, command, message):
    with pytest.raises(SystemExit, match="2"):
        w2fgn(*command.split())
    assert message in capsys.readouterr().err
