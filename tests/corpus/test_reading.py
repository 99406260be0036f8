import json

import pytest
from helpers import CORPUS, document, summary

from hf_w2fgn import write_corpus
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus, read_every_document
from hf_w2fgn.corpus.reading import Reading

COLUMNS = "Mira B-PER\nHolt I-PER\nsaw O\nOslo B-geo-loc\n\nHi O\n"
JSONL = (
    '{"text": "a\u2028b", "entities": [{"entity_group": "X", "start": 2, "end": 3}]}\n{"text": "", "entities": []}\n'
)


@pytest.mark.parametrize(
    "saved",
    [
        COLUMNS.replace(" ", "\t"),
        COLUMNS.replace(" ", "   "),
        COLUMNS.replace(" ", " NN x "),
        COLUMNS.replace("\n", "\r"),
        COLUMNS.replace("B-", "b-").replace("I-", "i-").replace(" O\n", " o\n"),
        "-DOCSTART- -X- O\n\n" + COLUMNS,
    ],
)
def test_column_layouts(read, saved):
    assert read(saved).to_list() == read(COLUMNS).to_list()


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ("B-X M-X E-X S-X O", ["abc", "d"]),
        ("B-X B-X I-X O I-X", ["a", "bc", "e"]),
        ("M-X E-X E-X B-X I-Y", ["ab", "c", "d", "e"]),
        ("U-X B-X I-X L-X O", ["a", "bcd"]),
    ],
)
def test_tag_schemes_and_stray_tags(read, tags, words):
    (row,) = read("".join(f"{token} {tag}\n" for token, tag in zip("abcde", tags.split(), strict=True)))
    assert [entity["word"] for entity in row["entities"]] == words


def test_tokens_that_are_or_hold_spaces(read):
    assert summary(read("南 B-X\n  I-X\n京 I-X\n\u3000 O\n好 O\n")) == [("南 京\u3000好", [("X", "南 京")])]
    assert summary(read("in\tO\nNew York\tB-big city\nnow\tO\n")) == [("in New York now", [("big city", "New York")])]


def test_position_suffixes_go_only_where_every_token_has_one(read):
    assert summary(read("南0\tB-X\n京1\tI-X\n310\tO\n")) == [("南京3", [("X", "南京")])]
    assert summary(read("A1\tB-X\n310\tO\n")) == [("A1 310", [("X", "A1")])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no documents"),
        ("a O\n\nb\nc O\n", "line 3: 'b' has 1 columns"),
        ("a O\nb PER\n", "line 2: 'b PER' does not end in a tag"),
        ("a B-PER\nb I-per\n", "line 2: the type 'per' follows 'PER'"),
        ("a O\n中 O\n".encode("gbk"), "line 2: this is not UTF-8.*--encoding gb18030 for GBK"),
        (JSONL + '\n{"text": "a"\n', "line 4, column 13: invalid JSON"),
        (JSONL + '{"entities": []}', "line 3: the record has no text"),
        (JSONL + '{"text": "a", "other": []}', 'line 3: the record needs "entities"'),
        (JSONL + "[1]", "line 3: a record must be a JSON object"),
        (JSONL + r'{"text": "a", "entities": [], "id": "\ud83d"}', "line 3: There is a lone surrogate"),
        (JSONL + '{"text": "a", "entities": [], "words": ["a"]}', 'line 3: "words" must hold'),
        (JSONL.replace('"end": 3', '"end": 4'), "line 1: .* does not lie in its text"),
        (JSONL.replace('"end": 3', '"end": 3, "word": "a"'), "line 1: the entity's text is 'a'"),
        (JSONL.replace('"end": 3', '"end": 3, "spans": [[0, 1]]'), "line 1: .* do not bound"),
        ('[\n{"sentence": [], "ner": []},\n\n{"sentence": ["a"]}]', r'line 4 \(record 2\): the record needs "ner"'),
        ('[{"sentence": ["a"], "ner": [{"index": [1], "type": "X"}]}]', "indices from 0 to 0"),
        ('[{"sentence": ["a"], "ner": []},\n', "line 2, column 1: invalid JSON"),
    ],
)
def test_a_fault_names_the_file_and_the_line(read, content, message):
    with pytest.raises(InputError, match=f"data.*{message}"):
        read(content)


