"""The shared collection of small hard files, each with its right reading."""

import json
import re

import pytest
from helpers import data_path

from hf_w2fgn.corpus.texts import read_texts

# What each refusal must name. A file that is not listed must be read, with no flag beyond its own.
REFUSALS = {
    "bioc.xml": "is XML",
    "docbin.spacy": "spaCy DocBin",
    "doccano_old.jsonl": 'label id 4.*doccano.*"annotations".*--tag_names',
    "inline_braces.txt": "not recognised.*The formats that are read",
    "integer_tags.jsonl": "a number.*--tag_names",
    "ls_hypertext.json": "HTML.*XPath",
    "ls_url.json": "path or URL.*not the document",
    "parallel_files": "tags.txt holds only tags, a sentence on each line",
    "tags_comma.conll": "line 4.*several tags in one cell",
    "tags_untyped.tsv": "carries no type",
    "word_slash_tag.txt": "word/tag items",
    "yedda.txt.ann": "YEDDA's inline marks",
}
# These may be refused or read. They are read.
READINGS = {
    "quoted_offsets_unchecked.jsonl": [["PER", "柳承安"], ["ORG", "青禾书院"], ["LOC", "望溪镇"]],
    "tags_stacked.tsv": [["PER", "The mayor of Marsk"], ["LOC", "Marsk"], ["PER", "Tobin"]],
}


@pytest.mark.parametrize("number", range(51))
def test_a_case_is_read_rightly_or_refused_by_name(w2fgn, number):
    cases = json.loads(data_path("corpora/cases/expected.json").read_bytes())
    name, case = sorted(cases.items())[number]
    status, out, err = w2fgn("convert", data_path("corpora/cases", name), "-", *case.get("flags", ()))
    if name in REFUSALS:
        assert "refuse" in case and status == 2 and re.search(REFUSALS[name], err), err
        assert "Write []" not in err and "--encoding" not in err
        return
    assert status == 0, err
    records = list(map(json.loads, out.splitlines()))
    found = [
        [entity["entity_group"], *(record["text"][start:end] for start, end in entity["spans"])]
        for record in records
        for entity in record["entities"]
    ]
    assert found == READINGS.get(name, case.get("entities")), name
    if "texts" in case:
        assert [record["text"] for record in records] == case["texts"], name


def test_records_with_no_entities_are_texts_to_tag():
    texts = [document.text for document in read_texts(str(data_path("corpora/cases/predict_w2ner_no_ner.json")))]
    assert texts == ["柳承安在青禾书院教书。", "他们明天去望溪镇看花。", "今天没有下雨。"]
