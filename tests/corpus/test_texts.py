import io
import sys

import pandas as pd
import pytest

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus import texts as reader
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.opening import source
from hf_w2fgn.corpus.reading import Reading


def read_texts(path, reading=None):
    for document in reader.read_texts(path, reading):
        assert not document.annotated and not document.entities
        yield {**document.fields, "text": document.text}


def read(folder, name, content, **options):
    (folder / name).write_bytes(content.encode())
    return list(read_texts(str(folder / name), Reading(**options)))


@pytest.mark.parametrize(
    ("name", "content", "options", "texts"),
    [
        ("a.txt", "\ufeff one \r\n\r\ntwo\x0c\u2028three\n", {}, [" one ", "", "two\x0c\u2028three"]),
        ("a.txt", "", {}, []),
        ("a.txt", "[Note] blood type O\n{x}\n", {}, ["[Note] blood type O", "{x}"]),
        ("a.txt", "Vitamin B-12\nRoute I-95\n", {}, ["Vitamin B-12", "Route I-95"]),
        ("a.txt", "南 B-X\n京 I-X\n好 O\n", {}, ["南京好"]),
        ("a.txt", "type O\ngroup O\n", {"format": "text"}, ["type O", "group O"]),
        ("a.json", '[{"sentence": ["ab", "c"], "ner": []}]', {}, ["ab c"]),
        ("a.jsonl", '{"note": "a"}\n\n{"note": ""}', {"text_column": "note"}, ["a", ""]),
        ("a.jsonl", '{"sentence": "a"}', {"text_column": "sentence"}, ["a"]),
        ("a.CSV", '\ufeff\r\nid,Text\r\n1,"a,\r\n""b"""\r\n,\r\n2,\r\n', {}, ['a,\r\n"b"', ""]),
        ("a.csv", "id;text\n1;a, b\n", {}, ["a, b"]),
        ("a.tsv", "id\tnote\n1\ta, b\n", {"text_column": "note"}, ["a, b"]),
        ("a.tsv", 'id\ttext\n1\t"No," she said\n2\tb\n', {}, ['"No," she said', "b"]),
        ("a.tsv", 'id\ttext\n1\t"a\n""b"""\n', {}, ['a\n"b"']),
        ("a.tsv", "word\ttag\nin\tO\nTarn\tB-LOC\n", {}, ["in Tarn"]),
        ("a.csv", "Ward notes,,\n\nid,text,words\n1,a b,2\n", {}, ["a b"]),
        ("a.csv", "text,label\ngood,O\nso bad,X\nso so,O\n", {}, ["good", "so bad", "so so"]),
        ("a.txt", "She took it daily\n0,2 milligrams\n", {}, ["She took it daily", "0,2 milligrams"]),
        ("a.txt", "He drank of it\n1,2 L\nand slept\n", {}, ["He drank of it", "1,2 L", "and slept"]),
        ("a.txt", "Her blood group is O\nHis is also O\n", {}, ["Her blood group is O", "His is also O"]),
        ("a.tsv", "id;text\n1;a b\n", {}, ["a b"]),
        ("a.tsv", "text\na b\n", {}, ["a b"]),
        ("a.txt", "in IN O\nTarn NNP O\n", {}, ["in Tarn"]),
        ("a.txt", "a sore red eye\n2,3 S\n\n", {}, ["a sore red eye"]),
        ("a.json", '[{"sentence": ["ab", "c"]}]', {}, ["ab c"]),
        ("a.jsonl", '{"tokens": ["ab", "c"]}', {}, ["ab c"]),
        ("a.json", '{"version": 2, "data": [{"text": "a"}, {"text": "b"}]}', {}, ["a", "b"]),
        ("a.jsonl", '{"text": "a", "label": [[0, 9, "X"]]}', {}, ["a"]),
        ("a.jsonl", '{"text": "a", "spans": [], "answer": "reject"}', {}, ["a"]),
        ("a.json", '{\n "text": "a"\n}\n{\n "text": "b"\n}', {}, ["a", "b"]),
    ],
)
def test_texts(tmp_path, name, content, options, texts):
    assert [record["text"] for record in read(tmp_path, name, content, **options)] == texts


def test_a_folder_has_one_text_a_file(tmp_path):
    (tmp_path / "ward").mkdir()
    for name in ("b.txt", "ward/a.txt", ".DS_Store"):
        (tmp_path / name).write_bytes(b"x\r\ny")
    assert list(read_texts(str(tmp_path))) == [{"id": name, "text": "x\r\ny"} for name in ("b", "ward/a")]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "id,note\n1,a\n", {}, "--text_column"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c,d\n', {}, "line 4: the row has 3 cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', {}, "line 2: unexpected end"),
        ("a.jsonl", '// exported\n{"text": "a"}', {}, "line 1, column 1: invalid JSON"),
        ("a.csv", "text,text\na,b\n", {}, "twice"),
        ("a.jsonl", '{"text": "a"}\n{"text": null}', {}, "line 2: the record has no text"),
        ("a.jsonl", '{"text": "a", "note": "b"}', {"text_column": "note"}, "is taken"),
    ],
)
def test_mistakes(tmp_path, name, content, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content, **options)


