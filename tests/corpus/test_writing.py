import json

import pytest
from helpers import CORPUS, FLAT_CORPUS, data_path, document, keys, random_corpus, summary

from hf_w2fgn import load_corpus, write_corpus
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.reading import Reading


def read_records(path, reading=None):
    return [document.to_dict() for document in read_corpus(path, reading)]


def accept_predictions(path):
    """What a reviewer does in Label Studio."""
    tasks = json.loads(path.read_bytes())
    path.write_text(json.dumps([{"data": task["data"], "annotations": task.get("predictions")} for task in tasks]))


def without_spaces(row):
    """The text, and the characters of each entity, counted with no white space."""
    places = {offset: n for n, offset in enumerate(i for i, c in enumerate(row["text"]) if not c.isspace())}
    covered = [
        (entity["entity_group"], [places[i] for span in entity["spans"] for i in range(*span) if i in places])
        for entity in row["entities"]
    ]
    return "".join(row["text"].split()), sorted(covered)


WHOLE = ["jsonl", "brat", "csv", "tsv", pytest.param("docbin", marks=pytest.mark.process)]  # spaCy is slow to import


def come_back(corpus, folder, format, **reading):
    path = folder / ("out.spacy" if format == "docbin" else "out")
    write_corpus(corpus, path, format, allow_loss=True, with_text=format in ("csv", "tsv"))
    if format == "label_studio":
        accept_predictions(path)
    return read_records(path, Reading(**reading))


@pytest.mark.parametrize("format", [*WHOLE, "doccano", "label_studio", "cluener", "cmeee", "w2ner"])
def test_seeded_corpora_come_back_exactly(tmp_path, format):
    corpus = random_corpus(0, 150)
    for row, back in zip(corpus, come_back(corpus, tmp_path, format), strict=True):
        held = [e for e in row["entities"] if format not in ("doccano", "cluener", "cmeee") or len(e["spans"]) == 1]
        assert (back["id"], back["text"], keys(back["entities"])) == (row["id"], row["text"], keys(held))


@pytest.mark.parametrize("format", ["columns", "bioes", "bmes"])
def test_seeded_corpora_come_back_through_tokens(tmp_path, caplog, format):
    corpus = random_corpus(1, 150)
    for row in corpus:
        flat = []
        for entity in row["entities"]:
            flat += [entity] * (len(entity["spans"]) == 1 and (not flat or flat[-1]["end"] <= entity["start"]))
        row["entities"] = flat
    write_corpus(corpus, tmp_path / "out", format, allow_loss=True)
    back = load_corpus(tmp_path / "out")
    assert list(map(without_spaces, back)) == list(map(without_spaces, corpus))
    assert "the spacing of" in caplog.text
    write_corpus(back, tmp_path / "again", format)
    assert (tmp_path / "again").read_bytes() == (tmp_path / "out").read_bytes()


@pytest.mark.parametrize(("name", "format"), [("a.CSV", "csv"), ("a.html", "html"), ("a.json", "jsonl")])
def test_without_a_format_the_suffix_names_it(tmp_path, name, format):
    write_corpus(CORPUS, tmp_path / name)
    write_corpus(CORPUS, tmp_path / "named", format)
    assert (tmp_path / name).read_bytes() == (tmp_path / "named").read_bytes()
    with pytest.raises(InputError, match=r"\.xml files are not written"):
        write_corpus(CORPUS, tmp_path / "a.xml")


def test_tag_schemes(tmp_path):
    for format, tags in {"columns": "BIIB", "bioes": "BIES", "bmes": "BMES"}.items():
        write_corpus([document("南京市长", ("big city", "南京市"), ("big city", "长"))], tmp_path / "out", format)
        assert [line[2] for line in (tmp_path / "out").read_text("utf-8").splitlines() if line] == list(tags)
        assert summary(load_corpus(tmp_path / "out")) == [("南京市长", [("big city", "南京市"), ("big city", "长")])]


