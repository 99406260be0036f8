import json
import pickle
from pathlib import Path

import pyarrow
import pytest

from hf_w2fgn import W2FGNProcessor, apply_cues, load_corpus, load_pipeline, load_terms, tag_batches, write_corpus
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.training.data.windows import WindowDataset

ALL = ["negated", "uncertain", "family", "time"]
NEGATED = {"negated": True}


def note(text="No rash or fever.", first=None, **fields):
    entities = [
        {"entity_group": "Sign", "start": text.index(word), "end": text.index(word) + len(word)}
        for word in ("rash", "fever")
    ]
    entities[0] |= {"attributes": first} if first else {}
    return {"text": text, "entities": entities, **fields}


def attributes(document):
    return [entity.get("attributes") for entity in document["entities"]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("terms.csv").write_text("term,type,code\nrash,Sign,R21\nfever,Sign,R50\n")
    Path("notes.txt").write_text("No rash, but fever.\n")
    Path("german.csv").write_text("Cue;Attribute;Direction\n{kein|keine};Negated;Forward\n\naber;;end\n")


def test_a_document_says_what_cues_decided():
    (cued,) = apply_cues([note(ward="A")])
    assert (attributes(cued), cued["cued_attributes"], cued["ward"]) == ([NEGATED] * 2, ALL, "A")
    assert apply_cues(cued) == cued == next(apply_cues(iter([note(ward="A")])))
    assert apply_cues({"text": "No rash", "entities": None}) == {"text": "No rash", "entities": None}


def test_a_judgement_outranks_cues_even_where_it_is_false():
    cued = apply_cues(note("Mother has no rash or fever.", judged_attributes=["negated"]))
    assert (attributes(cued), cued["cued_attributes"]) == ([{"family": True}] * 2, ALL[1:])
    assert attributes(apply_cues(note(first={"negated": False}))) == [{"negated": False}, NEGATED]


@pytest.mark.parametrize("words", ["1", "1.0"])
def test_a_scope_of_one_word(words):
    Path("short.csv").write_text(f"cue,attribute,direction,words\nno,negated,forward,{words}\n")
    assert attributes(apply_cues(note("No new rash. No sign of fever."), "short.csv")) == [NEGATED, None]


def test_another_table_replaces_what_cues_gave_and_nothing_else():
    cued = apply_cues(note(first=NEGATED))
    assert attributes(apply_cues(cued, "german.csv")) == [NEGATED, None]
    german = apply_cues(note("Kein rash aber fever"), "german.csv")
    assert attributes(german) == [NEGATED, None] == attributes(load_terms("terms.csv").link(german))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("cue,attribute\nno,negated", "needs the columns"),
        ("cue,attribute,direction\nno,negated,left", "line 2: the direction"),
        ("cue,attribute,direction\nno,,forward", "the attribute"),
        ("cue,attribute,direction,words\nno,negated,forward,few", "whole number"),
        ("cue,attribute,direction\n{no|not,negated,forward", "close each brace"),
        ("cue,attribute,direction\n" + "{a|b}" * 40 + ",negated,forward", "from 1 to 10,000"),
    ],
)
def test_a_wrong_table(rows, message):
    Path("wrong.csv").write_text(rows)
    with pytest.raises(InputError, match=message):
        apply_cues([], "wrong.csv")


@pytest.mark.parametrize(
    ("flags", "first"),
    [
        ("label notes.txt --terms terms.csv", None),
        ("label notes.txt --terms terms.csv --cues", NEGATED),
        ("label notes.txt --terms terms.csv --cues german.csv", None),
        ("link found.jsonl --terms terms.csv", NEGATED),
        ("link found.jsonl --terms terms.csv --no_cues", None),
    ],
)
def test_commands(w2fgn, flags, first):
    write_corpus([note("No rash, but fever.")], "found.jsonl")
    assert attributes(json.loads(w2fgn(*flags.split())[1])) == [first, None]


def test_an_output_that_cannot_hold_attributes_gets_no_cues_unless_they_are_asked_for(w2fgn):
    write_corpus([note(id="1")], "found.jsonl")
    command = ["link", "found.jsonl", "--terms=terms.csv", "--output=out.pubtator", "--allow_loss"]
    assert "attributes" not in w2fgn(*command)[2]
    assert "the attributes of 2 entities" in w2fgn(*command[:-1], "--cues")[2]


def test_every_interface_has_them_with_link(checkpoint, w2fgn):
    lists, text = {"terms": "terms.csv", "link": "terms.csv"}, "No rash, but fever."

    def signs(entities):
        return [entity.get("attributes") for entity in entities if entity["entity_group"] == "Sign"]

    options = {"allow_overlaps": True}
    assert signs(load_pipeline(checkpoint, **lists)(text, **options)) == [NEGATED, None]
    assert signs(load_pipeline(checkpoint, **lists, cues=False)(text, **options)) == [None, None]
    assert signs(load_pipeline(checkpoint, terms="terms.csv", cues=True)(text, **options)) == [NEGATED, None]
    output = w2fgn("predict", checkpoint, "notes.txt", "--terms=terms.csv", "--link=terms.csv", "--allow_overlaps")[1]
    assert signs(json.loads(output)["entities"]) == [NEGATED, None]
    tag = pickle.loads(pickle.dumps(tag_batches(checkpoint, **lists, **options)))
    rows = [
        row for row in tag(pyarrow.table({"id": ["a"], "text": [text]})).to_pylist() if row["entity_group"] == "Sign"
    ]
    assert [(row["attributes.negated"], row["attributes.time"]) for row in rows] == [(True, None), (False, None)]


@pytest.mark.parametrize("format", ["jsonl", "brat", "doccano", "label_studio", "w2ner", "docbin", "csv"])
def test_flags_from_cues_are_not_taught_until_people_have_checked_them(encoder, format):
    write_corpus([apply_cues(note())], "corpus", format, with_text=format == "csv")
    if format == "label_studio":  # accepted by a script, with no lead time
        Path("corpus").write_text(Path("corpus").read_text().replace('"predictions"', '"annotations"'))
    processor = W2FGNProcessor.from_encoder_pretrained(encoder, [note()])
    processor.attributes = {"negated": [True]}
    for checked in (False, True):
        dataset = WindowDataset(load_corpus("corpus", format=format, fully_annotated=checked), processor)
        assert len(list(dataset.taught())) == 2
        assert [entity.attributes for entity in dataset.windows[0].judged] == [(("negated", True),)] * 2 * checked


def test_training_on_only_flags_from_cues_says_what_to_do(w2fgn, encoder):
    write_corpus([apply_cues(note())] * 3, "cued.jsonl")
    flags = ["--train_file=cued.jsonl", "--attributes=negated", "--output_dir=run", f"--model_name_or_path={encoder}"]
    status, _, log = w2fgn("train", *flags)
    assert status == 2 and "--fully_annotated" in log
