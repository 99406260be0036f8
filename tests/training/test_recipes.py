import re
import shlex
from ast import literal_eval
from dataclasses import asdict, is_dataclass

import pytest
from helpers import ROOT, trained

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.hub.authors_config import NO_DEPARTURES
from hf_w2fgn.runtime.models import ARCHITECTURES
from hf_w2fgn.training.recipes import find_settings, recipe_names
from hf_w2fgn.training.settings import SettingsParser, given_fields, read_settings

FILES = ["--train_file", "TRAIN", "--output_dir", "DIR"]


@pytest.fixture(scope="module")
def parse():
    return SettingsParser().parse_settings


@pytest.mark.parametrize("name", recipe_names())
def test_a_recipe_is_valid_documented_and_has_a_card_unless_it_is_an_unrun_papers(parse, name):
    model, _, _, config, args = parse([name, *FILES, "--per_device_train_batch_size=3"])
    ARCHITECTURES[model.architecture].config_class(**given_fields(config))
    assert args.per_device_train_batch_size == 3
    assert f"`{name}`" in (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    settings = read_settings(find_settings(name))
    assert not [key for key in settings if key.endswith(("_file", "_dir"))]
    if name.endswith("-paper"):
        foreign = {"none_bias", "loss_normalization", "use_band"} if model.architecture == "fgn" else set()
        assert {key for key, value in NO_DEPARTURES.items() if settings.get(key) != value} == foreign
        assert args.average_weights is False
    if not name.endswith("-paper") or name == "resume-w2ner-paper":
        settings.pop("as_tokenized", None)  # the card shows the word rule and the windows that it leads to
        card = (ROOT / f"model_cards/{name}.md").read_text(encoding="utf-8")
        assert f"w2fgn train {name} " in card
        assert settings.pop("relations", False) == ("| Relation |" in card)
        shown = dict(re.findall(r"\| `(\w+)` \| `(.+)` \|", card))
        shown = {"use_band": "False", "average_weights": "False"} | shown  # the paper recipe's card is of 0.2.0
        chosen = {key: value for key, value in settings.items() if not isinstance(value, str)}
        assert {key: literal_eval(shown[key]) for key in chosen} == chosen


@pytest.mark.parametrize(
    ("corpus", "published"),
    [
        ("resume", [512, 96, 512, 288, [1, 2, 3], True, 12, 5e-6, 0.1, 5]),
        ("cadec", [512, 80, 512, 120, [1, 2, 3], True, 16, 5e-6, 0, 5]),
        ("genia", [512, 128, 512, 384, [1, 2, 3, 4], False, 8, 5e-6, 0.1, 5]),
        ("conll03", [768, 96, 768, 128, [1, 2, 3], True, 12, 1e-5, 0.1, 1]),
    ],
)
def test_the_paper_recipes_have_the_authors_settings(corpus, published):
    names = ["lstm_hidden_size", "conv_hidden_size", "biaffine_size", "grid_mlp_size", "dilations"]
    names += ["use_last_four_layers", "per_device_train_batch_size", "learning_rate", "warmup_steps", "max_grad_norm"]
    assert list(map(read_settings(find_settings(f"{corpus}-w2ner-paper")).get, names)) == published


def test_fgns_paper_recipe_has_one_rate_and_no_dropout_in_its_first_stage(parse, encoder, tmp_path):
    args = parse(["fgn-paper", *FILES])[-1]
    names = ("learning_rate", "head_learning_rate", "first_stage_head_learning_rate", "first_stage_dropout")
    trainer = trained(encoder, tmp_path, dev=None, kind="fgn", max_steps=1, **{n: getattr(args, n) for n in names})
    stages = (trainer.first_stage, trainer)
    assert [{group["initial_lr"] for group in stage.optimizer.param_groups} for stage in stages] == [{2e-5}, {2e-3}]
    assert [stage.model.config.word_dropout for stage in stages] == [0, 0.5]


def test_a_file_comes_before_a_recipe_and_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fgn-paper").mkdir()
    (tmp_path / "cadec-w2ner-paper").write_text("{}")
    assert read_settings(find_settings("FGN-paper"))["architecture"] == "fgn"
    assert read_settings(find_settings("cadec-w2ner-paper")) == {}
    with pytest.raises(InputError, match=r"The recipes are .*fgn-paper"):
        find_settings("fgn")


def test_the_cards_command_repeats_the_settings(parse):
    flags = ["fgn-paper", *FILES, "--no_use_glyphs", "--types", "a b", "$(x)", "--seed=7", "--word_rule=spaces"]
    first = parse([*flags, "--tune_decoding", "--dilations", "1", "4", "--lr_scheduler_type=cosine"])
    again = parse(shlex.split(first[0].command.replace("\\\n", ""))[2:])
    values = [[asdict(group) if is_dataclass(group) else vars(group) for group in run] for run in (first, again)]
    assert values[0] == values[1]
    assert "learning_rate" not in first[0].command


def test_a_run_writes_its_command_and_credit_and_no_secret(w2fgn, encoder, corpus_file, tmp_path):
    flags = ["--model_name_or_path", encoder, "--train_file", corpus_file, "--validation_file", corpus_file]
    flags += ["--output_dir", tmp_path / "out", "--max_steps=1", "--hub_token=secret", "--run_name=secret"]
    flags += ["--corpus_name=Notes", "--corpus_credit=[Li](x) <b> (2020), CC BY 4.0", "--window_size=32"]
    assert w2fgn("train", "resume-w2ner-paper", *flags)[0] == 0
    card = (tmp_path / "out/README.md").read_text(encoding="utf-8")
    assert "    w2fgn train resume-w2ner-paper --model_name_or_path MODEL --train_file TRAIN" in card
    assert "- Corpus: Notes\n- Credit and terms: &#91;Li&#93;(x) &#60;b&#62; (2020), CC BY 4.0\n- Time" in card
    assert "interval of F1" in card and "| *discontinuous* |" in card
    assert not [text for text in ("secret", str(tmp_path), str(encoder)) if text in card]
