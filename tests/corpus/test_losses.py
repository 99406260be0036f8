"""A format writes all that it can hold, so that it reads back as it was, and refuses only the rest."""

import json
import random
from functools import partial

import pytest
from helpers import data_path, document, random_corpus

from hf_w2fgn import write_corpus
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus, read_every_document
from hf_w2fgn.corpus.reading import Reading
from hf_w2fgn.corpus.writing import WRITERS

TABLES = ("csv", "tsv", "xlsx", "parquet")
STRINGS = ["D01", "007", "MESH:D01|B2", "code:x", "a b", "症状", "-1", "a|", "=1", "{x", "a\tb\nc", "a\u2028b", " a"]
TYPED = [7, 0.5, False, ["a", 1], {"b": None}]
DETAILS = ("attributes", "code", "code_name", "relations", "entity_fields")
FEATURES = ("spacing", "overlaps", "gaps", "id", "fields", "annotated_types", "unannotated", "types", *DETAILS)
LACKS = {  # the only features for which a format may refuse a corpus
    **dict.fromkeys(["jsonl", "brat", "docbin", "label_studio"], frozenset()),
    **dict.fromkeys(TABLES, frozenset({"unannotated"})),
    **dict.fromkeys(["cluener", "cmeee"], frozenset({"gaps", *DETAILS})),
    **dict.fromkeys(["columns", "bioes", "bmes"], frozenset(FEATURES) - {"types"}),
    "pubtator": {*FEATURES, "odd_values"} - {"overlaps", "id", "types", "code"},
    "doccano": {"gaps"},
    "w2ner": {"relations", "unannotated"},
}


def rich_corpus(seed, has, typed=True):
    """A few documents that carry those features, with random values."""
    generator = random.Random(seed)
    pick, strings = generator.choice, STRINGS if "odd_values" in has else STRINGS[:3]
    values = strings + TYPED * typed
    corpus = random_corpus(seed, 4) if "spacing" in has else []
    if "overlaps" not in has:
        corpus = [row | {"entities": row["entities"][:1]} for row in corpus]
    for number in range(len(corpus), 5):
        words = [f"doc{number}", "stiff", "neck", "and", "aspirin", "today"]
        mentions = [("Symptom", "stiff neck"), ("Drug", "aspirin")] + [("Body", "neck")] * ("overlaps" in has)
        corpus.append(document(" ".join(words), *mentions))
        corpus[-1]["entities"] += [{"entity_group": "Symptom", "spans": [[5, 10], [28, 33]]}] * ("gaps" in has)
    for number, row in enumerate(corpus):
        entities = [entity for entity in row["entities"] if "gaps" in has or len(entity["spans"]) == 1]
        entities = list({(entity["entity_group"], str(entity["spans"])): entity for entity in entities}.values())
        row.pop("id", None)
        ids = [f"n{number}", f"ward/{number}.txt", f"0{number}"] + [f"a b|{number}"] * ("odd_values" in has)
        row |= {"id": pick(ids)} if "id" in has else {}
        row |= {pick(["ward", "病区"]): pick(values)} if "fields" in has else {}
        row |= {"annotated_types": pick([[], ["Drug"]])} if "annotated_types" in has else {}
        for entity in entities:
            entity["entity_group"] += pick([" 2", ".NAM", "症"]) if "types" in has else ""
        for entity in (entity for entity in entities if generator.random() < 0.7):
            entity["score"] = 0.5
            if "attributes" in has:
                entity["attributes"] = {pick(["negated", "label", "时 间"]): pick([True, False, "negated", *strings])}
            entity |= {name: pick(strings) for name in ("code", "code_name") if name in has}
            entity |= {pick(["note", "source"]): pick(values)} if "entity_fields" in has else {}
            for other in generator.choices(entities, k=3) if "relations" in has else ():
                link = {"type": pick(["dose", "has part", "部位"]), "entity_group": other["entity_group"]}
                entity.setdefault("relations", []).append(link | {"spans": other["spans"]})
        row["entities"] = None if "unannotated" in has and number == 1 else entities
    return corpus


def come_back(corpus, path, format, **options):
    path = path.with_suffix(WRITERS[format].suffix)
    write_corpus(corpus, path, format, with_text=format in TABLES, **options)
    if format == "label_studio":  # as when its predictions are made annotations unseen
        tasks = json.loads(path.read_bytes())
        path.write_text(json.dumps([{"data": task["data"], "annotations": task.get("predictions")} for task in tasks]))
    return read_every_document(path, Reading())


def facts(documents, with_ids=True):
    """All but scores, tokens, false flags and the order. A format may number documents that have no id."""
    found = []
    for doc in documents:
        fields = {name: value for name, value in doc.fields.items() if value is not None and (with_ids or name != "id")}
        entities = [
            (e.key, sorted(e.set_attributes.items()), e.code, e.code_name, sorted(e.relations), e.fields)
            for e in doc.entities
        ]
        found.append((doc.text, doc.annotated_types, fields, entities, doc.annotated))
    return sorted(found, key=lambda row: (row[0], str(row[2].get("id")), str(row[3])))


SLOWER = {"docbin": pytest.mark.process, **dict.fromkeys([*TABLES[1:], "bioes", "bmes"], pytest.mark.heavy)}


EVERY_FORMAT = [pytest.param(name, marks=SLOWER.get(name, ())) for name in WRITERS if name not in ("html", "table")]


