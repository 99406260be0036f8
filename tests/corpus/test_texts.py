import pytest

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.reading import Reading
from hf_w2fgn.corpus.texts import read_texts


def read(folder, name, content, **options):
    (folder / name).write_bytes(content.encode())
    return read_texts(str(folder / name), Reading(**options))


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
    ],
)
def test_texts(tmp_path, name, content, options, texts):
    assert [record["text"] for record in read(tmp_path, name, content, **options)] == texts


def test_a_folder_has_one_text_a_file(tmp_path):
    (tmp_path / "ward").mkdir()
    for name in ("b.txt", "ward/a.txt", ".DS_Store"):
        (tmp_path / name).write_bytes(b"x\r\ny")
    assert read_texts(str(tmp_path)) == [{"id": name, "text": "x\r\ny"} for name in ("b.txt", "ward/a.txt")]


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
