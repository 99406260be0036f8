import csv
import html
import json
import random
import shutil
import tempfile
import zipfile
from datetime import date, datetime

import pandas as pd
import pytest
from helpers import CORPUS, ROOT, document, random_corpus
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from hf_w2fgn import list_errors, write_corpus
from hf_w2fgn.core.documents import read_documents
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.dataframes import to_dataframe
from hf_w2fgn.corpus.formats import entity_table_writing
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.writing import render_corpus

FORMATS = ["csv", "tsv", "xlsx", "parquet"]
FIXED = ["document_id", "entity_number", "entity_group", "start", "end", "text", "score", "spans"]
FIXED += ["code", "code_name", "code_score"]


def dosed():
    text = "Seen today. Took aspirin 81 mg or 1 g. No rash."
    row = document(text, ("Drug", "aspirin"), ("Dose", "81 mg"), ("Dose", "1 g"), ("Symptom", "rash"))
    drug, *doses, rash = row["entities"]
    named = [{"type": "dose"} | {name: dose[name] for name in ("entity_group", "word", "spans")} for dose in doses]
    drug |= {"score": 0.75, "code": "001", "code_name": "=salicylate", "code_score": 1.0, "identifier": "D001241"}
    drug["relations"] = [named[0] | {"score": 0.5}, named[1]]
    rash["attributes"] = {"negated": True, "time": "past"}
    return row | {"id": "007", "ward": "=B", "score": "high"}


def written(corpus, folder, format, **options):
    write_corpus(corpus, folder / f"out.{format}", format, **options)
    return folder / f"out.{format}"


def cells(path):
    """The rows as another program reads them, with None for an empty cell."""
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    if path.suffix == ".xlsx":
        header, *rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    else:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t")
    return [{name: None if cell == "" else cell for name, cell in zip(header, row, strict=True)} for row in rows]


def records(origin):
    return [doc.to_dict() for doc in read_corpus(origin)]


def test_a_row_is_a_whole_entity():
    frame = to_dataframe(CORPUS)
    assert list(frame.columns) == FIXED and len(frame) == sum(len(row["entities"]) for row in CORPUS)
    assert frame[frame.document_id == 3][["entity_number", "text", "start", "end", "spans"]].values.tolist() == [
        [1, "左手 麻木", 0, 7, "[[0, 2], [5, 7]]"],
        [2, "右脚麻木", 3, 7, "[[3, 7]]"],
    ]
    assert list(to_dataframe([]).columns) == FIXED


def test_every_format_has_the_same_table(tmp_path):
    table = cells(written([dosed()], tmp_path, "parquet", context="sentence"))
    assert list(table[0].items()) == [
        *zip(FIXED, ["007", 1, "Drug", 17, 24, "aspirin", 0.75, "[[17, 24]]", "001", "=salicylate", 1], strict=True),
        *{"attributes.negated": False, "attributes.time": None, "entity.identifier": "D001241"}.items(),
        *{"relations.dose": "81 mg | 1 g", "relation_scores.dose": "0.500 | ?"}.items(),
        *{"sentence": "Took aspirin 81 mg or 1 g.", "ward": "=B", "source_score": "high"}.items(),
    ]
    assert [table[3][name] for name in ("attributes.negated", "relations.dose", "sentence")] == [True, None, "No rash."]
    pd.testing.assert_frame_equal(to_dataframe([dosed()], "sentence"), pd.read_parquet(tmp_path / "out.parquet"))
    assert cells(written([dosed()], tmp_path, "xlsx", context="sentence")) == table
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    spelt = [{name: json.dumps(cell).strip('"').replace("=", "'=") for name, cell in row.items()} for row in table]
    for format in ("csv", "tsv"):
        rows = cells(written([dosed()], tmp_path, format, context="sentence"))
        assert [{name: cell or "null" for name, cell in row.items()} for row in rows] == spelt
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfdocument_id,")


@pytest.mark.parametrize("format", FORMATS)
def test_it_reads_back_whole_with_its_texts(tmp_path, format):
    odd = document('\'=1 \x01_x0041_\r\n\t"😀" ', ("@T", "'=1")) | {"id": "+1", "-x": "'@", "tags": ["a", {"b": 1}]}
    odd |= {"source_code": "s", "code": "c", "entity.x": "e", "relations": "r", "annotated_types": ["@T"]}
    odd["entities"][0]["attributes"] = {"negated": False}
    corpus = [dosed() | {"note": dosed()["text"]}, odd, odd, document("") | {"id": "e"}, document("12") | {"id": "e"}]
    corpus.append(document(" ") | {"id": "blank"})
    assert records(written(corpus, tmp_path, format, with_text=True, context="sentence")) == records(corpus)
    with pytest.raises(InputError, match="--with_text"):
        read_corpus(written(corpus, tmp_path, format))


