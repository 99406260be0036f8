import copy

import pytest
import torch
from helpers import TEXTS, assert_same_entities, keys
from transformers import AutoConfig, AutoModel

from hf_w2fgn import load_pipeline
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.runtime.quantizing import Int8Encoder


@pytest.mark.heavy
def test_int8_finds_the_same_entities_whatever_the_batch_and_cannot_be_saved(checkpoint, ner, tmp_path):
    quantized = load_pipeline(checkpoint, quantize="int8")
    found = quantized(TEXTS)
    assert_same_entities(found, ner(TEXTS), tolerance=0.02)
    assert [keys(quantized(text)) for text in TEXTS] == list(map(keys, found))
    inputs = ner.processor(TEXTS)
    exact, rough = (own.model.encode_words(*inputs.values()) for own in (ner, quantized))
    assert 1e-5 < (rough - exact).norm() / exact.norm() < 0.02
    alone = quantized.model.encode_words(*ner.processor(TEXTS[1]).values())[0]
    assert (alone - rough[1, : len(alone)]).norm() < 0.1 * (alone - exact[1, : len(alone)]).norm()
    with pytest.raises(InputError, match="cannot be saved"):
        quantized.save_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"quantize": "int4"}, "must be int8"), ({"device": 0}, "CPU"), ({"dtype": "float16"}, "dtype")],
)
def test_what_int8_cannot_do_is_refused(checkpoint, options, message):
    with pytest.raises(InputError, match=message):
        load_pipeline(checkpoint, **{"quantize": "int8"} | options)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["roberta", "xlm-roberta", "electra", "deberta-v2", "distilbert", "modernbert"])
def test_other_encoders_convert(family):
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, num_hidden_layers=2, hidden_size=48, num_attention_heads=2)
    encoder = AutoModel.from_config(config).eval()
    quantized = Int8Encoder(copy.deepcopy(encoder), last_four=True)
    for shape in ((1, 3), (3, 200)):
        ids, mask = torch.randint(5, 99, shape), torch.ones(shape, dtype=torch.long).tril(150)
        exact, rough = (own(ids, mask).last_hidden_state[mask.bool()] for own in (encoder, quantized))
        assert (rough - exact).norm() / exact.norm() < 0.03
