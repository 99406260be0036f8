"""Inputs that are too large are refused while they are read, and no input is copied to a cache."""

import gzip
import io
import json
import sys
import zlib

import datasets
import pandas as pd
import pytest
from corpus.archives import zipped

from hf_w2fgn import load_corpus
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.opening import csv_records, limits, parquet_rows, source
from hf_w2fgn.corpus.reading import Reading
from hf_w2fgn.corpus.texts import read_texts

RECORD = b'{"text": "a", "entities": []}\n'
LONG = "a" * 101


@pytest.fixture
def small(monkeypatch):
    for module in (limits, source):
        monkeypatch.setattr(module, "LONGEST_TEXT", 100)
    monkeypatch.setattr(source, "LONGEST_JSON_LINE", 1000)
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr(limits, "FREE_BYTES", 100_000)


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", folder := tmp_path_factory.mktemp("cache"))
    return folder


class Huge(io.RawIOBase):
    """A start, and then one part many times. Reading half of it fails the test."""

    def __init__(self, start, part):
        self.content = io.BytesIO(start + part * (10**6 // len(part)))

    def readable(self):
        return True

    def readinto(self, buffer):
        assert self.content.tell() < 500_000
        return self.content.readinto(buffer)


def parquet(texts, **options):
    return pd.DataFrame({"text": texts, "entities": "[]"}).to_parquet(**options)


def assert_refused(path, message, **options):
    for read in (read_corpus, read_texts):
        with pytest.raises(InputError, match=message):
            list(read(str(path), Reading(**options)))


@pytest.mark.parametrize(
    ("start", "part", "message"),
    [
        (b"a\nb\n", b"a", "line 3: the line has more than 100 characters"),
        (b'[{"text": "', b"a", "line 1: the line has more than 1,000 characters"),
        ("a\n".encode("utf-16"), "上".encode("utf-16-le"), "line 2: the line"),  # each holds the byte of a line feed
        (b"[\n", RECORD, "more than 50,000 characters in memory"),
        (b"", gzip.compress((b"a" * 99 + b"\n") * 10**4), "unpacks to more than 200 times"),
    ],
    ids=range(5),
)
def test_standard_input_is_refused_long_before_its_end(small, monkeypatch, start, part, message):
    monkeypatch.setattr(limits, "MOST_HELD", 50_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Huge(start, part))))
    with pytest.raises(InputError, match=f"standard input.*{message}"):
        list(read_texts("-"))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_line_may_be_as_long_as_the_limit(small, tmp_path, end):
    (tmp_path / "a.txt").write_bytes(f"{LONG[1:]}{end}".encode() * 30)
    assert [document.text for document in read_texts(str(tmp_path / "a.txt"))] == [LONG[1:]] * 30


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_array_on_one_line_may_be_longer_than_a_text(small, tmp_path, encoding):
    (tmp_path / "a.json").write_text(json.dumps([{"text": "a", "entities": []}] * 20), encoding)
    assert len(read_corpus(tmp_path / "a.json")) == 20


