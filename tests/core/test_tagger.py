import json

import pytest
from helpers import ROOT, TEXTS, assert_same_entities, run_python

from hf_w2fgn import W2FGNPipeline, W2FGNProcessor, load_pipeline
from hf_w2fgn.core.decoding_candidates import Candidates
from hf_w2fgn.core.decoding_options import Calibration, Decoding
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.runtime.chain import Chain

WITHOUT_TORCH = """
import json, sys
sys.modules["torch"] = sys.modules["transformers"] = None  # importing either now raises
import numpy as np
from hf_w2fgn.core.processing_arrays import Preprocessor
from hf_w2fgn.core.tagger import Tagger

class Bytes:
    all_special_ids, unk_token_id, pad_token_id, model_max_length = [0], 0, 0, 64
    __len__ = lambda self: 256
    convert_ids_to_tokens = staticmethod(chr)

    def __call__(self, text, **options):
        if isinstance(text, str):
            return {"input_ids": [97], "special_tokens_mask": [0]}
        return {"input_ids": [list(word.strip().encode()) for word in text]}

def capitals(arrays, search):
    assert arrays["glyphs"].shape[2:] == (50, 50)
    rows, pieces = np.nonzero((arrays["input_ids"] >= ord("A")) & (arrays["input_ids"] <= ord("Z")))
    words = arrays["piece_to_word"][rows, pieces]
    if scheme == "grid":
        return {"cells": np.stack([rows, words, words], 1), "logits": np.tile([0.0, 0.0, 9.0], (len(rows), 1))}
    logits = np.tile([5.0, 0, 0, 0, 0], (*arrays["word_mask"].shape, 1))
    logits[rows, words, 4] = 15
    return {"logits": logits, "transitions": np.zeros((6, 6))}

for scheme in ("grid", "bmes"):
    ner = Tagger(Preprocessor(Bytes(), ["Name"], "mixed", 8, 2, label_scheme=scheme, use_glyphs=True), capitals)
    print(json.dumps([entity["spans"] for entity in ner("so Mira lives in Oslo. " * 10)]))
"""


@pytest.mark.process
def test_the_tagger_needs_no_torch_and_no_transformers():
    expected = [[[start + 23 * n, start + 4 + 23 * n]] for n in range(10) for start in (3, 17)]
    assert list(map(json.loads, run_python("-c", WITHOUT_TORCH, cwd=ROOT).splitlines())) == [expected] * 2


@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
@pytest.mark.parametrize("decoding", [Decoding("argmax"), Decoding("threshold", calibration=Calibration(0.8, -0.5))])
def test_calls_with_different_options_can_share_a_batch(checkpoint_of, kind, decoding):
    ner = load_pipeline(checkpoint_of(kind), device="cpu")
    ner.processor.store(decoding)
    options = [{}, {"allow_gaps": False}, {"max_entity_length": 1}, {"threshold": 0.01}]
    decodings, (text,) = [ner.read_options(given).decoding for given in options], ner.preprocess([TEXTS[0]])
    found = ner.run_batch([text.row] * len(options), [decoding.search for decoding in decodings])
    shared = [
        [entity.to_dict() for entity in Candidates(text, [window]).entities(decoding)]
        for window, decoding in zip(found, decodings, strict=True)
    ]
    assert_same_entities(shared, [ner(TEXTS[0], **given) for given in options])
    assert [entity["word"] for entity in shared[2]] == (["toes"] if kind == "fgn" else ["fingers", "toes"])


@pytest.mark.parametrize(
    ("default", "given", "expected"),
    [
        (0.7, {"Body": 0.2}, [0.2, 0.7, 0.7, 0.7]),
        ({"LOC": 0.7}, {"Body": 0.2}, [0.2, 0.7, 0.9, 0.5]),
        ({"LOC": 0.7}, None, [0.5, 0.7, 0.9, 0.5]),
        ({"LOC": 0.7}, 0.1, [0.1] * 4),
    ],
)
def test_a_pipeline_and_a_chain_merge_options_alike(ner, checkpoint, default, given, expected):
    processor = W2FGNProcessor.from_pretrained(checkpoint, threshold={"ORG": 0.9})
    plain, preset = (
        W2FGNPipeline(ner.model, processor, device="cpu", **kwargs) for kwargs in ({}, {"threshold": default})
    )
    for owner in (preset, Chain(plain, threshold=default)):
        threshold = owner.read_options({"threshold": given}).decoding.threshold
        assert (list(threshold.values()) if isinstance(threshold, dict) else [threshold] * 4) == expected


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_only_the_named_rule_chooses_the_algorithm(checkpoint_of, kind):
    model, text = load_pipeline(checkpoint_of(kind), device="cpu").model, "toes and Pain in Oslo 左脚在南京麻木"

    def count(**settings):
        processor = W2FGNProcessor.from_pretrained(checkpoint_of(kind), **settings)
        return len(W2FGNPipeline(model, processor, device="cpu")(text, threshold=0))

    assert count() == count(calibration=None) > count(decoding_rule="argmax", calibration=None)
    with pytest.raises(InputError, match="calibration=None"):
        count(decoding_rule="argmax")
    with pytest.raises(InputError, match="argmax, threshold"):
        count(decoding_rule="viterbi")


def test_a_device_works_while_the_last_batch_is_decoded_and_the_next_prepared(ner, monkeypatch):
    wanted, steps, start = ner(TEXTS[:3], batch_size=1), [], ner.start

    def noted(name, function):
        return lambda *args: steps.append(name) or function(*args)

    monkeypatch.setattr(ner, "start", noted("start", lambda *args: noted("wait", start(*args))))
    for name, step in (("arrays", "prepare"), ("read_outputs", "decode")):
        monkeypatch.setattr(ner.processor, name, noted(step, getattr(ner.processor, name)))
    assert ner(TEXTS[:3], batch_size=1) == wanted
    assert steps == ["prepare", "start", *["prepare", "wait", "start", "decode"] * 2, "wait", "decode"]
