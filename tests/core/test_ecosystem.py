"""What users of transformers, pandas, numpy and datasets pass."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from datasets import Dataset
from helpers import CORPUS, ROOT, TEXTS, assert_same_entities, run_python
from transformers import AutoModel, AutoModelForTokenClassification
from transformers.pipelines.pt_utils import KeyDataset

from hf_w2fgn import W2FGNPipeline, W2FGNProcessor, W2NERModel, load_pipeline
from hf_w2fgn.core.errors import InputError


@pytest.mark.parametrize("texts", [TEXTS, TEXTS[:1] * 2, ["", ""], []], ids=["mixed", "alike", "blank", "none"])
def test_results_become_a_column(ner, texts):
    frame = pd.DataFrame({"text": texts}, index=range(len(texts), 0, -1), dtype=str)
    frame["entities"] = ner(frame["text"])
    assert list(frame["entities"]) == ner(texts)


def test_columns_of_every_library_are_tagged(ner):
    data, expected = Dataset.from_dict({"text": TEXTS}), ner(TEXTS)
    for column in (KeyDataset(data, "text"), data["text"], np.array(TEXTS)):
        results = ner(column)
        assert (len(results), next(results), len(results)) == (6, expected[0], 5)
        assert list(results) == expected[1:]
    words = Dataset.from_dict({"words": [TEXTS[0].split()]}).to_pandas()["words"]
    assert [ner(words[0], is_split_into_words=True)] == list(ner(words, is_split_into_words=True)) == [ner(TEXTS[0])]


@pytest.mark.parametrize("table", [pd.DataFrame({"text": TEXTS}), Dataset.from_dict({"text": TEXTS})])
def test_a_whole_table_is_refused(ner, table):
    for call in (ner, ner.processor):
        with pytest.raises(InputError, match=r'data\["text"\]'):
            call(table)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_text_is_named_by_its_row(ner, missing):
    with pytest.raises(InputError, match=r"Row 2 .*missing values"):
        list(ner(pd.Series(["a", "b", missing], dtype=object)))


def test_numpy_options_are_pythons(ner):
    plain = {
        "allow_overlaps": False,
        "allow_gaps": False,
        "threshold": 0.5,
        "window_size": 9,
        "stride": 2,
        "batch_size": 2,
    }
    found = ner(TEXTS, **{name: np.array(value)[()] for name, value in plain.items()}, ignore_labels=np.array(["LOC"]))
    assert json.loads(json.dumps(found)) == ner(TEXTS, **plain, ignore_labels=["LOC"]) != ner(TEXTS)
    with pytest.raises(InputError, match="allow_overlaps must be True or False"):
        ner(TEXTS, allow_overlaps="false")


def test_an_unknown_type_to_ignore_is_never_silent(ner, recwarn):
    assert ner(TEXTS, ignore_labels=["O"]) == ner(TEXTS) and not recwarn
    for slip in ("symptom", "Symtom"):
        with pytest.raises(InputError, match="Did you mean 'Symptom'"):
            ner(TEXTS, ignore_labels=[slip])
    with pytest.warns(UserWarning, match="'Drug'"):
        ner(TEXTS, ignore_labels=["Drug"])


def test_a_used_pipeline_pickles(ner):
    expected = ner(TEXTS)
    assert_same_entities(pickle.loads(pickle.dumps(ner))(TEXTS), expected)
    assert ner(TEXTS) == expected


@pytest.mark.process
def test_a_used_pipeline_runs_in_other_processes(ner, tmp_path):
    expected = ner(TEXTS)
    data = Dataset.from_dict({"text": TEXTS}).map(lambda rows: {"found": ner(rows["text"])}, batched=True, num_proc=2)
    assert_same_entities(data["found"], expected)
    (tmp_path / "ner").write_bytes(pickle.dumps(ner))
    code = f"import json, pickle, sys; print(json.dumps(pickle.load(open(sys.argv[1], 'rb'))({TEXTS!a})))"
    assert_same_entities(json.loads(run_python("-c", code, tmp_path / "ner", cwd=ROOT)), expected)


@pytest.mark.parametrize("loader", [AutoModel, AutoModelForTokenClassification, W2NERModel])
def test_other_types_move_the_weights_whichever_class_loads(ner, checkpoint, loader):
    types = ner.processor.entity_types[::-1]
    model, processor = (cls.from_pretrained(checkpoint, entity_types=types) for cls in (loader, W2FGNProcessor))
    assert_same_entities(W2FGNPipeline(model, processor, device="cpu")(TEXTS), ner(TEXTS))
    with pytest.warns(UserWarning, match=r"no longer finds the types \['Body'\]"):
        loader.from_pretrained(checkpoint, entity_types=types[:-1])
    with pytest.raises(InputError, match="list of distinct names"):
        loader.from_pretrained(checkpoint, entity_types="PER")


def test_one_string_is_no_list_of_types(encoder, ner):
    for build in (W2NERModel.from_encoder_pretrained, lambda _, types: W2FGNProcessor(ner.processor.tokenizer, types)):
        with pytest.raises(InputError, match="list of distinct names"):
            build(encoder, "PER")


@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_the_encoders_states_and_attentions_can_be_asked_for(checkpoint_of, kind):
    ner = load_pipeline(checkpoint_of(kind), device="cpu")
    inputs = ner.processor(TEXTS[3], CORPUS[3]["entities"])
    outputs = ner.model(**inputs, output_hidden_states=True, token_type_ids=None)
    assert torch.allclose(outputs.loss, ner.model(**inputs).loss) and len(outputs.hidden_states) == 5
    if kind == "fgn":
        assert ner.model(**inputs, output_attentions=True).keys() & {"attentions", "slice_attentions"} == {
            "slice_attentions"
        }
    else:
        with pytest.raises(InputError, match="eager"):
            ner.model(**inputs, output_attentions=True)
    eager = AutoModel.from_pretrained(checkpoint_of(kind), attn_implementation="eager")
    assert len(eager(**inputs, output_attentions=True).attentions) == 4


def test_the_one_framework_is_accepted(ner):
    assert W2FGNPipeline(ner.model, ner.processor, device="cpu", framework="pt")(TEXTS) == ner(TEXTS)
    with pytest.raises(InputError, match="framework"):
        W2FGNPipeline(ner.model, ner.processor, framework="tf")
