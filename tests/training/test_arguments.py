import copy

import pytest
import torch
from helpers import trained

from hf_w2fgn import W2FGNTrainingArguments
from hf_w2fgn.training.distillation.settings import from_keywords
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