@pytest.mark.parametrize(
    "files",
    [
        {"a.jsonl": json.dumps({"text": LONG, "entities": []}).encode()},
        {"a.conll": b"word O\nTarn B-LOC\n" * 20},
        {"a.csv": b'text,entities\n"' + b"a\n" * 60 + b'",[]\n'},
        {"a.parquet": parquet([LONG])},
        {"a.ann": b"", "a.txt": b"a\n" * 60},
    ],
    ids=lambda files: next(iter(files)),
)
def test_a_text_has_one_limit_in_every_format(small, tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert_refused(tmp_path / name if len(files) == 1 else tmp_path, r"a\..*the text has more than 100 characters")


def test_a_note_and_a_cell_are_not_read_past_that_limit(small, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_records, "LONGEST_TEXT", 100)
    (tmp_path / "a.csv").write_bytes(b'id,text\n1,"' + b"a\n" * 10**4 + b"\xff")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_bytes((tmp_path / "a.csv").read_bytes())
    for name, message in [("notes", "the text has more than 100"), ("a.csv", r"line 2: .*limit \(100\)")]:
        with pytest.raises(InputError, match=message):
            list(read_texts(str(tmp_path / name)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gz", gzip.compress(b"\n" * 10**6)),
        ("a.zip", zipped({"a": RECORD * 10**5})),
        ("b.zip", zipped({"a.gz": gzip.compress(b"\n" * 10**6)})),
        ("a.spacy", zlib.compress(bytes(10**6))),
        ("a.parquet", parquet(["a" * 10**6], compression="zstd", write_statistics=False)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_file_unpacks_to_far_more_than_text_does(small, tmp_path, monkeypatch, name, content):
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 10**9)
    (tmp_path / name).write_bytes(content)
    assert_refused(tmp_path / name, f"{name}.* unpacks to more than 200 times")


def test_a_huge_row_of_parquet_is_refused_by_the_footer(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_rows, "LARGEST_ROW", 1000)
    (tmp_path / "a.parquet").write_bytes(parquet(["a", "b" * 5000]))
    assert_refused(tmp_path / "a.parquet", "a row of more than 1,000 bytes")


def test_many_small_files_count_as_one(small, tmp_path):
    for number in range(9):
        (tmp_path / f"{number}.jsonl.gz").write_bytes(gzip.compress(RECORD + (b" " * 900 + b"\n") * 100))
    assert len(read_corpus(tmp_path / "0.jsonl.gz")) == 1
    assert_refused(tmp_path / "*.gz", "unpacks to more than")
    assert_refused(tmp_path, "unpacks to more than", format="datasets")


def test_a_real_corpus_may_unpack_to_any_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 0)
    lines = "".join(json.dumps({"text": f"note {number}", "entities": []}) + "\n" for number in range(500)).encode()
    for name, content in {"a.gz": gzip.compress(lines), "a.zip": zipped({"a.gz": gzip.compress(lines)})}.items():
        (tmp_path / name).write_bytes(content)
        assert len(read_corpus(tmp_path / name)) == 500


def test_only_what_is_held_whole_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_HELD", 5000)
    for name, content in {"a.jsonl": RECORD * 2000, "a.parquet": parquet(["a"] * 2000)}.items():
        (tmp_path / name).write_bytes(content)
        assert len(list(read_texts(str(tmp_path / name)))) == 2000
        with pytest.raises(InputError, match=f"{name} needs more than 5,000 characters in memory"):
            read_corpus(tmp_path / name)


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
def test_no_note_is_copied_to_a_cache(tmp_path, cache, suffix):
    rows = [{"text": "Mira has a rash", "entities": "[[0, 4, 'PER']]"}]
    (folder := tmp_path / "notes").mkdir()
    writer = getattr(datasets.Dataset.from_list(rows), f"to_{suffix.removesuffix('l')}")
    writer(path := folder / f"train.{suffix}")
    for origin in (folder, path) if suffix == "parquet" else (folder,):
        assert [document.text for document in read_texts(str(origin), Reading("datasets"))] == ["Mira has a rash"]
        corpus = load_corpus(origin, "datasets")
        assert corpus[0]["entities"][0]["word"] == "Mira" and not corpus.cache_files
    assert [file for file in cache.rglob("*") if file.is_file() and file.suffix != ".lock"] == []


def test_parquet_gives_back_fields_of_any_shape(tmp_path):
    rows = [{"text": "a", "entities": [], "seen": {"by": ["x"]}}, {"text": "b", "entities": [], "seen": 3}]
    load_corpus(rows).to_parquet(tmp_path / "a.parquet")
    assert list(load_corpus(tmp_path / "a.parquet")["seen"]) == [{"by": ["x"]}, 3]


def test_a_fault_late_in_a_data_sets_folder_gets_one_message(tmp_path):
    (tmp_path / "train.jsonl").write_bytes(RECORD * 10)
    (tmp_path / "train_2.jsonl").write_bytes(b'{"text": ')
    assert_refused(tmp_path, "Cannot load the data set.*JSON", format="datasets")
