import pytest
from helpers import ROOT

from hf_w2fgn import load_corpus
from hf_w2fgn.demo.toy import FLAGS, SENTENCES


def test_the_shown_sentences_are_unseen():
    texts = [text for name in ("train", "dev") for text in load_corpus(ROOT / f"hf_w2fgn/demo/{name}.jsonl")["text"]]
    assert len({*texts, *SENTENCES}) == len(texts) + len(SENTENCES) == 218


@pytest.mark.parametrize("architecture", ["w2ner", "fgn"])
@pytest.mark.heavy
def test_the_demo_runs_on_any_encoder(w2fgn, encoder, monkeypatch, tmp_path, architecture):
    monkeypatch.setattr("hf_w2fgn.cli.demo.FLAGS", [*FLAGS, "--max_steps=2"])
    monkeypatch.chdir(tmp_path)
    kept = ["--output_dir", "my demo", "--overwrite_output_dir"] * (architecture == "w2ner")
    status, out, _ = w2fgn("demo", "--model_name_or_path", encoder, "--architecture", architecture, *kept)
    assert out.endswith("w2fgn serve 'my demo'\n") == (tmp_path / "my demo/config.json").exists() == bool(kept)
    assert status == 0
    assert all(part in out for part in [*SENTENCES, "is a toy"])


def test_there_is_nothing_to_overwrite_without_a_folder(w2fgn):
    status, _, err = w2fgn("demo", "--overwrite_output_dir")
    assert status == 2 and "no effect without --output_dir" in err


@pytest.mark.slow
def test_the_real_demo_finds_every_kind_in_both_languages(w2fgn):
    _, out, _ = w2fgn("demo")
    for half in out.split(SENTENCES[3]):
        assert all(f"  {kind} " in half for kind in ("flat", "nested", "discontinuous"))
        assert "dose" in half
