import json

import numpy as np
import pandas as pd
import pytest

from hf_w2fgn import load_corpus
from hf_w2fgn.core.entities import entity_key, plain, read_entities, read_rows

TEXT = "no pain or fever"
PAIN = {"entity_group": "S", "word": "pain", "start": 3, "end": 7, "spans": [[3, 7]]}
FEVER = {"entity_group": "S", "word": "fever", "start": 11, "end": 16, "spans": [[11, 16]]}
RECORDS = [
    {"text": TEXT, "entities": [PAIN | {"attributes": {"negated": True, "time": "past"}, "code": "R52"}, FEVER]},
    {"text": "fine", "entities": []},
]


@pytest.fixture
def dataset(tmp_path):
    (tmp_path / "data").write_text("\n".join(map(json.dumps, RECORDS)))
    return load_corpus(tmp_path / "data")


def test_attributes_and_other_fields_come_back_from_a_data_set_in_any_form(dataset):
    assert dataset[0]["entities"][0]["attributes"] == {"negated": True, "time": "past"}
    for corpus in (dataset, dataset.to_list(), dataset.to_pandas(), dataset.with_format("pandas")):
        assert list(read_rows(corpus)) == [(row["text"], row["entities"]) for row in RECORDS]
    assert entity_key(dataset.to_pandas()["entities"][0][0]) == (((3, 7),), "S")


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ({"negated": np.True_, "grade": 2, "time": None}, {"attributes": {"negated": True, "grade": "2"}}),
        (["negated"], {"attributes": {"negated": True}}),
        ({}, {}),
        (float("nan"), {}),
        ([{"name": "a"}], {"source_attributes": [{"name": "a"}]}),
    ],
)
def test_an_attribute_is_a_flag_or_a_string(given, kept):
    assert read_entities(TEXT, [PAIN | {"attributes": given}]) == [PAIN | kept]


def test_a_repeated_entity_has_the_attributes_of_both():
    repeats = [PAIN | {"attributes": {"negated": True}}, PAIN | {"attributes": {"time": "past"}}, PAIN]
    assert read_entities(TEXT, repeats) == [PAIN | {"attributes": {"negated": True, "time": "past"}}]


def test_plain_values():
    given = {"a": np.array([np.array([1, 2]), None], object), "b": (np.float32(0.5), np.nan, pd.NA, pd.NaT)}
    assert json.dumps(plain(given)) == '{"a": [[1, 2], null], "b": [0.5, null, null, null]}'
