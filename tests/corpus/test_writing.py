import csv
import json

import pytest
from helpers import CORPUS, FLAT_CORPUS, document, keys, random_corpus, summary

from hf_w2fgn import load_corpus, write_corpus
from hf_w2fgn.core.errors import InputError


def accept_predictions(path):
    """What a reviewer does in Label Studio."""
    tasks = json.loads(path.read_bytes())
    path.write_text(json.dumps([{"data": task["data"], "annotations": task["predictions"]} for task in tasks]))


def without_spaces(row):
    """The text, and the characters of each entity, counted with no white space."""
    places = {offset: n for n, offset in enumerate(i for i, c in enumerate(row["text"]) if not c.isspace())}
    covered = [
        (entity["entity_group"], [places[i] for span in entity["spans"] for i in range(*span) if i in places])
        for entity in row["entities"]
    ]
    return "".join(row["text"].split()), sorted(covered)


@pytest.mark.parametrize("format", ["jsonl", "brat", "doccano", "label_studio"])
def test_seeded_corpora_come_back_exactly(tmp_path, format):
    corpus = random_corpus(0, 150)
    write_corpus(corpus, tmp_path / "out", format, allow_loss=True)
    if format == "label_studio":
        accept_predictions(tmp_path / "out")
    for row, back in zip(corpus, load_corpus(tmp_path / "out"), strict=True):
        held = [entity for entity in row["entities"] if format in ("jsonl", "brat") or len(entity["spans"]) == 1]
        assert (back["id"], back["text"], keys(back["entities"])) == (row["id"], row["text"], keys(held))


@pytest.mark.parametrize("format", ["w2ner", "columns", "bioes", "bmes"])
def test_seeded_corpora_come_back_through_tokens(tmp_path, caplog, format):
    corpus = random_corpus(1, 150)
    for row in corpus if format != "w2ner" else ():
        flat = []
        for entity in row["entities"]:
            flat += [entity] * (len(entity["spans"]) == 1 and (not flat or flat[-1]["end"] <= entity["start"]))
        row["entities"] = flat
    write_corpus(corpus, tmp_path / "out", format)
    back = load_corpus(tmp_path / "out")
    assert list(map(without_spaces, back)) == list(map(without_spaces, corpus))
    assert "will read back with other spacing" in caplog.text
    write_corpus(back, tmp_path / "again", format)
    assert (tmp_path / "again").read_bytes() == (tmp_path / "out").read_bytes()


def test_tag_schemes(tmp_path):
    for format, tags in {"columns": "BIIB", "bioes": "BIES", "bmes": "BMES"}.items():
        write_corpus([document("南京市长", ("big city", "南京市"), ("big city", "长"))], tmp_path / "out", format)
        assert [line[2] for line in (tmp_path / "out").read_text("utf-8").splitlines() if line] == list(tags)
        assert summary(load_corpus(tmp_path / "out")) == [("南京市长", [("big city", "南京市"), ("big city", "长")])]


def test_what_a_format_cannot_hold_is_refused_with_a_count_unless_allowed(tmp_path, caplog):
    for format, message in {
        "columns": "2 entities with a gap and 3 entities that overlap",
        "doccano": "2 entities",
    }.items():
        with pytest.raises(InputError, match=f"{format} cannot hold {message}.*--allow_loss"):
            write_corpus(CORPUS, tmp_path / "out", format)
    with pytest.raises(InputError, match="1 blank texts"):
        write_corpus([document(" ")], tmp_path / "out", "columns")
    with pytest.raises(InputError, match="white space in the type"):
        write_corpus([document("a", ("big city", "a"))], tmp_path / "out", "brat")
    assert not list(tmp_path.iterdir())
    write_corpus(CORPUS, tmp_path / "out", "columns", allow_loss=True)
    assert list(map(without_spaces, load_corpus(tmp_path / "out"))) == list(map(without_spaces, FLAT_CORPUS))
    assert "which are left out" in caplog.text


def test_brat_files_stay_in_a_new_folder_and_on_one_line(tmp_path):
    write_corpus([document("stiff\nneck", ("S", "stiff\nneck")) | {"id": "../up"}], tmp_path / "out", "brat")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["1.ann", "1.txt", "annotation.conf", "out"]
    assert (tmp_path / "out/1.ann").read_bytes() == b"T1\tS 0 5;6 10\tstiff neck\n"
    with pytest.raises(InputError, match="new or empty folder"):
        write_corpus(CORPUS, tmp_path / "out", "brat")


def test_csv_has_a_row_for_each_fragment_and_no_formula(tmp_path):
    corpus = [CORPUS[2], document('=SUM(1,"2")', ("@T", '=SUM(1,"2")')) | {"id": "+1"}]
    write_corpus(corpus, tmp_path / "out", "csv")
    assert (tmp_path / "out").read_bytes().startswith(b"\xef\xbb\xbfdocument_id,entity_number,fragment_number,")
    assert list(csv.reader((tmp_path / "out").read_text("utf-8").splitlines()))[1:] == [
        ["1", "1", "1", "Symptom", "0", "2", "左手", ""],
        ["1", "1", "2", "Symptom", "5", "7", "麻木", ""],
        ["1", "2", "1", "Symptom", "3", "7", "右脚麻木", ""],
        ["'+1", "1", "1", "'@T", "0", "11", '\'=SUM(1,"2")', ""],
    ]


def test_the_table_shows_kinds_and_gaps_and_no_control_characters(tmp_path):
    write_corpus([CORPUS[0], document("\x1b[2J")], tmp_path / "out", "table")
    lines = [" ".join(line.split()) for line in (tmp_path / "out").read_text("utf-8").splitlines()]
    assert lines[2] == "discontinuous 0-11 24-28 Symptom: Numbness in … toes"
    assert lines[-3:-1] == ["\\x1b[2J", "no entities"]