@pytest.mark.parametrize("format", FORMATS)
def test_seeded_corpora_read_back(tmp_path, format):
    corpus = [row | {"id": str(row["id"])} for row in random_corpus(2, 60)]
    assert records(written(corpus, tmp_path, format, with_text=True)) == records(corpus)


def test_a_frame_reads_back_sorted_or_filtered():
    corpus = [row | {"id": number} for number, row in enumerate([*CORPUS, dosed()])]
    frame = to_dataframe(corpus, with_text=True)
    order = random.Random(0).sample(range(len(frame)), len(frame))
    assert sorted(records(frame.iloc[order]), key=lambda row: row["id"]) == records(corpus)
    (drug, *_) = records(frame[frame.text != "81 mg"])[-1]["entities"]
    assert [relation["word"] for relation in drug["relations"]] == ["1 g"]
    with pytest.raises(InputError, match="no row of the document 6 has its text"):
        read_corpus(frame[frame.text != "aspirin"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",25,30,", ",x,30,", 'line 3: the column "start" needs a number'),
        (",25,30,", ",26,30,", "line 3: .*do not bound"),
        (',"[[25, 30]]"', ',"[[25, 30]"', 'line 3: the column "spans" needs a list'),
        (",30,81 mg,", ",30,18 mg,", "line 3: .*its offsets hold '81 mg'"),
    ],
)
def test_a_wrong_edit_is_refused_at_its_line(tmp_path, old, new, message):
    path = written([dosed()], tmp_path, "csv", with_text=True)
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        read_corpus(path)


def test_it_reads_as_a_spreadsheet_saves_it(tmp_path):
    frame = to_dataframe([dosed()], with_text=True).drop(columns=["start", "end"])
    frame.to_csv(tmp_path / "a.csv", sep=";", decimal=",", na_rep=" ", index=False)
    assert ";0,75;" in (tmp_path / "a.csv").read_text("utf-8") and records(tmp_path / "a.csv") == records([dosed()])


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_the_tables_of_release_0_2_0_open_whole(tmp_path, suffix):
    path = ROOT / f"tests/formats/tables/0.2.0.{suffix}"
    assert records(path) == records(path.with_suffix(".jsonl"))
    lines = path.read_bytes().splitlines(keepends=True)
    (tmp_path / path.name).write_bytes(b"".join([*lines[:3], lines[4], lines[3], *lines[5:]]))
    with pytest.raises(InputError, match="line 4: the rows are not in the order"):
        read_corpus(tmp_path / path.name)


def test_the_text_stays_out_under_any_name():
    row = document("Ann Lee, 555 0100, has a rash.", ("Symptom", "rash"))
    text = row["text"]
    row |= {"note": text, "raw": f"<p>{text}</p>\n", "tokens": text.split(), "meta": {"body": text}, "ward": "A"}
    row["entities"][0] |= {"context": text, "lemma": "rash"}
    short = document("rash", ("Symptom", "rash")) | {"note": "rash", "ward": "rash clinic"}
    short["entities"][0]["lemma"] = "rash"
    frame = to_dataframe([row, short])
    assert frame.iloc[:, len(FIXED) :].to_dict("list") == {"entity.lemma": ["rash"] * 2, "ward": ["A", "rash clinic"]}


def test_ids_and_fields_keep_their_types(tmp_path):
    fields = {"id": 2**60 + 1, "age": 7, "seen": datetime(2024, 1, 2, 3, 4), "born": date(1980, 5, 6), "ok": True}
    fields |= {"old": date(1890, 1, 1), "weight": 70, "mixed": 1, "huge": 2**70}
    corpus = [CORPUS[3] | fields, CORPUS[3] | {"id": 2, "weight": 70.5, "mixed": "a"}]
    expected = {"document_id": fields.pop("id"), **fields, "mixed": "1", "huge": str(2**70)}
    first, second = cells(written(corpus, tmp_path, "parquet"))
    assert expected.items() <= first.items() and (second["age"], second["weight"]) == (None, 70.5)
    first, second = cells(written(corpus, tmp_path, "xlsx"))
    assert (expected | {"document_id": str(2**60 + 1), "old": "1890-01-01"}).items() <= first.items()
    assert second["document_id"] == 2


