import json

import pytest
from helpers import CORPUS, data_path, document, random_corpus

from hf_w2fgn.core.documents import read_documents
from hf_w2fgn.corpus import statistics
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.splitting.dealing import hold_out


def inspect_corpora(splits):
    return statistics.inspect_corpora({name: list(read_documents(split)) for name, split in splits.items()})


def test_counts_conflicts_losses_and_overlap():
    crossing = document("a b c d e f", ("X", "a", "c d", "f"), ("X", "b c", "e f"))
    train = [*CORPUS, document("Mira lives in Oslo.", ("ORG", "Oslo"), ("LOC", "Oslo"), ("LOC", "Mi"))]
    report = inspect_corpora({"train": train, "dev": [crossing, CORPUS[1]]})
    first = report["splits"]["train"]
    assert [first[name] for name in ("documents", "entities", "flat", "nested", "discontinuous")] == [7, 14, 2, 10, 2]
    assert (first["duplicates"], first["inside_a_word"], first["document_words"]["max"]) == (1, 1, 9)
    assert first["conflicting_texts"] == {"count": 1, "examples": ["Mira lives in Oslo."]}
    assert first["mentions_with_several_types"]["examples"] == ["Oslo"]
    assert (report["grid"], first["crf"]["lost"]) == ({"lost": 1, "invented": 2}, 6)
    assert report["overlap"] == [{"first": "train", "second": "dev", "documents": 1, "new_types": ["X"]}]
    assert report["suggestion"]["architecture"] == "w2ner" and "a CRF would lose" in report["suggestion"]["reason"]
    flat = inspect_corpora({"": [document("南京好", ("LOC", "南京"))]})["suggestion"]
    assert flat["architecture"] == "w2ner" and "FGN holds these entities as well" in flat["reason"]


@pytest.mark.heavy
def test_the_stated_facts_of_real_corpora():
    splits = ("train", "dev", "test")
    craft = inspect_corpora({name: read_corpus(data_path(f"corpora/craft/{name}.json")) for name in splits})
    assert [split["grid"] for split in craft["splits"].values()] == [{"lost": 0, "invented": n} for n in (11, 0, 1)]
    weibo = {
        "rest": read_corpus(data_path("corpora/weibo/*.[td][re][av]*")),
        "test": read_corpus(data_path("corpora/weibo/*.test")),
    }
    assert inspect_corpora(weibo)["overlap"][0]["documents"] == 45


@pytest.mark.parametrize("seed", range(5))
def test_the_held_back_share_is_seeded_and_shares_no_text(seed):
    corpus = [*random_corpus(seed, 60), *random_corpus(seed, 39), document("once", ("Rare", "once"))]
    corpus = list(read_documents(corpus))
    train, dev = hold_out(corpus, 0.3, seed)
    assert 29 <= len(dev) <= 30 and len(train) + len(dev) == 100 and corpus[-1] in train
    assert not {doc.text for doc in train} & {doc.text for doc in dev}
    assert hold_out(corpus, 0.3, seed)[1] == dev != hold_out(corpus, 0.3, seed + 1)[1]


@pytest.mark.parametrize("share", [0.2, 0.9])
@pytest.mark.parametrize("seed", range(5))
def test_texts_that_differ_in_case_or_spacing_stay_together_and_train_keeps_every_type(share, seed):
    spellings = [text for n in range(20) for text in (f"x pain {n}", f"x PAIN {n}", f"x  pain\n{n}")]
    corpus = [document(text, ("A", "x")) for text in spellings] + [document("once", ("Rare", "once"))]
    train, dev = hold_out(list(read_documents(corpus)), share, seed)
    assert dev and not {doc.text.split()[-1] for doc in train} & {doc.text.split()[-1] for doc in dev}
    assert {entity.label for doc in train for entity in doc.entities} == {"A", "Rare"}


@pytest.mark.parametrize("seed", range(5))
def test_dev_gets_its_share_of_the_texts_without_entities(seed):
    rows = (row | {"text": f"{row['text']} {row['id']}"} for row in random_corpus(seed, 300))
    corpus = list(read_documents(rows))
    _, dev = hold_out(corpus, 0.1, seed)
    assert sum(not doc.entities for doc in dev) == pytest.approx(sum(not doc.entities for doc in corpus) / 10, abs=1)


def test_conflicting_mentions_are_listed_with_their_lines(tmp_path):
    tags = ["B-LOC", "B-LOC", "B-ORG", "O"]
    content = "".join(f"in O\nOld {tag}\nTarn {tag.replace('B-', 'I-')}\nmay O\n\n" for tag in tags) + "may B-DATE\n"
    (tmp_path / "data").write_text(content)
    (conflict,) = inspect_corpora({"": read_corpus(tmp_path / "data")})["conflicting_mentions"]
    assert (conflict["mention"], conflict["count"]) == ("Old Tarn", 4)
    assert [
        (labelling["type"], labelling["count"], [place["where"].split("data, ")[1] for place in labelling["places"]])
        for labelling in conflict["labellings"]
    ] == [("LOC", 2, ["line 1", "line 6"]), ("ORG", 1, ["line 11"]), (None, 1, ["line 16"])]
    assert conflict["labellings"][2]["places"][0]["context"] == "in [Old Tarn] may"


def test_a_mention_inside_a_longer_entity_is_no_conflict():
    corpus = [document("Tarn", ("LOC", "Tarn")), document("Bank of Tarn", ("ORG", "Bank of Tarn"))]
    assert inspect_corpora({"": corpus})["conflicting_mentions"] == []


@pytest.mark.parametrize(("types", "is_many"), [(30, False), (31, True)])
def test_advice_follows_the_number_of_types(types, is_many):
    corpus = [document("南京好", (f"T{number}", "南京")) for number in [*range(types), *[0] * 19]]
    report = inspect_corpora({"": corpus})
    assert (f"{types} types" in report["advice"][0]) == is_many
    assert "fewer than 20 examples" in report["advice"][-1] and "T0," not in report["advice"][-1]


def test_attributes_are_counted():
    report = inspect_corpora({"": read_corpus(data_path("corpora/negex/train.jsonl"))})
    assert report["attributes"] == {"negated": {"true": 243}, "time": {"historical": 123, "hypothetical": 33}}


def test_relations_are_counted_by_type_and_distance(tmp_path, w2fgn):
    entities = [[0, 1, "Drug"], [1, 3, "Dose"], [7, 8, "Effect"], [59, 60, "Effect"]]
    relations = [[0, 1, 1, 3, "dose"], [7, 8, 0, 1, "blames"], [59, 60, 0, 1, "blames"]]
    record = {"tokens": ["word"] * 60, "entities": entities, "relations": relations}
    (path := tmp_path / "a.jsonl").write_text(json.dumps(record))
    found = json.loads(w2fgn("inspect", path, "--json")[1])["relations"]
    assert (found["count"], found["too_far"], found["window_size"]) == (3, 0, 60)
    bands = {kind: {band for band, n in row["by_distance"].items() if n} for kind, row in found["by_type"].items()}
    assert bands == {"dose": {"0"}, "blames": {"6-10", "51+"}}
    path.write_text(json.dumps(record | {"tokens": ["Word", "word", "word", "word", "."] * 12}))
    assert "windows of 32 words that overlap by 8: 1." in w2fgn("inspect", path, "--window_size", 32)[1]
