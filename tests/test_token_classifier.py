import json
import runpy
import sys

import pytest
from helpers import CORPUS, FLAT_CORPUS, ROOT, summary

from hf_w2fgn import load_corpus


@pytest.mark.parametrize("sampling", ["random", "group_by_length"])
def test_the_baseline_learns_the_flat_entities_and_is_scored_on_all(
    encoder, corpus_file, tmp_path, monkeypatch, capsys, sampling
):
    flags = [f"--{name}_file={corpus_file}" for name in ("train", "validation", "test")]
    flags += [f"--model_name_or_path={encoder}", f"--output_dir={tmp_path / 'out'}", "--use_cpu", "--disable_tqdm=true"]
    flags += ["--max_steps=60", "--learning_rate=0.01", "--eval_strategy=steps", "--eval_steps=30"]
    flags += [f"--train_sampling_strategy={sampling}"]
    monkeypatch.setattr(sys, "argv", ["script", *flags, "--save_strategy=steps", "--save_steps=30"])
    runpy.run_path(str(ROOT / "scripts/train_token_classifier.py"), run_name="__main__")
    assert summary(load_corpus(tmp_path / "out/test.jsonl")) == summary(FLAT_CORPUS)
    held, gold = (sum(len(row["entities"]) for row in corpus) for corpus in (FLAT_CORPUS, CORPUS))
    scores = json.loads(capsys.readouterr().out)["test"]
    assert (scores["precision"], scores["recall"]) == (1, pytest.approx(held / gold))
