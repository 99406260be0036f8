import json
import runpy
import sys

import pytest
from helpers import CORPUS, FLAT_CORPUS, ROOT, summary
from tokenizers import pre_tokenizers
from transformers import RobertaTokenizer

from hf_w2fgn import load_corpus
from hf_w2fgn.core.documents import Document

SCRIPT = str(ROOT / "scripts/train_token_classifier.py")


@pytest.mark.parametrize("sampling", ["random", "group_by_length"])
def test_the_baseline_learns_the_flat_entities_and_is_scored_on_all(
    encoder, corpus_file, tmp_path, monkeypatch, capsys, sampling
):
    flags = [f"--{name}_file={corpus_file}" for name in ("train", "validation", "test")]
    flags += [f"--model_name_or_path={encoder}", f"--output_dir={tmp_path / 'out'}", "--use_cpu", "--disable_tqdm=true"]
    flags += ["--max_steps=60", "--learning_rate=0.01", "--eval_strategy=steps", "--eval_steps=30"]
    flags += [f"--train_sampling_strategy={sampling}"]
    monkeypatch.setattr(sys, "argv", ["script", *flags, "--save_strategy=steps", "--save_steps=30"])
    runpy.run_path(SCRIPT, run_name="__main__")
    assert summary(load_corpus(tmp_path / "out/test.jsonl")) == summary(FLAT_CORPUS)
    held, gold = (sum(len(row["entities"]) for row in corpus) for corpus in (FLAT_CORPUS, CORPUS))
    scores = json.loads(capsys.readouterr().out)["test"]
    assert (scores["precision"], scores["recall"]) == (1, pytest.approx(held / gold))


def test_a_byte_level_tokenizer_sees_the_spaces_that_the_text_has():
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = RobertaTokenizer(vocab={piece: i for i, piece in enumerate(pieces)}, merges=[])
    record = Document("Pain in 南京, then rest ")
    (row,) = runpy.run_path(SCRIPT)["TaggedCorpus"]([record], tokenizer, ["O"]).rows
    assert tokenizer.decode(row["input_ids"], skip_special_tokens=True) == record.text.strip()
