"""Workbooks are read as CSV files are, and `table_records` opens any table."""

import datetime
import gzip
import io
import zipfile

import pandas as pd
import pytest
import xlsxwriter

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.opening.tables import table_records
from hf_w2fgn.corpus.reading import Reading
from hf_w2fgn.corpus.texts import read_texts


def workbook(**sheets):
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd", "strings_to_formulas": False}
    with xlsxwriter.Workbook(content := io.BytesIO(), options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def texts(path, content, **options):
    path.write_bytes(content)
    return [{**document.fields, "text": document.text} for document in read_texts(str(path), Reading(**options))]


def test_an_opendocument_sheet_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = "".join(f"<table:table-row>{cell(a)}{cell(b)}</table:table-row>" for a, b in [("id", "text"), ("7", "Pain")])
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="notes">{rows}</table:table>')
    assert texts(tmp_path / "a.ods", content.getvalue()) == [{"id": "7", "text": "Pain"}]


def test_cells_are_read_as_they_are_shown(tmp_path):
    rows = [
        [],
        [None, "Ward notes"],
        [None, "Exported:", "today"],
        [None, " id", "Text", "seen", "urgent"],
        [None, "007", "=a\r\nb", datetime.date(2024, 1, 2), True],
        [],
        [None, 12, 4.5],
    ]
    assert texts(tmp_path / "a.XLSX", workbook(notes=rows, empty=[])) == [
        {"id": "007", "text": "=a\r\nb", "seen": "2024-01-02", "urgent": "TRUE"},
        {"id": "12", "text": "4.5", "seen": "", "urgent": ""},
    ]
    places = [document.place for document in read_texts(str(tmp_path / "a.XLSX"))]
    assert [place.rpartition(", ")[2] for place in places] == ["row 5", "row 7"]


def test_no_sheet_is_dropped_without_a_word(tmp_path, caplog):
    content = workbook(about=[["By the ward"]], jan=[["id", "text"], [1, "a"]], feb=[["text"], ["b"]])
    assert texts(tmp_path / "a.xlsx", content) == [
        {"sheet": "jan", "id": "1", "text": "a"},
        {"sheet": "feb", "text": "b"},
    ]
    assert '1 rows of the sheet "about"' in caplog.text
    assert texts(tmp_path / "a.xlsx", content, split="feb") == [{"text": "b"}]
    with pytest.raises(InputError, match="has the sheets about, jan, feb"):
        texts(tmp_path / "a.xlsx", content, split="mar")
    with pytest.raises(InputError, match=r'no column "note".*--text_column'):
        texts(tmp_path / "a.xlsx", content, text_column="note")


@pytest.mark.parametrize(
    "rows",
    [
        [["text", "start", "end", "label"], ["in Tarn", 3, 7, "LOC"], [], ["no"]],
        [["text", "entities"], ["in Tarn", '[[3, 7, "LOC"]]'], ["no", "[]"]],
        [["word", "tag"], ["in", "O"], ["Tarn", "B-LOC"], [], ["no", "O"]],
        [["in", "O"], ["Tarn", "B-LOC"], [], ["no", "O"]],
    ],
)
@pytest.mark.parametrize("title", [[], [["Places"], []]])
def test_annotations(found, rows, title):
    if title and rows[0] == ["in", "O"]:
        title = [[]]
    assert found(workbook(a=title + rows), "a.xlsx") == [("in Tarn", [("LOC", "Tarn")]), ("no", [])]


def test_a_mistake_names_its_sheet_and_row(found):
    header = ["text", "start", "end", "label"]
    with pytest.raises(InputError, match='row 3 of the sheet "b"'):
        found(workbook(a=[header, ["in Tarn", 3, 7, "LOC"]], b=[header, [], ["no", 0, 9, "LOC"]]), "a.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "places"),
    [
        ("a.csv", b"Terms\n\nterm,code\nrash,007\n\nfever,12\n", [4, 6]),
        ("a.tsv.gz", gzip.compress(b"Term\tcode\nrash\t007\nfever\t12\n"), [2, 3]),
        ("a.xlsx", workbook(a=[[], ["Terms"], ["term", "code"], ["rash", "007"], [], ["fever", 12]]), [4, 6]),
        ("a.jsonl", b'{"term": "rash", "code": "007"}\n\n{"term": "fever", "code": "12"}', [1, 3]),
        ("a.parquet", pd.DataFrame({"term": ["rash", "fever"], "code": ["007", "12"]}).to_parquet(), [0, 1]),
    ],
    ids=range(5),
)
def test_any_table(tmp_path, name, content, places):
    (tmp_path / name).write_bytes(content)
    records = table_records(tmp_path / name, Reading(), "term")
    rows = [{"term": "rash", "code": "007"}, {"term": "fever", "code": "12"}]
    assert records.first() == rows[0] and list(records.objects()) == list(zip(places, rows, strict=True))


def test_a_merged_cell_is_in_each_of_its_rows(found):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:E2", "Places")
        sheet.write_row("B3", ["text", "start", "end", "label"])
        sheet.merge_range("B4:B5", "Oslo or Tarn")
        sheet.write_row("C4", [0, 4, "LOC"])
        sheet.write_row("C5", [8, 12, "LOC"])
    assert found(content.getvalue(), "a.xlsx") == [("Oslo or Tarn", [("LOC", "Oslo"), ("LOC", "Tarn")])]


@pytest.mark.parametrize("hide", ["hide", "very_hidden"])
def test_a_hidden_sheet_is_read_only_by_its_name(tmp_path, caplog, hide):
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        for name in ("now", "retired"):
            (sheet := book.add_worksheet(name)).write_column(0, 0, ["text", name])
        getattr(sheet, hide)()
    path = tmp_path / "a.xlsx"
    assert texts(path, content.getvalue()) == [{"text": "now"}] and "['retired'] are not read" in caplog.text
    assert [row for _, row in table_records(path, Reading(), "text").head] == [{"text": "now"}]
    assert texts(path, content.getvalue(), split="retired") == [{"text": "retired"}]