def test_what_a_format_cannot_hold_is_refused_with_a_count_unless_allowed(tmp_path, caplog):
    for format, message in {
        "columns": "2 entities with a gap, 3 entities that overlap",
        "doccano": "2 entities",
    }.items():
        with pytest.raises(InputError, match=f"{format} cannot hold {message}.*--allow_loss"):
            write_corpus(CORPUS, tmp_path / "out", format)
    with pytest.raises(InputError, match="1 blank texts"):
        write_corpus([document(" ")], tmp_path / "out", "columns")
    with pytest.raises(InputError, match="white space in the type"):
        write_corpus([document("a", ("big\tcity", "a"))], tmp_path / "out", "pubtator")
    assert not list(tmp_path.iterdir())
    write_corpus(CORPUS, tmp_path / "out", "columns", allow_loss=True)
    assert list(map(without_spaces, load_corpus(tmp_path / "out"))) == list(map(without_spaces, FLAT_CORPUS))
    assert "which are left out" in caplog.text


def test_brat_files_stay_in_a_new_folder_and_on_one_line(tmp_path):
    write_corpus([document("stiff\nneck", ("S", "stiff\nneck")) | {"id": "../up"}], tmp_path / "out", "brat")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["1.ann", "1.txt", "1.w2fgn", "annotation.conf", "out"]
    assert read_corpus(tmp_path / "out")[0].id == "../up"
    assert (tmp_path / "out/1.ann").read_bytes() == b"T1\tS 0 5;6 10\tstiff neck\n"
    with pytest.raises(InputError, match="new or empty folder"):
        write_corpus(CORPUS, tmp_path / "out", "brat")


def test_the_table_shows_kinds_and_gaps_and_no_control_characters(tmp_path):
    write_corpus([CORPUS[0], document("\x1b[2J")], tmp_path / "out", "table")
    lines = [" ".join(line.split()) for line in (tmp_path / "out").read_text("utf-8").splitlines()]
    assert lines[2] == "discontinuous 0-11 24-28 Symptom: Numbness in … toes"
    assert lines[-3:-1] == ["\\x1b[2J", "no entities"]


def attributes(corpus):
    return [[entity.get("attributes") for entity in row["entities"]] for row in corpus]


@pytest.mark.parametrize("format", [*WHOLE, "label_studio"])
def test_attributes_come_back(tmp_path, format):
    row = document("no pain or fever, or rash", ("S", "pain"), ("S", "fever"), ("S", "rash"))
    row["entities"][0]["attributes"] = {"negated": True, "time": "long ago"}
    row["entities"][2]["attributes"] = {"time": "-1"}
    assert attributes(come_back([CORPUS[3], row], tmp_path, format)) == attributes([CORPUS[3], row])


@pytest.mark.parametrize("format", ["brat", "csv", "label_studio"])
def test_a_real_corpus_keeps_its_attributes(tmp_path, format):
    corpus = read_records(data_path("corpora/negex/dev.jsonl"))
    assert sum("negated" in (names or ()) for row in attributes(corpus) for names in row) == 78
    assert attributes(come_back(corpus, tmp_path, format)) == attributes(corpus)


@pytest.mark.parametrize("format", [*WHOLE[:2], WHOLE[-1], "doccano", "label_studio", "cluener", "cmeee"])
def test_a_text_that_nobody_annotated_does_not_become_a_negative_example(tmp_path, caplog, format):
    corpus = [{"text": "unread", "entities": None}, CORPUS[3], CORPUS[4], {"text": "unread too"}]
    assert summary(come_back(corpus, tmp_path, format)) == summary(CORPUS[3:5])
    assert "2 documents that nobody" in caplog.text


@pytest.mark.parametrize("format", ["columns", "w2ner", "csv"])
def test_a_format_that_cannot_tell_it_from_one_refuses_it(tmp_path, format):
    with pytest.raises(InputError, match="1 texts that nobody annotated"):
        write_corpus([CORPUS[3], {"text": "a", "entities": None}], tmp_path / "out", format, with_text=format == "csv")


@pytest.mark.parametrize("label", ["Place Name", "A|B", "C++", "A,B", "PER|B-LOC", "Type O", "a\tb", "X-B"])
def test_a_type_comes_back_from_a_column_file_or_is_refused(tmp_path, label):
    corpus = [document("Old Tarn", (label, "Old Tarn"))]
    if label in ("PER|B-LOC", "Type O", "a\tb"):
        with pytest.raises(InputError, match="--rename_types"):
            come_back(corpus, tmp_path, "columns")
    else:
        assert summary(come_back(corpus, tmp_path, "columns")) == summary(corpus)


