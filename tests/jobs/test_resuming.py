import errno
import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import TEXTS, assert_same_entities

from hf_w2fgn import W2FGNPipeline
from hf_w2fgn.core import tagger

LINES = [*TEXTS, "", *TEXTS]


@pytest.fixture
def predict(w2fgn, checkpoint, tmp_path, monkeypatch):
    """Returns the status, the errors and the texts that were tagged. The disk is full after `room` of them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tagger, "LOOK_AHEAD_BATCHES", 0)
    Path("in.jsonl").write_text("".join(json.dumps({"id": n, "text": text}) + "\n" for n, text in enumerate(LINES)))
    preprocess = W2FGNPipeline.preprocess

    def run(*flags, room=None, model=checkpoint):
        tagged = []

        def counted(self, texts, windowing):
            if len(tagged) == room:
                raise OSError(errno.ENOSPC, "No space left on device")
            tagged.extend(texts)
            return preprocess(self, texts, windowing)

        monkeypatch.setattr(W2FGNPipeline, "preprocess", counted)
        status, _, err = w2fgn("predict", model, "in.jsonl", "--output", "out.jsonl", *flags)
        return status, err, tagged

    return run


def files():
    return {path.name: path.read_bytes() for path in Path().glob("out*")}


@pytest.mark.parametrize(("cut", "junk", "kept"), [(0, b"", 5), (1, b"", 4), (30, b"", 4), (0, b"\0\0\n[]\n", 5)])
def test_a_run_goes_on_after_its_last_whole_row(predict, ner, cut, junk, kept):
    Path("out.jsonl").write_text("earlier")
    status, err, _ = predict(room=5)
    assert (status, "No space" in err, files()["out.jsonl"]) == (2, True, b"earlier")
    written = files()["out.jsonl.partial"]
    Path("out.jsonl.partial").write_bytes(written[: len(written) - cut] + junk)
    assert predict("--batch_size", 1)[::2] == (0, LINES[kept:])
    (rows,) = ([json.loads(line) for line in content.splitlines()] for content in files().values())
    assert [(row["id"], row["text"]) for row in rows] == list(enumerate(LINES))
    assert_same_entities([row["entities"] for row in rows], ner(LINES))


def test_another_input_model_or_option_is_refused(predict, checkpoint, checkpoint_of, w2fgn, corpus_file):
    predict(room=3)
    before, original = files(), Path("in.jsonl").read_text()
    Path("in.jsonl").write_text(original.replace('"id": 12', '"id": 13'))
    refusals = {"another input": predict()}
    Path("in.jsonl").write_text(original)
    refusals["another model"] = predict(model=checkpoint_of("fgn"))
    refusals["another --threshold"] = predict("--threshold", 0.5)
    refusals["can be resumed"] = predict("--to", "csv")
    with FileLock("out.jsonl.partial.lock"):
        refusals["Another run"] = predict()
    Path("out.jsonl.partial.lock").unlink(missing_ok=True)
    for message, (status, err, tagged) in refusals.items():
        assert (status, message in err, tagged) == (2, True, [])
    assert files() == before
    assert predict(model=shutil.copytree(checkpoint, "moved"))[::2] == (0, LINES[3:])


def test_a_run_with_no_row_leaves_nothing_and_an_unknown_partial_file_is_replaced(predict):
    assert (predict(room=0)[0], files()) == (2, {})
    Path("out.jsonl.partial").write_text(json.dumps({"text": LINES[0], "entities": []}) + "\n")
    assert predict()[::2] == (0, LINES)