FORMS = {
    "a.txt": "\ufeff" + "".join(f"note {n} 南京\r\n" for n in range(900)),
    "a.jsonl": "".join(f'{{"text": "note {n}", "id": {n}}}\n\n' for n in range(900)),
    "a.csv": "id,text\r\n" + "".join(f'{n},"note\n{n}"\r\n' for n in range(900)),
    "a.json": "[\n" + ",\n".join(f'{{"text": "note {n}"}}' for n in range(900)) + "\n]",
    "a.bmes": "".join(f"南 B-X\n京 E-X\n{n} O\n\n" for n in range(900)),
}


@pytest.mark.parametrize("name", FORMS)
def test_blocks_change_nothing(tmp_path, monkeypatch, name):
    whole = read(tmp_path, name, FORMS[name])
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 45)
    assert (read(tmp_path, name, FORMS[name]), len(whole)) == (whole, 900)


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("a.txt", b"\xff", "line 901: this is not UTF-8"),
        ("a.jsonl", b"[{", "line 1801, column 3: invalid JSON"),
        ("a.csv", b"1,2,3", "line 1802: the row has 3"),
    ],
)
def test_a_late_fault_has_its_true_line_and_is_not_read_early(tmp_path, monkeypatch, name, fault, message):
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 45)
    (tmp_path / name).write_bytes(FORMS[name].encode() + fault)
    records = read_texts(str(tmp_path / name))
    assert next(records)["text"].startswith("note")
    with pytest.raises(InputError, match=message):
        list(records)


@pytest.mark.parametrize(("saved", "named"), [("utf-16", None), ("utf-16-le", "UTF16"), ("gb18030", "gb18030")])
def test_other_encodings_stream(tmp_path, saved, named):
    (tmp_path / "a").write_bytes("南京\n上\n".encode(saved))
    assert list(read_texts(str(tmp_path / "a"), Reading(encoding=named))) == [{"text": "南京"}, {"text": "上"}]


@pytest.mark.parametrize(
    ("content", "options", "records"),
    [
        ('{"text": "a", "id": 1}\n{"text": "b"}\n', {}, [{"text": "a", "id": 1}, {"text": "b"}]),
        ('{"text": "a"}\n', {"format": "text"}, [{"text": '{"text": "a"}'}]),
        ('{"quoted" he said}\ntype O\n', {}, [{"text": '{"quoted" he said}'}, {"text": "type O"}]),
    ],
)
def test_standard_input_is_lines_or_json_lines(monkeypatch, content, options, records):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert list(read_texts("-", Reading(**options))) == records


def test_an_array_on_standard_input_may_be_longer_than_a_block(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 45)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS["a.json"].encode())))
    assert list(read_texts("-")) == [{"text": f"note {n}"} for n in range(900)]


def test_parquet(tmp_path):
    pd.DataFrame({"n": [1, 2], "note": ["a", "b"]}).to_parquet(tmp_path / "a.parquet")
    records = read_texts(str(tmp_path / "a.parquet"), Reading(text_column="note"))
    assert list(records) == [{"n": 1, "note": "a", "text": "a"}, {"n": 2, "note": "b", "text": "b"}]
    with pytest.raises(InputError, match=r"a\.parquet, row 0: .*--text_column"):
        list(read_texts(str(tmp_path / "a.parquet")))
    pd.DataFrame({"tokens": [["ab", "c"]], "ner_tags": [[0, 1]]}).to_parquet(tmp_path / "a.parquet")
    assert [record["text"] for record in read_texts(str(tmp_path / "a.parquet"))] == ["ab c"]


@pytest.mark.parametrize("read", [reader.read_texts, read_corpus])
def test_a_file_that_has_no_splits_is_refused_as_such(corpus_file, read):
    with pytest.raises(InputError, match="--split names a data set's split or a workbook's sheet"):
        list(read(str(corpus_file), Reading(split="test")))


@pytest.mark.parametrize("in_folder", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.XML", "<note>Oslo</note>"),
        ("a.txt", '\ufeff<?xml version="1.0"?><note>Oslo</note>'),
        ("a", "<HTML>Oslo</HTML>"),
        ("a.txt", "{\\rtf1 Oslo}"),
    ],
)
def test_markup_is_tagged_only_on_request(tmp_path, name, content, in_folder):
    (tmp_path / name).write_text(content, encoding="utf-8")
    path = str(tmp_path if in_folder else tmp_path / name)
    with pytest.raises(InputError, match=r"is XML, HTML or RTF.*--format text"):
        list(read_texts(path))
    assert [document.text for document in reader.read_texts(path, Reading(format="text"))] == [content.lstrip("\ufeff")]
