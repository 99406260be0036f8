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
        ("a.csv", "word,type\na,A\n", 'the first row.*has no column "term". Say which column.*--term_columns'),
        ("a.csv", "term,code,Code\na,1,\n", "differ only in letter case"),
        ("a.tsv", 'code\tterm\n1\t"a\n2\tb\n3\tc 1"\n4\td', "line 2: the quote before 'a' makes one cell"),
        ("a.csv", 'term,code\n"a,1\n\nb 1",2', "line 2: the quote before 'a' makes one cell"),
        *(
            ("a.txt", rows, "looks like a table with no header.*--term_columns")
            for rows in ("高血压 120 n\n糖尿病 n\n头痛", "R51 Headache", "1|a\n2|b", "a$1$", "a,D1\nb,2", "a;b", "x  a")
        ),
        ("a.jsonl", '{"label": "A", "pattern": [{"POS": "NOUN"}]}', "line 1: a cell holds"),
        ("a.obo", "[Term]\nno colon", "cannot be read as OBO"),
        ("llt.asc", "1$a$1$", "line 1: the row has too few columns for MedDRA"),
        ("pt.asc", "1$a$$\n2$b", "line 2: the row has 2 cells, and the first has 4"),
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


def test_terms_that_only_look_like_rows_are_plain_lines(saved):
    for line in ("1,2-DMH", "N,N-dimethyl urea", "Cancer, breast", "aspirin 81 mg", "type 2", "维生素 C"):
        assert read_terms(saved("a.txt", line)).terms == [line]


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", "ID,Label,Term\n007,a b,x", {"term": "label", "code": "ID"}),
        ("a.csv", "ID,Label\n007,a b", ["term=Label", "code=1"]),
        ("a.csv", "ID,name\n007,a b", "term=name code=1"),
        ("a.csv", "ID,Label\n007,a b", "term=2 code=id"),
        ("a.csv", "term,ID\na b,007", "code=ID"),
        ("a.csv", '007,"a b",x', {"term": 2, "code": 1}),
        ("a.txt", "ID|Label\n007|a b", "term=label code=id"),
        ("a.txt", "a b\t007", "term=1 code=2"),
        ("a.txt", "007$a b$x,y$", "term=2 code=1"),
        ("a.txt", "007   a b", "term=2 code=1"),
        ("a.jsonl", '{"ID": "007", "label": "a b"}', "term=2 code=1"),
        ("a.csv", 'code, term\n007, "a b"', None),
        ("a.csv", "term,code\na b,007,", None),
        ("a.txt", "My list\nterm,code\na b,007", None),
    ],
)
def test_columns_by_header_or_position(saved, name, content, columns):
    assert rows(read_terms(saved(name, content), columns=columns)) == [("a b", None, "007", None)]


def test_a_jieba_dictionary_by_position(saved):
    assert read_terms(saved("a.txt", "高血压 120 n\n头痛"), columns="term=1").terms == ["高血压", "头痛"]


@pytest.mark.parametrize("columns", ["term", "word=1", "term=0", [], 7, {"term": ""}])
def test_columns_that_mean_nothing(saved, columns):
    with pytest.raises(InputError, match="takes pairs such as"):
        read_terms(saved("a.csv", CSV), columns=columns)


def test_a_column_that_is_missing_or_unused_is_named(saved, caplog):
    with pytest.raises(InputError, match='has no column "id"'):
        read_terms(saved("a.csv", CSV), columns="code=id")
    with pytest.raises(InputError, match='has no column "3"'):
        read_terms(saved("a.csv", "a,b"), columns="term=1 code=3")
    read_terms(saved("a.csv", "Term,ICD Code,\na,007,"))
    assert "the columns ['ICD Code'] are not used" in caplog.text


def test_excel_by_position_and_with_the_zeros_that_it_shows(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, (code, zeros) in enumerate([(7, "000"), (250, "0.00"), (250.1, 2), (1.25, "0.0"), (8, 0)], 2):
            sheet.write(number, 1, code, book.add_format({"num_format": zeros}))
            sheet.write(number, 2, "a")
    assert read_terms(tmp_path / "a.xlsx", columns="term=3 code=2").codes == ["007", "250.00", "250.10", "1.25", "8"]
    with pytest.raises(InputError, match="--term_columns"):
        read_terms(tmp_path / "a.xlsx")


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "count"), [("bc5cdr/terms.tsv", 2482), ("ncbi/terms.csv.gz", 76237)])
def test_public_lists(name, count):
    assert len(read_terms(data_path("corpora", name))) == count
