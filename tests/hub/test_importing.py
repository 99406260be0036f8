import json
import os

import pytest
import torch
from helpers import CORPUS, data_path, keys
from safetensors.torch import load_file
from torch.testing import assert_close

from hf_w2fgn import load_pipeline
from hf_w2fgn.core.documents import read_documents
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.layers_grid import distance_ids
from hf_w2fgn.hub.authors_config import tokenized_settings
from hf_w2fgn.hub.importing import check_type_order


@pytest.fixture
def parity():
    return data_path("parity")


@pytest.fixture
def records(parity):
    return json.loads((parity / "train.json").read_bytes())


@pytest.fixture
def run_import(parity, tmp_path, w2fgn):
    weights = load_file(parity / "state_dict.safetensors")
    torch.save(weights | {"bert.embeddings.position_ids": torch.arange(9)}, tmp_path / "model.pt")

    def run(config=parity / "config.json", **splits):
        flags = ["--config", config, "--output_dir", tmp_path / "out"]
        for name, records in splits.items():
            (tmp_path / name).write_text(json.dumps(records))
            flags += [f"--{name}_file", tmp_path / name]
        return w2fgn("import-w2ner", tmp_path / "model.pt", *flags)

    return run


def test_parity_with_the_authors_implementation(run_import, parity, records, tmp_path):
    assert run_import(train=records)[0] == 0
    ner = load_pipeline(tmp_path / "out", device="cpu")
    model, processor = ner.model, ner.processor
    assert model.config.entity_types == ["Symptom", "Date", "ORG", "LOC"]
    assert (model.config.none_bias, model.config.loss_normalization) == (0, "cells")
    assert (processor.fold_unknown_words, processor.window_size) == (False, 39)

    expected = load_file(parity / "expected.safetensors")
    together = model(**processor([record["sentence"] for record in records], is_split_into_words=True)).logits
    for i, record in enumerate(records):
        words = record["sentence"]
        starts = [sum(len(word) + 1 for word in words[:k]) for k in range(len(words))]
        gold = [
            {"entity_group": e["type"], "spans": [[starts[k], starts[k] + len(words[k])] for k in e["index"]]}
            for e in record["ner"]
        ]
        inputs = processor(words, gold, is_split_into_words=True)
        assert inputs["input_ids"][0].tolist() == expected[f"{i}.input_ids"].tolist()
        assert inputs["labels"][0].tolist() == expected[f"{i}.grid_labels"].tolist()
        assert (
            distance_ids(torch.arange(len(words))[:, None] - torch.arange(len(words))).tolist()
            == expected[f"{i}.distance_ids"].tolist()
        )
        assert_close(model(**inputs).logits[0], expected[f"{i}.logits"], atol=1e-5, rtol=0)
        assert_close(together[i, : len(words), : len(words)], expected[f"{i}.logits"], atol=1e-5, rtol=0)
        theirs = processor.post_process_entities({"logits": expected[f"{i}.logits"][None]}, " ".join(words))[0]
        assert set(keys(ner(" ".join(words)))) == set(keys(theirs))


def test_types_come_from_every_split_in_the_files_order_and_in_any_case(run_import, records, tmp_path):
    records[0]["ner"].reverse()
    records[2]["ner"][0]["type"] = "loc"
    assert run_import(train=records[:1], validation=records[1:2], test=records[2:])[0] == 0
    assert load_pipeline(tmp_path / "out").model.config.entity_types == ["Date", "Symptom", "ORG", "LOC"]


