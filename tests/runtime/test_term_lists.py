import json
from unittest.mock import Mock

import pytest

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.runtime.term_lists import load_terms
from hf_w2fgn.terms.linking import linker as linking


def document(text, **fields):
    return {"id": 7, "text": text, "entities": [{"entity_group": "ADR", "start": 0, "end": len(text), **fields}]}


def codes(documents):
    return [row["entities"][0].get("code") for row in documents]


@pytest.fixture
def terms(tmp_path):
    (tmp_path / "terms.csv").write_text("term,code,name\nmuscle pain,M1,Myalgia\nrash,R1,Rash\nrash,R1,Rash")
    return load_terms(tmp_path / "terms.csv")


def test_a_list_without_types_links_and_does_not_match(terms):
    (linked,) = terms.link([document("Muscle Pain")])
    assert (linked["id"], linked["entities"][0]["code_name"]) == (7, "Myalgia")
    assert terms.link(document("Muscle Pain")) == next(terms.link(iter([document("Muscle Pain")]))) == linked
    with pytest.raises(InputError, match="line 2: 'muscle pain' has no type"):
        terms("muscle pain")


def test_the_options_of_linking_and_an_index_that_is_kept_for_the_next_call(terms, tmp_path, monkeypatch):
    monkeypatch.setattr(linking, "Linker", built := Mock(wraps=linking.Linker))
    documents, examples = [document("spots"), document("rash", code="X")], [document("spots", code="R1")]
    (tmp_path / "coded.jsonl").write_text(json.dumps(examples[0]))
    assert codes(terms.link(documents)) == codes(terms.link(documents)) == [None, "X"]
    assert built.call_count == 1
    assert codes(terms.link(documents, examples)) == ["R1", "X"]
    assert codes(terms.link(documents, tmp_path / "coded.jsonl", replace_codes=True)) == ["R1", "R1"]


def test_validation_chooses_the_threshold(terms):
    near = [document("muscle aching")]
    assert codes(terms.link(near)) == [None]
    assert codes(terms.link(near, validation=[document("muscle aching", code="M1")] * 50)) == ["M1"]
