import gzip

import pyarrow
import pyarrow.parquet
import pytest
from helpers import data_path

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.terms.reading import read_terms

ROWS = [("发热", "Symptom", "007", "Pyrexia, NOS"), ("NA", "Drug", None, None)]
CSV = 'term,type,code,name\n发热,Symptom,007,"Pyrexia, NOS"\nNA,Drug,,\n'
TSV = "type\tterm\tnote\tname\tcode\nSymptom\t发热\t\tPyrexia, NOS\t007\nDrug\tNA\tx\t\t\n"


def rows(terms):
    return list(zip(terms.terms, terms.types, terms.codes, terms.names, strict=True))


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("a.csv", CSV, "line 3"),
        ("a.csv.gz", gzip.compress(CSV.encode()), "line 3"),
        ("a.tsv", TSV, "line 3"),
        ("a.txt", TSV.encode("utf-16"), "line 3"),
        (
            "a.CSV",
            "\ufeffMy list\r\n Term;TYPE;Code;Name\r\n 发热 ;Symptom ;007;Pyrexia, NOS\r\n;;;\r\nNA;Drug;;",
            "line 5",
        ),
        (
            "a.jsonl",
            '{"term": "发热", "type": "Symptom", "code": "007", "name": "Pyrexia, NOS"}\n'
            '{"term": "NA", "type": "Drug"}',
            "line 2",
        ),
    ],
)
def test_a_table_as_people_save_it(saved, name, content, place):
    terms = read_terms(path := saved(name, content))
    assert (rows(terms), terms.where(1)) == (ROWS, f"{path}, {place}")
    assert terms.digest() == read_terms(saved("plain.csv", CSV)).digest()


def test_numbers_are_read_as_they_are_shown(tmp_path):
    table = {"term": ["a", "b", "c"], "code": [10019211.0, float("nan"), 250.5]}
    pyarrow.parquet.write_table(pyarrow.table(table), tmp_path / "a.parquet")
    assert read_terms(tmp_path / "a.parquet").codes == ["10019211", None, "250.5"]


def test_excel(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["Our list"], [], ["Term", "Type", "Code", "Name"], *ROWS, ["x", "Drug", 12]]):
            sheet.write_row(number, 0, row)
    terms = read_terms(tmp_path / "a.xlsx")
    assert (rows(terms), terms.place(2)) == ([*ROWS, ("x", "Drug", "12", None)], "row 6")


def test_plain_lines_and_blank_cells_take_the_given_type(saved):
    terms = read_terms(saved("a.txt", '\ufeff1,2-DMH\r\n\r\n "a" b\t\r\nterm pregnancy'), "Drug")
    assert (terms.terms, terms.types, terms.places) == (["1,2-DMH", '"a" b', "term pregnancy"], ["Drug"] * 3, [1, 3, 4])
    assert read_terms(saved("a.csv", "term,type\na,\nb,B"), "Drug").types == ["Drug", "B"]
    assert rows(read_terms(saved("a.csv", "term\na"))) == [("a", None, None, None)]


def test_a_type_has_one_spelling_and_a_cell_plain_spaces(saved):
    terms = read_terms(saved("a.csv", 'term,type\na\0\0,drug\n"b\n\xa0c",Drug\nd,Drug\ne,Ｄｒｕｇ\nf,'))
    assert (terms.terms[:2], terms.types) == (["a", "b c"], [*["Drug"] * 4, None])


def test_another_encoding_is_named(saved):
    with pytest.raises(InputError, match=r"line 2: this is not UTF-8.*--term_encoding gb18030"):
        read_terms(path := saved("a.csv", CSV.encode("gbk")))
    assert rows(read_terms(path, encoding="gb18030")) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "term,type\na,A\n\n ,A\n", "line 4: the term is empty"),
        ("a.csv", "word,type\na,A\n", 'the first row.*has no column "term".*header. Name its columns'),
        ("a.csv", "aspirin\nibuprofen\n", "may be a .txt file"),
        ("a.jsonl", '{"word": "a"}', 'line 1: there is no column "term"'),
        ("a.jsonl", '{"term": ["a", "b"]}', "line 1: a cell holds"),
        ("a.txt", "\na\tA\n", "line 2: a tab shows that this is a table"),
        ("a.txt", "a" * 10_001, "line 1: the term has more than 10,000"),
        ("a.txt", "\n", "has no terms"),
        ("a.csv", "term,type\n", "has no terms"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(saved, name, content, message):
    with pytest.raises(InputError, match=message):
        read_terms(saved(name, content))


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "count"), [("bc5cdr/terms.tsv", 2482), ("ncbi/terms.csv.gz", 76237)])
def test_public_lists(name, count):
    assert len(read_terms(data_path("corpora", name))) == count