@pytest.mark.parametrize(
    ("text", "mention", "sentence"),
    [
        ("Well. Dr. Lee saw a rash on day 2.5 only. Then none.", "rash", "Dr. Lee saw a rash on day 2.5 only."),
        ("无发热?左手麻木！！好转。", "麻木", "左手麻木！！"),
        ("Symptoms:\n- cough\n- rash\n- fever", "rash", "- rash"),
        ("Well. She has had a\nrash for a week. Well.", "rash", "She has had a rash for a week."),
        ("Seen by Lee. Take it b.i.d. for pain. Bye.", "pain", "Take it b.i.d. for pain."),
        ("took it. got a rash. stopped", "rash", "got a rash."),
        ("One. It hurts. A lot. Two.", "hurts. A lot", "It hurts. A lot."),
        ("a" * 600 + " rash " + "b" * 600, "rash", f"…{'a' * 499} rash {'b' * 499}…"),
    ],
    ids=["stops", "chinese", "list", "wrapped", "dotted", "lower", "across", "endless"],
)
def test_the_sentence(text, mention, sentence):
    assert to_dataframe([document(text, ("S", mention))], "sentence").sentence.tolist() == [sentence]


def test_what_excel_cannot_hold_is_refused_unless_allowed(tmp_path, monkeypatch, caplog):
    path = written([CORPUS[3] | {"more": "😀" * 16383 + "a"}], tmp_path, "xlsx", with_text=True)
    before, long = path.read_bytes(), [CORPUS[3] | {"id": "n1", "more": "😀" * 16384}]
    with pytest.raises(InputError, match=r"32,767 characters in the column more, which document 'n1'.*--allow_loss"):
        written(long, tmp_path, "xlsx", with_text=True)
    monkeypatch.setattr(entity_table_writing, "EXCEL_ROWS", 3)
    with pytest.raises(InputError, match="more than 3 rows"):
        written(CORPUS, tmp_path, "xlsx")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
    rows = cells(written(long + CORPUS[:1], tmp_path, "xlsx", allow_loss=True, with_text=True))
    assert (len(rows), rows[0]["more"]) == (3, "😀" * 16383)
    assert "more, so 1 are cut off" in caplog.text and "3 rows, so 2 are cut off" in caplog.text


def test_parquet_is_written_in_groups(tmp_path, monkeypatch):
    whole = cells(written(CORPUS, tmp_path, "parquet"))
    monkeypatch.setattr(entity_table_writing, "GROUP_SIZE", 250)
    assert cells(path := written(CORPUS, tmp_path, "parquet")) == whole
    assert parquet.read_metadata(path).num_row_groups > 2


def test_a_late_column_on_a_pipe_is_refused_unless_allowed(monkeypatch, caplog):
    def printed(corpus, **options):
        return list(csv.DictReader(render_corpus(read_documents(corpus), "csv", endless=True, **options)))

    monkeypatch.setattr(entity_table_writing, "PIPE_LOOK_AHEAD", 1)
    rows = printed([CORPUS[3] | {"age": 1}, CORPUS[3] | {"age": "old", "ward": None}])
    assert [(row["document_id"], row["age"]) for row in rows] == [("1", "1"), ("2", "old")]
    with pytest.raises(InputError, match=r"Document 2 needs the columns \['ward'\].*--allow_loss"):
        printed([CORPUS[3], CORPUS[3] | {"ward": "A"}])
    assert len(printed([CORPUS[3], CORPUS[3] | {"ward": "A"}], allow_loss=True)) == 2 and "['ward']" in caplog.text


def test_the_commands_write_tables(w2fgn, corpus_file, tmp_path):
    (tmp_path / "in.csv").write_text("id,note,ward\n007,左手 and Toes,A\n", "utf-8")
    flags = ["--text_column", "note", "--context", "sentence", "--output", tmp_path / "a.xlsx"]
    assert w2fgn("predict", ROOT / "tests/formats/exports/2", tmp_path / "in.csv", *flags)[0] == 0
    row = cells(tmp_path / "a.xlsx")[0]
    assert (row["document_id"], row["sentence"], row["ward"], "note" in row) == ("007", "左手 and Toes", "A", False)
    assert w2fgn("split", corpus_file, tmp_path / "parts", "--folds=2", "--to=parquet", "--with_text")[0] == 0
    assert sum(len(read_corpus(path)) for path in tmp_path.glob("parts/*/dev.parquet")) == len(CORPUS)
    for flags, message in {("--context=sentence",): "--context needs", ("--to=xlsx",): "cannot be printed"}.items():
        status, _, err = w2fgn("convert", corpus_file, "-", *flags)
        assert (status, message in err) == (2, True)


