import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import pyarrow as pa
import pytest
import spacy
from helpers import ROOT, TEXTS, assert_same_entities

from hf_w2fgn import load_pipeline, load_terms, select_texts, show_entities, tag_batches
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.runtime.chain import Chain
from hf_w2fgn.runtime.steps import Steps

TERMS = "term,type,code\nMira,PER,P1\nOslo,LOC,NO-03\nBergen,LOC,NO-46\nthe knee,Site,K1\nin,Body,\n"
CODED = [{"text": "Oslo", "entities": [{"entity_group": "LOC", "start": 0, "end": 4, "code": "NO-46"}]}]
MIRA = TEXTS[3]


@pytest.fixture(autouse=True)
def terms_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(TERMS)


def codes(entities):
    return {entity["word"]: entity["code"] for entity in entities if "code" in entity}


def test_it_is_called_pickled_and_shared_as_a_pipeline_is(checkpoint, encoder):
    ner = load_pipeline(checkpoint, terms="t.csv", link="t.csv", encoder=encoder, code_threshold=0.3)
    whole = ner(TEXTS)
    assert codes(ner(MIRA)) == {"Mira": "P1", "Oslo": "NO-03"} and ner([]) == [] and len(ner(tuple(TEXTS))) == 6
    with ThreadPoolExecutor(4) as pool:
        for other in (list(pool.map(ner, TEXTS)), list(ner(iter(TEXTS))), pickle.loads(pickle.dumps(ner))(TEXTS)):
            assert_same_entities(other, whole)
            assert list(map(codes, other)) == list(map(codes, whole))
    assert ner(["Ask", "Mira"], is_split_into_words=True, delimiter=", ", threshold=1)[0]["start"] == 5
    with pytest.raises(InputError, match="Row 1 of the input"):
        ner([MIRA, None])
    assert codes(select_texts([MIRA], 1, model=ner)[0]["entities"]) == codes(whole[3])
    assert "<table" in show_entities({"text": MIRA, "entities": whole[3]}, grid=ner).html
    assert not hasattr(ner, "predict")  # transformers' own, which would give no codes


def test_a_list_is_never_saved_with_the_model(checkpoint):
    load_pipeline(checkpoint, terms="t.csv", link="t.csv").save_pretrained("saved")
    nlp = spacy.blank("en")
    nlp.add_pipe("w2fgn", config={"model": "saved", "terms": "t.csv", "ignore_labels": ["Site"]})
    assert nlp.pipe_labels["w2fgn"] == ["Body", "LOC", "ORG", "Symptom", "PER"]
    nlp.to_disk("nlp")
    assert not any(b"NO-46" in path.read_bytes() for name in ("saved", "nlp") for path in Path(name).rglob("*.*"))
    assert spacy.load("nlp")(MIRA).ents[0].kb_id_ == "P1"


def test_one_list_gives_the_same_codes_however_it_is_named(ner):
    Path("copy.tsv").write_text(TERMS.replace(",", "\t"))
    Path("symbolic.csv").symlink_to("t.csv")
    for link in ("t.csv", "./t.csv", Path("t.csv").absolute(), "copy.tsv", "symbolic.csv", load_terms("t.csv")):
        assert codes(Chain(ner, Steps("t.csv", link, examples=CODED))(MIRA))["Oslo"] == "NO-46", link
    Path("untyped.csv").write_text("term,code\nOslo,NO-03\nPain in the knee,NO-46")
    chain = Chain(ner, Steps("untyped.csv", "./untyped.csv", "LOC", examples=CODED))
    assert codes(chain(MIRA)) == {"Oslo": "NO-46"}
    assert [entity["entity_group"] for entity in chain(TEXTS[5]) if "code" in entity] == ["LOC"]
    Path("other.csv").write_text(TERMS + "Paris,LOC,FR-75")
    assert codes(Chain(ner, Steps("t.csv", "other.csv", examples=CODED))(MIRA))["Oslo"] == "NO-03"


