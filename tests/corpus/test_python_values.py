import copy
import json

import numpy as np
import pandas as pd
import pytest

from hf_w2fgn import load_corpus, write_corpus
from hf_w2fgn.core.documents import plain, read_documents, read_entities, read_key
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.reading import Reading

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
        assert [document.to_dict() for document in read_documents(corpus)] == RECORDS
    assert read_key(dataset.to_pandas()["entities"][0][0]) == (((3, 7),), "S")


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
    assert [entity.to_dict() for entity in read_entities([PAIN | {"attributes": given}], TEXT)] == [PAIN | kept]


def test_a_repeated_entity_has_the_attributes_of_both():
    repeats = [PAIN | {"attributes": {"negated": True}}, PAIN | {"attributes": {"time": "past"}}, PAIN]
    assert [entity.to_dict() for entity in read_entities(repeats, TEXT)] == [
        PAIN | {"attributes": {"negated": True, "time": "past"}}
    ]


def test_plain_values():
    given = {"a": np.array([np.array([1, 2]), None], object), "b": (np.float32(0.5), np.nan, pd.NA, pd.NaT)}
    assert json.dumps(plain(given)) == '{"a": [[1, 2], null], "b": [0.5, null, null, null]}'


def test_records_and_frames_are_corpora(dataset, tmp_path):
    records = copy.deepcopy(RECORDS)
    pd.DataFrame(records).to_csv(tmp_path / "a.csv", index=False)
    dataset.to_pandas().to_parquet(tmp_path / "a.parquet")
    frames = [pd.DataFrame(records), dataset.to_pandas(), pd.read_csv(tmp_path / "a.csv")]
    for corpus in (records, tuple(records), iter(records), *frames, pd.read_parquet(tmp_path / "a.parquet")):
        assert load_corpus(corpus).to_list() == dataset.to_list()
    assert records == RECORDS


@pytest.mark.parametrize(
    "corpus",
    [
        [("no pain", {"entities": [(3, 7, "S")]})],
        pd.DataFrame({"note": ["no pain", "unread"], "label": [[(np.int64(3), 7, "S")], np.nan]}),
        pd.DataFrame({"tokens": [np.array(["no", "pain"])], "tags": [["O", "B-S"]]}),
        pd.DataFrame({"sentence_id": [0, 0], "words": ["no", "pain"], "labels": ["O", "B-S"]}),
        pd.DataFrame({"text": ["no pain"] * 2, "start": [3, None], "end": [7, None], "label": ["S", None]}),
    ],
)
def test_other_shapes_in_memory(corpus):
    (row,) = load_corpus(corpus)
    assert (row["text"], list(map(read_key, row["entities"]))) == ("no pain", [(((3, 7),), "S")])


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        (pd.DataFrame({"text": ["a", None], "entities": [[], []]}), "row 1: the record has no text"),
        (pd.DataFrame({"word": [*"abc"], "tag": ["O", "B-S", "?"]}), "row 2: .*does not end in a tag"),
        (["a text"], "row 0: a record must be"),
        (RECORDS[0], "list of records"),
        ([], "no documents"),
        (7, "A corpus is a path"),
    ],
)
def test_what_is_no_corpus_is_refused(corpus, message):
    with pytest.raises(InputError, match=message):
        load_corpus(corpus)


def test_a_token_in_a_frame_may_hold_what_would_part_a_files_cells():
    (row,) = load_corpus(pd.DataFrame({"word": ['"no', "a,b", "c\nd"], "tag": ["O", "B-S", "I-S"]}))
    assert (row["text"], row["entities"][0]["word"]) == ('"no a,b c\nd', "a,b c\nd")


def test_documents_are_not_read_again_but_their_types_are_selected():
    documents = read_corpus(RECORDS)
    assert all(again is first for again, first in zip(read_corpus(documents), documents, strict=True))
    assert [entity.label for entity in read_corpus(documents, Reading(rename_types=["S=T"]))[0].entities] == ["T"] * 2


def test_a_frame_is_written_as_its_values(dataset, tmp_path):
    frame = dataset.to_pandas().assign(n=np.array([1, 2]), x=[0.5, np.nan], v=[np.array([True]), pd.NA])
    write_corpus(frame, tmp_path / "out")
    write_corpus([frame.iloc[0].to_dict() | {"n": np.int8(1)}, frame.iloc[1].to_dict()], tmp_path / "again")
    added = [{"n": 1, "x": 0.5, "v": [True]}, {"n": 2, "x": None, "v": None}]
    for name in ("out", "again"):
        written = list(map(json.loads, (tmp_path / name).read_text().splitlines()))
        assert written == [record | fields for record, fields in zip(RECORDS, added, strict=True)]
