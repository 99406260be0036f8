"""Relations in records with spans."""

import json

import pytest
from helpers import data_path

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus

TEXT = "😀 aspirin 81 mg"
TOKENS = TEXT.split()
SPANS = [{"start": 2, "end": 9, "label": "Drug"}, {"start": 10, "end": 15, "label": "Dose"}]
DOCCANO = [
    {"id": 1, "start_offset": 11, "end_offset": 16, "label": "Dose"},
    {"id": 0, "start_offset": 3, "end_offset": 10, "label": "Drug"},
    {"id": 7, "start_offset": 3, "end_offset": 10, "label": "Drug"},
]
SPERT = [{"type": "Drug", "start": 1, "end": 2}, {"type": "Dose", "start": 2, "end": 4}]
FORMS = {
    "offsets": {"tokens": TOKENS, "entities": [[1, 2, "Drug"], [2, 4, "Dose"]], "relations": [[1, 2, 2, 4, "dose"]]},
    "doccano": {"text": TEXT, "entities": DOCCANO, "relations": [{"id": 1, "from_id": 0, "to_id": 1, "type": "dose"}]},
    "spert": {"tokens": TOKENS, "entities": SPERT, "relations": [{"type": "dose", "head": 0, "tail": 1}] * 2},
    "columns": {"tokens": TOKENS, "entities": SPERT, "relations": {"type": ["dose"], "head": [0], "tail": [1]}},
    "triples": {"tokens": TOKENS, "entities": SPERT, "relations": [[0, "dose", 1]]},
    "dygie": {
        "sentences": [TOKENS[:1], TOKENS[1:]],
        "ner": [[], [[1, 1, "Drug"], [2, 3, "Dose"]]],
        "relations": [[], [[1, 1, 2, 3, "dose"]]],
    },
    "glirel": {
        "tokenized_text": TOKENS,
        "ner": [[1, 1, "Drug", "aspirin"], [2, 3, "Dose", "81 mg"]],
        "relations": [{"head": {"position": [1, 1]}, "tail": {"position": [2, 3]}, "relation_text": "dose"}],
    },
    "prodigy": {
        "text": TEXT,
        "spans": SPANS,
        "answer": "accept",
        "relations": [{"head": 1, "child": 3, "head_span": SPANS[0], "child_span": SPANS[1], "label": "dose"}],
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_a_relation_stands_on_its_subject(records, form):
    (record,) = records(json.dumps(FORMS[form]))
    dose = {"type": "dose", "entity_group": "Dose", "word": "81 mg", "spans": [[10, 15]]}
    assert [entity.get("relations") for entity in record["entities"]] == [[dose], None]
    assert "relations" not in record


def test_a_relation_with_an_unclear_end_is_counted(records, caplog):
    entities = [[1, 2, "Drug"], [1, 2, "Chemical"], [2, 4, "Dose"]]
    relations = [[1, 2, 2, 4, "dose"], [0, 1, 2, 4, "dose"], {"head": 0}, {"head": 2, "tail": 0, "type": "of"}]
    (record,) = records(json.dumps({"tokens": TOKENS, "entities": entities, "relations": relations}))
    assert [len(entity.get("relations", ())) for entity in record["entities"]] == [0, 0, 1]
    assert "2 relations that do not name exactly one" in caplog.text and "1 relations that lack" in caplog.text


def test_conll04():
    documents = read_corpus(data_path("corpora/conll04/dev.json.gz"))
    assert sum(len(entity.relations) for document in documents for entity in document.entities) == 343
    assert documents[0].entities[0].relations[0][:3] == ("Kill", "Peop", "President Lincoln")


def test_relations_of_which_none_can_be_read_are_refused_with_a_hint_that_works(read):
    content = json.dumps({"text": TEXT, "spans": SPANS, "relations": [{"h": "aspirin", "t": "81 mg", "r": "dose"}]})
    with pytest.raises(InputError, match=r"line 1: none of the .* pass --label_column spans\."):
        read(content)
    assert [entity["word"] for entity in read(content, label_column="spans")[0]["entities"]] == ["aspirin", "81 mg"]
