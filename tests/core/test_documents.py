import argparse
import pickle

import pytest
from helpers import random_corpus

from hf_w2fgn import load_corpus, write_corpus
from hf_w2fgn.core.documents import read_document
from hf_w2fgn.core.entities import Relation
from hf_w2fgn.corpus.renaming import TypeChanges

DOSE = {"entity_group": "Dose", "score": 0.9, "word": "5 mg", "start": 8, "end": 12, "spans": [[8, 12]]}
LINK = {"type": "dose", "entity_group": "Dose", "word": "5 mg", "spans": [[8, 12]], "score": 0.8}
DRUG = {"entity_group": "Drug", "word": "heparin", "start": 0, "end": 7, "spans": [[0, 7]], "by": "Mira"}
CODED = DRUG | {"code": "007", "code_name": "Heparin", "code_score": 0.5, "relations": [LINK]}
RECORD = {"id": "n1", "text": "heparin 5 mg", "annotated_types": ["Drug", "Dose"], "entities": [CODED, DOSE]}


def test_codes_relations_and_annotated_types_are_typed_and_come_back(tmp_path):
    document = read_document(RECORD)
    drug = document.entities[0]
    assert (document.annotated_types, document.fields) == (("Drug", "Dose"), {"id": "n1"})
    assert (drug.code, drug.code_name, drug.code_score, drug.fields) == ("007", "Heparin", 0.5, {"by": "Mira"})
    assert drug.relations == (Relation("dose", "Dose", "5 mg", ((8, 12),), 0.8),)
    write_corpus([RECORD], tmp_path / "one.jsonl")
    assert read_document(load_corpus(tmp_path / "one.jsonl")[0]).to_dict() == document.to_dict() == RECORD


@pytest.mark.parametrize(
    "fields", [{"code": 7}, {"code_score": "high"}, {"relations": ["R1"]}, {"relations": [LINK | {"note": "x"}]}]
)
def test_a_field_of_another_shape_stays_the_users_own(fields):
    record = RECORD | {"annotated_types": "all", "words": 3, "entities": [DRUG | fields]}
    document = read_document(record)
    assert document.entities[0].fields == fields | {"by": "Mira"} and document.to_dict() == record


def test_a_relation_follows_its_object():
    def changed(**options):
        document, none = read_document(RECORD), dict.fromkeys(["types", "exclude_types", "rename_types"])
        return TypeChanges(argparse.Namespace(**none | options)).apply(document, document.entities)

    assert [entity.relations for entity in changed(exclude_types=["Dose"]).entities] == [()]
    renamed = changed(rename_types={"Dose": "Amount"})
    assert (renamed.entities[0].relations[0].label, renamed.annotated_types) == ("Amount", ("Drug", "Amount"))


@pytest.mark.parametrize("seed", range(5))
def test_any_document_comes_back_from_its_public_form_and_from_a_pickle(seed):
    for record in [*random_corpus(seed), {"text": "a", "entities": None}]:
        document = read_document(record)
        assert document.to_dict() == record and pickle.loads(pickle.dumps(document)) == document