def test_the_leaderboards_forms(tmp_path):
    corpus = [document("她在南京大学", ("ORG", "南京大学"), ("LOC", "南京")) | {"id": 3}]
    write_corpus(corpus, tmp_path / "out", "cluener")
    labels = {"LOC": {"南京": [[2, 3]]}, "ORG": {"南京大学": [[2, 5]]}}
    assert json.loads((tmp_path / "out").read_bytes()) == {"id": 3, "text": "她在南京大学", "label": labels}
    write_corpus(corpus, tmp_path / "out", "cmeee")
    entity = {"start_idx": 2, "end_idx": 3, "type": "LOC", "entity": "南京"}
    assert json.loads((tmp_path / "out").read_bytes())[0]["entities"][0] == entity


@pytest.mark.parametrize("format", [WHOLE[0], WHOLE[-1], "doccano", "label_studio", "cluener", "cmeee", "w2ner"])
def test_annotated_types_come_back(tmp_path, format):
    corpus = [CORPUS[3] | {"annotated_types": types} for types in (["LOC"], [])]
    assert [row["annotated_types"] for row in come_back(corpus, tmp_path, format)] == [["LOC"], []]


@pytest.mark.parametrize("format", [WHOLE[0], WHOLE[-1]])
def test_codes_and_relations_come_back(tmp_path, format):
    row = document("aspirin 81 mg", ("Drug", "aspirin"), ("Dose", "81 mg"))
    dose = {"type": "dose", "entity_group": "Dose", "word": "81 mg", "spans": [[8, 13]]}
    row["entities"][0] |= {"code": "B01", "code_name": "salicylate", "code_score": 0.5, "relations": [dose]}
    assert come_back([row], tmp_path, format)[0]["entities"] == row["entities"]


@pytest.mark.process
def test_a_docbin_as_spacy_sees_it_and_as_spacy_writes_it(tmp_path, caplog):
    import spacy

    nlp = spacy.blank("en")
    caplog.set_level("INFO")
    write_corpus(CORPUS[:1], tmp_path / "a.spacy", "docbin")
    (doc,) = spacy.tokens.DocBin().from_disk(tmp_path / "a.spacy").get_docs(nlp.vocab)
    assert [span.text for span in doc.ents] == ["Numbness in fingers", "toes"] and len(doc.spans["w2fgn"]) == 4
    assert "2 entities overlap or have gaps" in caplog.text

    docs = [nlp("Bank of Tarn  shut"), nlp("unread")]
    docs[0].ents, docs[0].spans["sc"] = [docs[0].char_span(0, 12, "ORG")], [docs[0].char_span(8, 12, "LOC")]
    linked = nlp("Ina left Tarn")
    linked.ents = [linked.char_span(0, 3, "PER", "NIL"), linked.char_span(9, 13, "LOC", "Q7")]
    linked.user_data["._.", "rel", None, None] = {(0, 2): {"left": 1.0, "likes": 0.0}, (1, 2): {"left": 1.0}}
    spacy.tokens.DocBin(docs=[linked], store_user_data=True).to_disk(tmp_path / "b.spacy")
    ina, tarn = read_corpus(tmp_path / "b.spacy")[0].entities
    assert (ina.code, tarn.code, [(link.type, link.word) for link in ina.relations]) == (None, "Q7", [("left", "Tarn")])
    assert "1 relations that join no two" in caplog.text
    spacy.tokens.DocBin(docs=docs).to_disk(tmp_path / "a.spacy")
    assert summary(read_records(tmp_path / "a.spacy")) == [(docs[0].text, [("ORG", "Bank of Tarn"), ("LOC", "Tarn")])]
    assert summary(read_records(tmp_path / "a.spacy", Reading(label_column="sc")))[0][1] == [("LOC", "Tarn")]
    (tmp_path / "a.spacy").write_bytes((tmp_path / "a.spacy").read_bytes()[:-9])
    with pytest.raises(InputError, match="not a whole one"):
        read_corpus(tmp_path / "a.spacy")