@pytest.mark.filterwarnings("ignore:A window's grid")
@pytest.mark.parametrize("allow_overlaps", [None, False])
@pytest.mark.parametrize("kind", ["w2ner", "fgn"])
def test_ignoring_a_type_only_removes(kind, allow_overlaps):
    ner, removed = load_pipeline(ROOT / "tests/formats/4" / kind), 0
    texts = random.Random(0).sample([f"{first} {second}" for first, second in combinations(TEXTS, 2)], 3)
    for tagger, types in ((ner, ner.processor.entity_types), (chain := Chain(ner, Steps("t.csv")), chain.types)):
        whole = tagger(texts, allow_overlaps=allow_overlaps, relation_threshold=0)

        def without(label, entities):
            for entity in (dict(entity) for entity in entities if entity["entity_group"] != label):
                relations = [link for link in entity.pop("relations", ()) if link["entity_group"] != label]
                yield entity | ({"relations": relations} if relations else {})

        for label in types:
            found = tagger(texts, allow_overlaps=allow_overlaps, relation_threshold=0, ignore_labels=[label])
            assert found == [list(without(label, entities)) for entities in whole]
            removed += found != whole
    assert removed > 2


def test_the_report_counts_the_codes_that_matches_have(checkpoint, w2fgn, caplog):
    Path("notes.txt").write_text(MIRA)
    Path("terms.csv").write_text(TERMS.replace("in,Body,\n", ""))
    Path("other.csv").write_text("term,type,code\nParis,LOC,FR-75")
    out = w2fgn("predict", checkpoint, "notes.txt", "--terms", "terms.csv", "--link", "other.csv")[1]
    assert len(codes(json.loads(out)["entities"])) == 2
    assert "2 of 2 entities have a code" in caplog.text and "not linked" not in caplog.text


def test_a_worker_has_the_lists_that_the_job_was_planned_with(checkpoint, monkeypatch):
    notes, loaded = pa.table({"id": ["a"], "text": [MIRA]}), load_terms("t.csv")
    by_path, stale, carried = (
        pickle.dumps(tag_batches(checkpoint, **options))
        for options in ({"link": "t.csv"}, {"terms": "t.csv"}, {"link": loaded, "examples": CODED})
    )
    path = Path("t.csv").absolute()
    monkeypatch.chdir(checkpoint)
    assert pickle.loads(by_path)(notes)["code"].to_pylist() == ["NO-03"]
    path.write_text(TERMS.replace("NO-03", "NO-04"))
    assert tag_batches(checkpoint, link=path)(notes)["code"].to_pylist() == ["NO-04"]
    with pytest.raises(InputError, match="terms is not what tag_batches read"):
        pickle.loads(stale)(notes)
    path.unlink()
    assert pickle.loads(carried)(notes)["code"].to_pylist() == ["NO-46"]


@pytest.mark.parametrize("load", [load_pipeline, tag_batches])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": ["aspirin"]}, "a file's path or what load_terms gives"),
        ({"examples": CODED}, "needs --link"),
        ({"term_encoding": "gbk"}, "needs --terms or --link"),
        ({"link": "t.csv", "code_threshold": 2}, "from 0 to 1"),
        ({"link": "t.csv", "replace_codes": True}, "needs --terms"),
    ],
)
def test_a_mistake_shows_before_the_model_is_read(load, options, message):
    with pytest.raises(InputError, match=message):
        load("absent", **options)


def test_a_window_size_keeps_each_sentence_apart_and_changes_no_processor(checkpoint):
    ner = load_pipeline(checkpoint)
    ner.processor.layout_fixes = ["single_sentences"]
    text, before = "Pain in the knee. " * 2 + "Numbness in fingers and toes " * 3, ner.processor.to_dict()
    for size, lengths in ((None, [5, 5, 15]), (128, [5, 5, 15]), (10, [5, 5, 10, 7])):
        chain = Chain(ner, window_size=size, stride=2)
        assert list(map(len, ner.preprocess([text], chain.call.windowing)[0].windows)) == lengths
        assert chain.call == ner.read_options({"window_size": size, "stride": 2})
    assert ner.processor.to_dict() == before
