"""Archives, linked folders, damaged files and formats that are not read."""

import gzip
import io
import json
import pickle
import sys
import tarfile
import zlib

import pytest
from corpus.archives import zipped

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.texts import read_texts

COLUMNS = b"in O\nTarn B-LOC\n"
RIGHT = [("in Tarn", [("LOC", "Tarn")])]


def tarred():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a"))
    return content.getvalue()


def test_gzip_and_zip(found, records):
    assert found(gzip.compress(COLUMNS)) == RIGHT
    members = {"a/2.conll": COLUMNS, "a/10.gz": gzip.compress(b"no O\n"), "__MACOSX/a/2": "?", "README.md": "Hi"}
    assert found(zipped(members), "a.ZIP") == [*RIGHT, ("no", [])]
    (record,) = records(zipped({"ward/1.txt": "in Tarn", "ward/1.ann": "T1\tLOC 3 7\tTarn"}), "a.zip")
    assert (record["id"], record["entities"][0]["word"]) == ("ward/1", "Tarn")
    with pytest.raises(InputError, match=r"a\.zip/b, line 2"):
        found(zipped({"b": "a O\nb\nc O\n"}), "a.zip")


def test_doccanos_file_for_each_member(found, caplog):
    def member(*labels):
        return "".join(
            json.dumps({"id": n, "text": "in Tarn", "label": spans}) + "\n" for n, spans in enumerate(labels)
        )

    right, other = [[3, 7, "LOC"]], [[3, 7, "PER"]]
    archive = zipped({"anna.jsonl": member(right, other, []), "ben.jsonl": member([], right, [])})
    with pytest.raises(InputError, match=r"anna\.jsonl, line 2 and .*ben\.jsonl, line 2: .*--prefer_annotation"):
        found(archive, "all.zip")
    assert found(archive, "all.zip", skip_invalid=True) == [*RIGHT, ("in Tarn", [])]
    assert found(archive, "all.zip", prefer_annotation="last") == [*RIGHT, *RIGHT, ("in Tarn", [])]
    assert "1 documents have annotations that disagree" in caplog.text and "1 documents have no labels" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gz", gzip.compress(COLUMNS * 99)[:-12], "cut short or damaged"),
        ("a.zip", zipped({"a": COLUMNS})[:-30], "not a whole zip file"),
        ("a.zip", zipped({"a": COLUMNS}).replace(zlib.crc32(COLUMNS).to_bytes(4, "little"), b"0000"), "damaged"),
        ("a.txt", "南 O\n京".encode()[:-1], "line 2: the file ends in the middle of a character"),
        ("a.json", b'[{"text": "a", "entities": []},\n{"text": "', "line 2.*invalid JSON.*cut short"),
        ("a.parquet", b"PAR1\x15\x00", "Parquet|data set"),
        ("a.jsonl", b'{"text": "a", "entities": []}\n{"x": ' + b"[" * 10**5 + b"1}", "line 2: .*nested more than"),
        ("a.jsonl", b'{"text": "a", "entities": [], "x": ' + b"[" * 300 + b"]" * 300 + b"}", "line 1: .*nested more"),
        ("a.json", b"[" * 10**5, "line 1: .*nested more than"),
        ("a.jsonl", b'{"text": "a", "entities": [], "x": ' + b"9" * 5000 + b"}", "line 1: .*thousands of digits"),
        ("a.xlsx", zipped({"[Content_Types].xml": ""}), "Excel"),
        ("a.tgz", tarred(), "tar archive"),
        ("a.pkl", pickle.dumps([1]), "pickle"),
        ("a.bin", zlib.compress(b"\x82\xa7version"), "binary.*DocBin"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0", "binary file"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_damaged_or_foreign_file_gets_one_message(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    for read in (read_corpus, read_texts):
        with pytest.raises(InputError, match=f"{name}.*({message})"):
            list(read(str(tmp_path / name)))


@pytest.mark.parametrize("digits", [30, 400, 5000])
def test_a_huge_offset_is_refused_in_every_format(found, tmp_path, digits):
    huge = "9" * digits
    (tmp_path / "a.txt").write_text("in Tarn")
    for name, content in [
        ("a.ann", f"T1\tLOC 3 {huge}\tTarn"),
        ("b", f"in Tarn\n0,0 X\n\nin Tarn\n1,{huge} LOC\n\n"),
        ("b", f"1|t|in Tarn\n1\t3\t{huge}\tTarn\tLOC\n"),
        ("b", f"text,start,end,label\nin Tarn,0,2,X\nin Tarn,3,{huge},LOC\n"),
        ("b", f"text,entities\nin Tarn,[]\nin Tarn,[]\nin Tarn,\"[(3, {huge}, 'LOC')]\"\n"),
        ("b", f'{{"text": "in Tarn", "label": [[3, {huge}, "LOC"]]}}'),
        ("b", f'{{"tokens": ["in"], "ner": [[0, {huge}, "LOC"]]}}'),
        ("b", f'{{"text": "in", "entities": [{{"entity_group": "X", "start": 0, "end": 2, "score": {huge * 11}}}]}}'),
    ]:
        with pytest.raises(InputError, match=r"line [0-9]") as error:
            found(content, name)
        assert len(str(error.value)) < 600


def test_a_huge_number_in_another_field_is_kept(read):
    assert read(f'{{"text": "a", "entities": [], "id": {10**30}}}')[0]["id"] == str(10**30)


def test_linked_folders_are_read_once(tmp_path, caplog):
    for name in ("notes/own", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "a.txt").write_text("A note.")
    for link, target in {"linked": "elsewhere", "loop": "notes", "again": "notes/own", "broken": "gone"}.items():
        (tmp_path / "notes" / link).symlink_to(tmp_path / target)
    assert [document.id for document in read_texts(str(tmp_path / "notes"))] == ["linked/a", "own/a"]
    assert "1 broken links" in caplog.text and "2 links to folders" in caplog.text
    assert len(list(read_texts(str(tmp_path / "notes/l*/*.txt")))) == 1


@pytest.mark.parametrize("name", ["notes[1].conll", "all*.conll", "a::b.conll", "file:a.conll", "~", "zip::[a].zip"])
def test_a_path_is_taken_as_it_is_spelt(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(zipped({"[b]*": COLUMNS}) if name.endswith(".zip") else COLUMNS)
    for other in ("notes1.conll", "all of it.conll", "a.conll"):
        (tmp_path / other).write_text("other O\n")
    assert [document.text for document in (*read_corpus(name), *read_texts(name))] == ["in Tarn"] * 2


def test_a_docbin_is_named_when_spacy_is_missing(found, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(InputError, match=r"a\.spacy is a spaCy DocBin.*pip install spacy"):
        found(zlib.compress(b"?"), "a.spacy")
