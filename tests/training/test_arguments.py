import copy
import json
from dataclasses import dataclass

import pytest
import torch
from helpers import SIZES, flags, trained

from hf_w2fgn import W2FGNTrainingArguments
from hf_w2fgn.training.distillation.settings import DistillParser, from_keywords
from hf_w2fgn.training.flags import DistillArguments, flag
from hf_w2fgn.training.settings import SettingsParser

TOKEN = "hf_secret_token"


def test_no_file_of_a_run_holds_the_token(encoder, tmp_path):
    trainer = trained(encoder, tmp_path, dev=None, kind="fgn", max_steps=1, hub_token=TOKEN, report_to="tensorboard")
    trainer.save_model()
    assert trainer.args.hub_token == copy.deepcopy(trainer.args).hub_token == TOKEN
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]
    assert torch.load(tmp_path / "training_args.bin", weights_only=False).hub_token is None


@pytest.mark.parametrize(("asked", "private"), [({}, True), ({"hub_private_repo": False}, False)])
def test_a_new_repository_is_private_unless_asked_otherwise(asked, private):
    assert W2FGNTrainingArguments("run", **asked).hub_private_repo is private
    assert from_keywords({"output_dir": "run", "train_file": "train"} | asked)[-1].hub_private_repo is private
    argv = ["--output_dir=run", "--train_file=train", "--model_name_or_path=encoder"]
    argv += [] if private else ["--no_hub_private_repo"]
    assert SettingsParser().parse_settings(argv)[-1].hub_private_repo is private
    later = W2FGNTrainingArguments("run").set_push_to_hub("me/ner", private_repo=asked.get("hub_private_repo"))
    assert later.hub_private_repo is private


@dataclass
class NewArguments(W2FGNTrainingArguments):
    noise: float = flag(0.0, "An option that nobody classified.")
    lexicon: str = "none"
    beep: bool = flag(False, "One that may change.", recorded=False)
    logging_steps: float = 7  # another default for one that may change


def test_an_option_that_is_defined_once_is_a_flag_and_is_recorded(w2fgn, encoder, corpus_file, tmp_path, monkeypatch):
    monkeypatch.setattr(SettingsParser, "groups", [*SettingsParser.groups[:-1], NewArguments])
    settings = SIZES | dict.fromkeys(["train_file", "validation_file"], corpus_file)
    settings |= {"model_name_or_path": encoder, "output_dir": tmp_path / "run", "num_train_epochs": 1}
    argv = ["train", *flags(settings), "--noise=0.25", "--lexicon=secret", "--resume_from_checkpoint"]
    assert w2fgn(*argv)[0] == 0
    record, card = ((tmp_path / "run" / name).read_text("utf-8") for name in ("training_record.json", "README.md"))
    assert json.loads(record)["settings"]["noise"] == 0.25
    assert "| `noise` | `0.25` |" in card and "--noise 0.25" in card and "secret" not in card + record
    for change, message in (("--noise=0.5", "noise=0.25 (now 0.5)"), ("--lexicon=other", "with lexicon=sha256:")):
        status, _, err = w2fgn(*argv, change)
        assert status == 2 and message in err
    assert w2fgn(*argv, "--beep", "--logging_steps=3", "--num_train_epochs=2")[0] == 0


def test_a_new_option_of_distillation_is_recorded_too(w2fgn, checkpoint, corpus_file, tmp_path, monkeypatch):
    @dataclass
    class NewOptions(DistillArguments):
        noise: float = 0.0

    monkeypatch.setattr(DistillParser, "groups", [NewOptions, *DistillParser.groups[1:]])
    argv = ["distill", checkpoint, "--train_file", corpus_file, "--output_dir", tmp_path / "run", "--max_steps=1"]
    assert w2fgn(*argv)[0] == 0
    assert "noise=0.0 (now 0.5)" in w2fgn(*argv, "--resume_from_checkpoint", "--noise=0.5")[2]
