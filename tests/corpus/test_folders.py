"""Every file in a folder is read, and a document has one id."""

import gzip
import json
import random
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import data_path

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.formats.folders import note_ids
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.reading import Reading
from hf_w2fgn.corpus.texts import read_corpus_or_texts, read_texts


def parquet(**columns):
    return pd.DataFrame(columns).to_parquet()


def texts(origin, **options):
    return [{**document.fields, "text": document.text} for document in read_texts(str(origin), Reading(**options))]


def test_every_parquet_file_is_read(folder, caplog):
    names = ["clinic.parquet", "lab_test_notes.parquet", "train.parquet"]
    path = folder({name: parquet(text=[name]) for name in names} | {"_SUCCESS": "", "README.md": "Notes"})
    assert texts(path) == texts(path / "*.parquet") == [{"text": name} for name in names]
    assert [document.text for document in read_corpus_or_texts(str(path), Reading())] == names
    assert "1 of Spark's own files" in caplog.text and "1 README" in caplog.text


def test_a_corpus_keeps_its_splits_apart(folder):
    row = {"entities": ['[[0, 2, "X"]]']}
    path = folder(
        {f"data/{name}-00000-of-00001.parquet": parquet(text=[f"in {name}"], **row) for name in ("train", "test")}
    )
    with pytest.raises(InputError, match="has the splits train, test"):
        read_corpus(path)
    assert [document.text for document in read_corpus(path, Reading(split="test"))] == ["in test"]
    assert len(read_corpus(path / "data/*.parquet")) == len(texts(path)) == 2


def test_partitions_are_columns(folder):
    names = ["ward=A%2F1/day=007/part-0.parquet", "ward=__HIVE_DEFAULT_PARTITION__/day=8/part-0.parquet"]
    path = folder(dict.fromkeys([*names, "_temporary/part-1.parquet"], parquet(text=["a"])))
    rows = [{"ward": "A/1", "day": "007", "text": "a"}, {"ward": None, "day": "8", "text": "a"}]
    assert texts(path) == texts(path / "**/*.parquet") == rows
    with pytest.raises(InputError, match="Delta table"):
        texts(folder({"_delta_log/0.json": "{}"}))


@pytest.mark.parametrize("zipped", [False, True])
def test_tables_and_notes_in_one_folder(folder, zipped):
    files = {
        "a.csv": "id,text\n1,one\n2,two\n",
        "b.jsonl.gz": gzip.compress(b'{"id": 3, "text": "three"}'),
        "c.parquet": parquet(id=[4], text=["four"]),
        "d.txt": "id,text\nfive",
        "e.conll": "six O\nseven B-X\n",
        "~$f.xlsx": "",
    }
    path = folder(files)
    if zipped:
        with zipfile.ZipFile(path := path.with_suffix(".zip"), "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    found = [(row.get("id"), row["text"]) for row in texts(path)]
    assert found == [("1", "one"), ("2", "two"), (3, "three"), (4, "four"), ("d", "id,text\nfive"), (None, "six seven")]


def test_a_folder_of_column_files_is_no_notes(folder):
    path = folder(dict.fromkeys(["a.txt", "b.txt"], "in O\nTarn B-LOC\n"))
    assert texts(path) == [{"text": "in Tarn"}] * 2
    with pytest.raises(InputError, match="--tag_names"):
        read_corpus_or_texts(str(folder(dict.fromkeys(["a.txt", "b.txt"], "in 0\nTarn 1\nnow 0\n"))), Reading())


def test_plain_notes_stay_unannotated_and_have_brats_ids(folder, w2fgn):
    notes = {"a.txt": "Her blood group is O", "notice.txt": "BP 120\nShe feels well.", "ward/b.v2.TXT": "南京"}
    path = folder(notes | {"annotation.conf": "[entities]"})
    documents = read_corpus_or_texts(str(path), Reading())
    assert [(document.text, document.annotated) for document in documents] == [(text, False) for text in notes.values()]
    status, out, _ = w2fgn("inspect", path)
    assert status == 0 and "3 texts that nobody annotated" in out and "Suggested" not in out
    with pytest.raises(InputError, match="no annotated documents"):
        read_corpus(path)
    ids = [row["id"] for row in texts(path)]
    folder({f"{name[:-4]}.ann": "" for name in notes})
    assert ids == [doc.id for doc in documents] == [doc.id for doc in read_corpus(path)] == ["a", "notice", "ward/b.v2"]


def test_annotations_are_never_taken_for_plain_texts(folder, caplog):
    path = folder({"a.csv": "id,text\n1,no\n", "b.jsonl": json.dumps({"text": "Tarn", "label": [[0, 4, "LOC"]]})})
    assert [len(document.entities) for document in read_corpus_or_texts(str(path), Reading())] == [1]
    assert "1 documents that nobody is known to have annotated" in caplog.text
    with pytest.raises(InputError):
        read_corpus_or_texts(str(folder({"a.csv": "id,text,labels\n1,in Tarn,?\n"}) / "a.csv"), Reading())


def test_two_files_never_share_an_id(folder):
    chance, root = random.Random(0), Path("notes")
    for _ in range(200):
        names = {"a" + "".join(chance.choices([".txt", ".TXT", ".gz", ".md"], k=chance.randrange(4))) for _ in range(6)}
        ids = note_ids([root / name for name in [*names, "b.txt"]], root)
        assert len(set(ids.values())) == len(names) + 1 and ids[str(root / "b.txt")] == "b"
    path = folder({"a.txt": "x"})
    for name in ("jan.zip", "feb.zip"):
        with zipfile.ZipFile(path / name, "w") as archive:
            archive.writestr("a.txt", "x")
    assert [row["id"] for row in texts(path)] == ["a", "feb.zip/a", "jan.zip/a"]


@pytest.mark.parametrize("name", ["parquet_folder", "csv_folder", "parquet_folder/*.parquet"])
def test_the_shared_folders(name):
    assert sorted(str(row["id"]) for row in texts(data_path("corpora/notes") / name)) == ["1", "2", "3"]