def feature_sets(features):
    """None, each alone, all, and a few of them together."""
    generator = random.Random(0)
    mixed = [generator.sample(FEATURES, size) for size in (2, 2, 4, 4, 4, 8, 8)]
    chosen = [[], *([feature] for feature in FEATURES), FEATURES, FEATURES, *mixed]
    return [{*names, "odd_values"} & features for names in chosen]


@pytest.mark.parametrize("format", EVERY_FORMAT)
def test_what_a_format_holds_is_written_and_reads_back_equal(tmp_path, format):
    for seed, has in enumerate(feature_sets({*FEATURES, "odd_values"} - LACKS[format])):
        corpus = rich_corpus(seed, has, typed=format not in TABLES)
        back = come_back(corpus, tmp_path / f"out{seed}", format)
        assert facts(back, "id" in has) == facts(read_every_document(corpus, Reading("jsonl"))), has


@pytest.mark.parametrize("format", [format for format in EVERY_FORMAT if LACKS[format.values[0]]])
def test_a_corpus_is_refused_exactly_if_something_would_be_lost(tmp_path, format):
    refused = []
    for seed, has in enumerate(feature_sets({*FEATURES, "odd_values"})):
        if not has & LACKS[format]:
            continue
        corpus = rich_corpus(seed, has, typed=format not in TABLES)
        back = come_back(corpus, tmp_path / f"lossy{seed}", format, allow_loss=True)
        assert len(back) >= 4, has
        write = partial(write_corpus, corpus, tmp_path / f"out{seed}", format, with_text=format in TABLES)
        if facts(back, "id" in has) == facts(read_every_document(corpus, Reading("jsonl"))):
            write()
        else:
            with pytest.raises(InputError, match="--allow_loss"):
                write()
            assert not (tmp_path / f"out{seed}").exists()
            refused.append(has - {"odd_values"})
    assert all({feature} in refused for feature in LACKS[format] - {"odd_values"})


@pytest.mark.parametrize(
    ("format", "of_document", "of_entity", "named"),
    [
        ("columns", {"id": 1}, {}, "the ids of 1 documents"),
        ("columns", {"ward": "A", "bed": None}, {}, "the fields ['ward'] of 1 documents"),
        ("columns", {"text": "sore neck."}, {}, "the spacing of 1 texts"),
        ("bmes", {"annotated_types": []}, {}, "the annotated_types that mark the labels of 1 documents as incomplete"),
        ("bioes", {}, {"attributes": {"negated": True}}, "the attributes of 1 entities"),
        ("cluener", {}, {"code": "D1"}, "the codes of 1 entities"),
        ("cmeee", {}, {"by": "Ina"}, "the fields ['by'] of 1 entities"),
        ("w2ner", {}, {"relations": [{"type": "in", "entity_group": "B", "start": 5, "end": 9}]}, "1 relations"),
        ("pubtator", {}, {"code": "D1", "code_name": "ache"}, "the code names of 1 entities"),
        ("pubtator", {"text": "sore\nneck", "id": "a b"}, {}, "the ids of 1 documents and the spacing of 1 texts"),
        ("brat", {"text": "\ufeffore neck"}, {"word": None}, "the spacing of 1 texts"),
        (
            "label_studio",
            {},
            {"relations": [{"type": "same entity", "entity_group": "B", "spans": [[5, 9]]}]},
            "1 relations",
        ),
    ],
)
def test_each_loss_is_named_and_counted(tmp_path, caplog, format, of_document, of_entity, named):
    row = document("sore neck", ("S", "sore"), ("B", "neck")) | of_document
    row["entities"][0] |= of_entity
    with pytest.raises(InputError) as refusal:
        write_corpus([row], tmp_path / "out", format)
    assert str(refusal.value) == f"{format} cannot hold {named}. Write jsonl, or pass --allow_loss to drop them."
    (back,) = come_back([row], tmp_path / "out", format, allow_loss=True)
    assert [entity.label for entity in back.entities] == ["S", "B"] and f"{named}, which are left out" in caplog.text


def test_scores_tokens_false_flags_and_copies_of_the_text_are_no_reason_to_refuse(tmp_path, caplog):
    row = document("sore neck", ("S", "sore")) | {"words": [[0, 4], [5, 9]], "note": "sore neck"}
    row["entities"][0] |= {"score": 0.9, "attributes": {"negated": False}, "text": "sore", "relations": []}
    write_corpus([row], tmp_path / "out", "columns")
    assert (tmp_path / "out").read_text() == "sore\tB-S\nneck\tO\n\n"
    assert caplog.messages == ["columns has no place for the scores of 1 entities."]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "formats"),
    [("bc5cdr/dev.pubtator.gz", ["pubtator", "brat"]), ("conll04/dev.json.gz", ["brat", "doccano", "label_studio"])],
)
def test_real_codes_and_relations_come_back(tmp_path, name, formats):
    corpus = read_corpus(data_path("corpora", name))
    entities = [entity for doc in corpus for entity in doc.entities]
    counts = sum(bool(entity.code) for entity in entities), sum(len(entity.relations) for entity in entities)
    assert counts == ((9532, 0) if "bc5cdr" in name else (0, 343))
    for format in formats:
        back = come_back([doc.to_dict() for doc in corpus[:150]], tmp_path / format, format)
        assert facts(back, corpus[0].id is not None) == facts(corpus[:150])