def test_what_is_left_out_or_suspect_is_reported(read, caplog):
    entity = {"entity_group": "X", "start": 0, "end": 1}
    entities = [entity, entity | {"negated": True}, entity | {"entity_group": "x"}]
    corpus = read(json.dumps({"text": "a", "entities": entities}))
    assert summary(corpus) == [("a", [("X", "a"), ("x", "a")])] and corpus[0]["entities"][0]["negated"] is True
    assert all(part in caplog.text for part in ("1 entities repeat", "letter case"))


@pytest.mark.parametrize(
    ("options", "annotated"),
    [
        ({}, [True, True, False]),
        ({"rename_types": {"X": "Y"}}, [True, True, False]),
        ({"keep_unannotated": False}, [True, True, False]),
        ({"keep_unannotated": True}, [True, True, True]),
    ],
)
@pytest.mark.parametrize("format", ["jsonl", "brat", "doccano"])
def test_every_document_is_read_and_says_whether_anyone_annotated_it(tmp_path, caplog, format, options, annotated):
    corpus = [document("a", ("X", "a")), document("b"), {"text": "c", "entities": None}]
    write_corpus(corpus, tmp_path / "data", format)
    documents = read_every_document(tmp_path / "data", Reading(**options))
    assert [(found.text, found.annotated) for found in documents] == list(zip("abc", annotated, strict=True))
    assert [entity.label for entity in documents[0].entities] == ["Y" if "rename_types" in options else "X"]
    assert not caplog.messages


def test_own_fields_and_word_boundaries_survive_a_round_trip(read, tmp_path):
    values = [{"id": "12", "meta": {"ward": [1, "a"]}, "n": 2**63 - 1}, {"id": 12, "meta": "null", "n": 0}]
    records = [row | fields for row, fields in zip(CORPUS[:2], values, strict=True)]
    records[0]["words"] = [[0, 8], [9, 28]]
    write_corpus(read("\n".join(map(json.dumps, records))), tmp_path / "out")
    assert [json.loads(line) for line in (tmp_path / "out").read_bytes().splitlines()] == records


def test_a_failed_write_leaves_the_earlier_file(corpus_file):
    before = corpus_file.read_bytes()
    with pytest.raises(InputError):
        write_corpus([CORPUS[0], {"entities": []}], corpus_file)
    assert corpus_file.read_bytes() == before
    assert list(corpus_file.parent.iterdir()) == [corpus_file]


@pytest.mark.parametrize(
    ("declared", "options", "complete"),
    [
        (["A"], {"rename_types": {"A": "X"}}, ("X",)),
        (["A"], {"rename_types": {"A": "X", "B": "X"}}, ()),
        (["A"], {"rename_types": {"A": "X", "Elsewhere": "X"}}, ()),
        (["A", "C"], {"rename_types": {"A": "B"}}, ("C",)),
        (["A", "C"], {"rename_types": {"B": "A"}}, ("C",)),
        (["A", "B"], {"rename_types": {"A": "B"}}, ("B",)),
        (["A"], {"rename_types": {"A": "B", "B": "A"}}, ("B",)),
        (["A"], {"rename_types": {"a": "A"}}, ("A",)),
        (["A"], {"rename_types": {"A": "X", "B": "X"}, "exclude_types": ["B"]}, ("X",)),
    ],
)
def test_a_merged_type_is_complete_only_where_all_its_parts_are(declared, options, complete):
    corpus = [document("a", ("A", "a")) | {"annotated_types": declared}, document("b c", ("B", "b"), ("C", "c"))]
    assert [doc.annotated_types for doc in read_corpus(corpus, Reading(**options))] == [complete, None]