def test_the_model_is_scored_on_the_dev_file_which_shows_a_wrong_order_of_types(run_import, records, tmp_path, caplog):
    assert run_import(train=records)[0] == 0
    ner = load_pipeline((tmp_path / "out").rename(tmp_path / "right"), device="cpu")
    words = records[0]["sentence"]
    starts = [sum(len(word) + 1 for word in words[:k]) for k in range(len(words))]
    found = [
        {
            "type": entity["entity_group"],
            "index": [k for k, at in enumerate(starts) if any(a <= at < b for a, b in entity["spans"])],
        }
        for entity in ner(" ".join(words))
    ]
    dev = [{"sentence": words, "ner": found}] * 10  # which these random weights get right
    types = ner.model.config.entity_types
    wrong = [{"sentence": ["a"], "ner": [{"type": name, "index": [0]}]} for name in (*types[1:], types[0])]
    status, _, error = run_import(train=wrong + records, validation=dev)
    assert (status, (tmp_path / "out").exists()) == (2, False) and "The types are in a wrong order" in error
    assert run_import(train=records, validation=dev)[0] == 0
    assert f"On 10 texts of {tmp_path / 'validation'}, its F1 is 100.00." in caplog.messages


def test_a_model_that_only_lacks_a_type_is_not_taken_for_a_wrong_order(ner):
    def renamed(names, times):
        rows = [
            row
            | {
                "entities": [
                    e | {"entity_group": names.get(e["entity_group"], e["entity_group"])} for e in row["entities"]
                ]
            }
            for row in CORPUS
        ]
        return list(read_documents(rows * times))

    assert check_type_order(ner, renamed({"LOC": "loc"}, 1), "dev") == 1
    assert check_type_order(ner, renamed({"Body": "Symptom"}, 10), "dev") < 1
    with pytest.raises(InputError, match="mistakes Body and LOC for each other 10 times, and gets them right 0"):
        check_type_order(ner, renamed({"Body": "LOC", "LOC": "Body"}, 2), "dev")


def test_what_does_not_fit_is_refused_and_nothing_is_written(run_import, parity, records, tmp_path):
    assert "has 4 entity types and the data has 2" in run_import(train=records[:1])[2]
    config = json.loads((parity / "config.json").read_bytes()) | {"bert_name": str(parity / "encoder")}
    for change, message in [({"conv_hid_size": 11}, "size mismatch"), ({"heads": 2}, "has heads")]:
        (tmp_path / "config.json").write_text(json.dumps(config | change))
        status, _, error = run_import(tmp_path / "config.json", train=records)
        assert status == 2 and message in error
    for content in (b"", b"text", (tmp_path / "model.pt").read_bytes()[:999]):
        (tmp_path / "model.pt").write_bytes(content)
        assert "is damaged" in run_import(train=records)[2]
    assert not (tmp_path / "out").exists()


def test_code_in_the_weights_file_is_not_run(run_import, records, tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"predictor.linear.bias": Code()}, tmp_path / "model.pt")
    assert "not safe" in run_import(train=records)[2]
    assert not (tmp_path / "ran").exists()


def test_train_takes_the_authors_config(parity, tmp_path, w2fgn):
    files = ["--train_file", parity / "train.json", "--validation_file", parity / "train.json"]
    assert w2fgn("train", parity / "config.json", *files, "--output_dir", tmp_path, "--num_train_epochs", 1)[0] == 0
    ner, args = load_pipeline(tmp_path), torch.load(tmp_path / "training_args.bin", weights_only=False)
    config = ner.model.config
    assert (config.conv_hidden_size, config.word_dropout, config.none_bias) == (10, 0.5, 0)
    assert (config.loss_normalization, ner.processor.fold_unknown_words) == ("cells", False)
    assert (args.learning_rate, args.head_learning_rate, args.seed, args.num_train_epochs) == (5e-6, 1e-3, 123, 1)
    assert args.train_sampling_strategy == "random"


@pytest.mark.parametrize(("words", "rule"), [(["IL-2", "can't"], "spaces"), (list("南京19年"), "characters")])
def test_the_word_rule_gives_the_corpus_its_own_tokens(read, words, rule):
    corpus = read(json.dumps([{"sentence": words, "ner": []}]))
    assert tokenized_settings(read_documents(corpus)).items() >= {"word_rule": rule, "window_size": len(words)}.items()