@pytest.mark.parametrize("name", ["id", "ID", "Id"])
def test_the_column_of_ids_may_be_in_any_letter_case(name):
    entities = [{"entity_group": "Drug", "start": 0, "end": 7}]
    assert list(to_dataframe([{name: "007", "text": "aspirin", "entities": entities}])["document_id"]) == ["007"]


NOTE = "Mr Hale has HIV, BP <120 & >80.\nHe takes aspirin，每日一次。"
COPIES = {
    "html": "".join(f"<p class='note'>{html.escape(line)}</p>" for line in NOTE.splitlines()),
    "lower": NOTE.lower(),
    "bare": "MR HALE HAS HIV BP 120 80 HE TAKES ASPIRIN 每日一次",
    "raw": json.dumps({"body": NOTE}),
    "bytes": NOTE.encode(),
    "tokens": NOTE.upper().split(),
    "translated": "x" * 201,
    "input_ids": list(range(1000, 1050)),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", COPIES)
def test_a_copy_of_the_text_or_a_long_field_stays_out_and_is_named(tmp_path, caplog, format, name):
    row = document(NOTE, ("Drug", "aspirin"), ("Disease", "HIV")) | {name: COPIES[name], "remark": "y" * 200}
    row["entities"][0][name] = COPIES[name]
    assert list(cells(written([row] * 2, tmp_path, format))[0]) == [*FIXED, "remark"]
    assert caplog.text.count(f"'{name}'") == caplog.text.count(f"'entity.{name}'") == 1 and "remark" not in caplog.text
    assert [bool(row[name]) for row in cells(written([row], tmp_path, format, with_text=True))] == [True, False]


def test_a_copy_in_bytes_stays_out_of_a_command_s_table(w2fgn, tmp_path):
    pd.DataFrame({"text": [NOTE], "blob": [NOTE.encode()], "tag": [b"A1"]}).to_parquet(notes := tmp_path / "n.parquet")
    (terms := tmp_path / "terms.csv").write_text("term,type\naspirin,Drug")
    assert w2fgn("label", notes, "--terms", terms, "--output", tmp_path / "out.csv")[0] == 0
    (row,) = cells(tmp_path / "out.csv")
    assert "blob" not in row and row["tag"] == "A1"


def test_excel_keeps_no_named_file_in_the_temporary_folder(tmp_path, monkeypatch):
    (shared := tmp_path / "shared").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(shared))
    fill = entity_table_writing._fill_sheet

    def as_if_killed(*args):
        fill(*args)
        shutil.copytree(tmp_path / "out", tmp_path / "killed")
        assert not list(shared.iterdir())

    with monkeypatch.context() as patch:
        patch.setattr(entity_table_writing, "_fill_sheet", as_if_killed)
        written(CORPUS * 50, tmp_path / "out", "xlsx", context="sentence")
    assert any(b"Mira lives" in path.read_bytes() for path in (tmp_path / "killed").glob(".*/*"))
    path = written(CORPUS, tmp_path / "killed", "xlsx")
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("missing", [{}, {"id": None}, {"id": ""}])
@pytest.mark.parametrize("taken", [2, "2"])
def test_a_document_with_no_id_never_gets_another_s(tmp_path, missing, taken):
    corpus = [CORPUS[3] | {"id": taken}, CORPUS[3] | missing, CORPUS[3] | missing]
    wanted = ["2", "no-id-2", "no-id-3"]
    for format in FORMATS:
        assert [row["document_id"] for row in cells(written(corpus, tmp_path, format))] == wanted
    assert [str(row["document_id"]) for row in list_errors([[]] * 3, corpus)] == wanted
    assert [str(doc.id) for doc in read_corpus(written(corpus, tmp_path, "pubtator"))] == wanted
    assert to_dataframe(corpus[1:])["document_id"].tolist() == [1, 2]


def test_a_late_id_that_a_printed_position_has_stops_a_pipe():
    def printed(late):
        corpus = read_documents([CORPUS[3]] * 201 + [CORPUS[3] | {"id": late}, CORPUS[3]])
        return [line.split(",")[0] for line in render_corpus(corpus, "csv", endless=True)][-3:]

    assert printed(202) == ["201", "202", "no-id-203"]
    assert printed(0) == ["201", "0", "no-id-203"]
    with pytest.raises(InputError, match="the id 201, and earlier ones had none"):
        printed(201)


@pytest.mark.parametrize("other", [None, 0.5])
def test_a_long_number_is_never_rounded(other):
    number = 110101199003071235
    table = to_dataframe([CORPUS[3] | {"id": number, "patient": number}, CORPUS[3] | {"patient": other}])
    assert str(table["document_id"][0]) == str(table["patient"][0]) == str(number)
