import json

import pytest
from datasets import ClassLabel, Dataset, DatasetDict, List
from helpers import CORPUS, data_path, summary

from hf_w2fgn import load_corpus
from hf_w2fgn.core.errors import InputError


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def array(*records):
    return json.dumps(records, indent=1) + "\n"


def region(start, end, text, label="S"):
    return {"start": start, "end": end, "text": text, "labels": [label]}


def annotation(*regions, **fields):
    return {"result": [{"type": "labels", "value": value} for value in regions], **fields}


def task(text, *annotations):
    return {"data": {"note": text}, "annotations": annotations}


NONE, TEXT = "No pain", "a sore red eye"
WHOLE = [(NONE, []), (TEXT, [("S", "red eye")])]
GAPPED = [(NONE, []), (TEXT, [("S", "sore eye")])]
TAGGED = [
    {"words": NONE.split(), "labels": ["O", "O"]},
    {"words": TEXT.split(), "labels": ["O", "O", "B-S", "I-S"]},
]
SAMPLES = {
    "jsonl": lines(
        {"text": NONE, "entities": []}, {"text": TEXT, "entities": [{"entity_group": "S", "spans": [[2, 6], [11, 14]]}]}
    ),
    "columns": "No O\npain O\n\na O\nsore O\nred B-S\neye L-S\n",
    "numbered columns": "# sent_id = 1\n1 No O\n2 pain O\n\n1 a O\n2 sore O\n3 red B-S\n4 eye I-S\n",
    "w2ner": array(
        {"sentence": NONE.split(), "ner": []}, {"sentence": TEXT.split(), "ner": [{"index": [1, 3], "type": "S"}]}
    ),
    "inline": f"{NONE}\n\n\n{TEXT}\n1,1,3,3 S\n\n",
    "inline with documents": f"Document: a\n{NONE}\n\n\nDocument: b\n{TEXT}\n2,3 S\n\n",
    "doccano": lines({"text": NONE, "label": []}, {"text": TEXT, "label": [[7, 14, "S"]]}),
    "doccano relations": lines(
        {"text": NONE, "entities": []},
        {"text": TEXT, "entities": [{"start_offset": 7, "end_offset": 14, "label": "S"}]},
    ),
    "label_studio": array(task(NONE, annotation()), task(TEXT, annotation(region(6, 14, " red eye")))),
    "label_studio minimal": array(
        {"text": NONE, "annotation_id": 1}, {"text": TEXT, "label": [region(7, 14, "red eye")]}
    ),
    "spacy": array([NONE, {"entities": []}], [TEXT, {"entities": [[7, 14, "S"]]}]),
    "spacy lines": lines([NONE, {"entities": []}], [TEXT, {"spans": {"sc": [[7, 14, "S"]]}}]),
    "cluener": lines({"text": NONE, "label": {}}, {"text": TEXT, "label": {"S": {"red eye": [[7, 13]]}}}),
    "cmeee": array(
        {"text": NONE, "entities": []},
        {"text": TEXT, "entities": [{"start_idx": 7, "end_idx": 13, "type": "S", "entity": "red eye"}]},
    ),
    "tagged": lines(*TAGGED),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_is_recognised_and_reads_the_same_however_it_was_saved(read, name):
    content = SAMPLES[name]
    expected = GAPPED if name in ("jsonl", "w2ner", "inline") else WHOLE
    for saved in (
        content,
        "\ufeff" + content,
        content.encode("utf-16"),
        ("\ufeff" + content).encode("utf-16-be"),
        content.replace("\n", "\r\n"),
        content.replace("\n", " \t\n"),
        content.rstrip("\n"),
        "\n \n" + content.replace("\n\n", "\n\n\n") + "\n\t\n\n",
    ):
        assert summary(read(saved)) == expected


def test_another_encoding_is_named(read):
    assert summary(read("南 B-X\n京 I-X\n".encode("gbk"), encoding="gbk")) == [("南京", [("X", "南京")])]
    with pytest.raises(InputError, match="no encoding 'chinese-ish'"):
        read("a O", encoding="chinese-ish")


def test_columns_can_be_chosen(read):
    assert summary(read("B-X x Oslo\nO y now\n", text_column="3", label_column="1")) == [("Oslo now", [("X", "Oslo")])]


def test_an_inline_sentence_may_look_like_mentions(read):
    found = summary(read(f"{NONE}\n\n\n1,000 mg\n0,1 Dose\n\n{TEXT}\n\n2,3 S\n"))
    assert found == [(NONE, []), ("1,000 mg", [("Dose", "1,000 mg")]), WHOLE[1]]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("jsonl", "14]]", "14]", "line 2, column .*invalid JSON"),
        ("columns", "sore O", "sore", "line 5: 'sore' has 1 columns"),
        ("w2ner", '"type"', '"kind"', r'\(record 2\).*needs a string in "type"'),
        ("inline", "3,3", "3,4", "line 5: .*from 0 to 3"),
        ("doccano", "14", "15", "line 2: .*does not lie in its text"),
        ("doccano relations", "end_offset", "end", "line 2: a label must be"),
        ("label_studio", '" red eye"', '"sore"', "record 2.*text is 'sore' but its offsets hold 'red eye'"),
        ("spacy lines", ', "S"', "", "line 2: a label must be"),
        ("cluener", "[7, 13]", "[7, 12]", "line 2: .*offsets hold 'red ey'"),
        ("cmeee", '"start_idx": 7', '"start_idx": 2', "record 2.*offsets hold 'sore red eye'"),
        ("tagged", ', "I-S"', "", "line 2: .*as many strings"),
    ],
)
def test_a_fault_is_located_or_its_document_is_skipped_and_counted(read, caplog, name, old, new, message):
    content, format = SAMPLES[name].replace(old, new), name.split()[0]
    with pytest.raises(InputError, match=f"data, .*{message}"):
        read(content, format=format)
    assert summary(read(content, format=format, skip_invalid=True)) == [(NONE, [])]
    assert "1 invalid documents are left out" in caplog.text


def test_other_tools_ways_of_counting(read, caplog):
    expected = [("😀 red\neye", [("S", "red\neye")])]
    exclusive = {"start_idx": 2, "end_idx": 9, "type": "S", "entity": "red\neye"}
    for record in (
        {"text": "😀 red\neye", "label": [[3, 10, "S"]]},
        {"text": "😀 red\neye", "entities": [[2, 9, "S"]]},
        {"text": "😀 red\neye", "entities": [exclusive]},
        task("😀 red\neye", annotation(region(2, 9, "red\\neye"))),
        task("😀 red\neye", annotation(region(3, 10, "red\neye"))),
    ):
        assert summary(read(lines(record))) == expected
    assert all(part in caplog.text for part in ("doccano counts as two", "exclusive", "only as UTF-16"))
    with pytest.raises(InputError, match="middle of a character"):
        read(lines({"text": "😀 a", "label": [[1, 4, "S"]]}))


def test_label_studio_takes_one_annotation_and_reports_the_rest(read, caplog):
    red, eye = region(7, 10, "red"), region(11, 14, "eye")
    tasks = [
        task(TEXT, annotation(eye, updated_at="2025-02"), annotation(red, updated_at="2025-01")),
        task(TEXT, annotation(red, ground_truth=True), annotation(eye), annotation(was_cancelled=True)),
        task(NONE, annotation(was_cancelled=True)) | {"predictions": [annotation(red)]},
    ]
    assert summary(read(array(*tasks), prefer_annotation="last")) == [(TEXT, [("S", "eye")]), (TEXT, [("S", "red")])]
    for part in ("1 documents have annotations that disagree", "2 cancelled", "1 predictions", "1 documents that nob"):
        assert part in caplog.text
    assert summary(read(array(*tasks[1:]), keep_unannotated=True))[1] == (NONE, [])


def test_a_document_with_no_labels_is_doubtful_only_where_the_tool_cannot_tell(read, caplog):
    assert summary(read(SAMPLES["doccano"], skip_empty=True)) == WHOLE[1:]
    assert summary(read(SAMPLES["spacy"], skip_empty=True)) == WHOLE
    assert summary(read(SAMPLES["doccano"], keep_empty=True)) == WHOLE and "--skip_empty" not in caplog.text
    assert summary(read(SAMPLES["doccano"])) == WHOLE and "--skip_empty" in caplog.text
    with pytest.raises(InputError, match="not both"):
        read(SAMPLES["doccano"], keep_empty=True, skip_empty=True)


@pytest.mark.parametrize("name", ["", "yaml"])
def test_an_unknown_format_is_refused(corpus_file, name):
    with pytest.raises(InputError, match=f"The format must be one of .*jsonl.*, not '{name}'"):
        load_corpus(corpus_file, format=name)


def test_types_are_kept_by_name(corpus_file, caplog):
    corpus = load_corpus(corpus_file, types=["LOC", "loc"])
    assert [word for _, entities in summary(corpus) for _, word in entities] == ["南京", "Oslo"]
    assert len(corpus) == 6 and "9 entities of other types" in caplog.text and "types ['loc']" in caplog.text
    with pytest.raises(InputError, match=r"none of the types.*Its types are"):
        load_corpus(corpus_file, types=["loc"])


def test_folders_and_patterns(tmp_path, caplog):
    for name, content in {"10.txt": "ten O", "2.json": SAMPLES["spacy"], "README.md": "Hi", ".DS_Store": "?"}.items():
        (tmp_path / name).write_text(content)
    assert load_corpus(tmp_path)["text"] == [NONE, TEXT, "ten"]
    assert "1 hidden files" in caplog.text and "1 README" in caplog.text
    assert load_corpus(tmp_path / "*.txt")["text"] == ["ten"]
    with pytest.raises(InputError, match="No file matches"):
        load_corpus(tmp_path / "*.bmes")


BRAT_TEXT = "Day two.\n😀 A stiff neck and shoulder.\n"
BRAT_MARKS = "T1\tS 13 23\tstiff neck\nT2\tS 28 36;13 18\tshoulder stiff\nA1\tNegated T1\nR1\tNear Arg1:T1 Arg2:T2\n"
BRAT_SHIFTED = BRAT_MARKS.replace("13 23", "14 24").replace("28 36;13 18", "29 37;14 19")


@pytest.mark.parametrize(
    ("text", "marks", "remark"),
    [
        (BRAT_TEXT, BRAT_MARKS, ""),
        ("\ufeff" + BRAT_TEXT, "\ufeff\n" + BRAT_MARKS.replace("\n", "\r\n\r\n").replace("\t", " "), ""),
        (BRAT_TEXT.replace("\n", "\r\n"), BRAT_MARKS, "fit only with LF line endings"),
        ("\ufeff" + BRAT_TEXT, BRAT_SHIFTED, "byte-order mark counts"),
        (BRAT_TEXT, BRAT_SHIFTED, "fit only as UTF-16 units"),
        (BRAT_TEXT.replace("😀", "x"), BRAT_SHIFTED, "fit only with CRLF line endings"),
    ],
)
def test_brat(tmp_path, caplog, text, marks, remark):
    for name, content in {"a.1.txt": text, "a.1.ann": marks, "b.txt": "unread", "annotation.conf": ""}.items():
        (tmp_path / name).write_bytes(content.encode())
    for path in (tmp_path, tmp_path / "a.1.ann", tmp_path / "a.1.txt", tmp_path / "*.ann"):
        (row,) = load_corpus(path)
        assert (row["id"], [entity["word"] for entity in row["entities"]]) == ("a.1", ["stiff neck", "stiff shoulder"])
        assert [entity["attributes"] for entity in row["entities"]] == [{"Negated": True}, None]
        assert [(link["type"], link["word"]) for link in row["entities"][0]["relations"]] == [
            ("Near", "stiff shoulder")
        ]
    assert remark in caplog.text and "1 documents that nobody" in caplog.text


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ("T1\tS 0 3\tDay\nT2\tS 4 7\tone", "a.ann, line 2: the entity's text is 'one'"),
        ("\nT1\tS 0", "a.ann, line 2: .* no brat"),
    ],
)
def test_brat_faults(tmp_path, marks, message):
    (tmp_path / "a.ann").write_text(marks)
    with pytest.raises(InputError, match=r"Put a\.txt beside it"):
        load_corpus(tmp_path)
    (tmp_path / "a.txt").write_bytes(BRAT_TEXT.encode())
    with pytest.raises(InputError, match=message):
        load_corpus(tmp_path)


def test_data_sets(tmp_path, corpus_file, monkeypatch):
    strings = Dataset.from_list(TAGGED)
    numbers = strings.remove_columns("labels").add_column("tags", [[0, 0], [0, 0, 1, 2]])
    classes = numbers.cast_column("tags", List(ClassLabel(names=["O", "B-S", "I-S"])))
    splits = DatasetDict(train=classes, test=classes.select([1]))
    splits.save_to_disk(tmp_path / "saved")
    classes.to_parquet(tmp_path / "repo/train.parquet")
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    for origin in (strings, classes, tmp_path / "saved/train", tmp_path / "repo", tmp_path / "repo/train.parquet"):
        assert summary(load_corpus(origin)) == WHOLE
    assert summary(load_corpus(tmp_path / "saved", split="test")) == WHOLE[1:]
    assert summary(load_corpus(load_corpus(corpus_file))) == summary(CORPUS)
    two = classes.add_column("chunks", [["B-NP", "O"], ["O"] * 4])
    assert summary(load_corpus(two, label_column="tags")) == WHOLE
    for origin, message in [(splits, "splits train, test"), (numbers, "row 0: .*ClassLabel"), (two, "--label_column")]:
        with pytest.raises(InputError, match=message):
            load_corpus(origin)
    with pytest.raises(InputError, match="Cannot load the data set no/such"):
        load_corpus("no/such", split="train")
    monkeypatch.setattr("datasets.load_dataset", lambda *names: {("my/corpus", "zh"): splits}[names])
    assert summary(load_corpus("my/corpus", split="train", config_name="zh")) == WHOLE


@pytest.mark.parametrize(
    ("pattern", "documents", "entities", "discontinuous"),
    [
        ("resume/{}.char.bmes", (3821, 463, 477), (13440, 1497, 1630), (0, 0, 0)),
        ("weibo/*.{}", (1350, 270, 270), (1895, 389, 418), (0, 0, 0)),
        ("craft/{}.json", (1326, 201, 882), (2934, 488, 2054), (548, 73, 356)),
        ("genia/{}.json", (None, 1669, 1854), (None, 5365, 5506), (None, 0, 0)),
        ("wnut17/*{}*", (3394, 1009, 1287), (1975, 836, 1079), (0, 0, 0)),
    ],
)
@pytest.mark.heavy
def test_real_corpora_read_to_their_counts(pattern, documents, entities, discontinuous):
    for split, *expected in zip(("train", "dev", "test"), documents, entities, discontinuous, strict=True):
        if expected[0]:
            assert counts(load_corpus(data_path("corpora", pattern.format(split)))) == expected


def counts(corpus):
    fragments = [len(entity["spans"]) for row in corpus["entities"] for entity in row]
    return [len(corpus), len(fragments), len(fragments) - fragments.count(1)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("doccano_entities.*", [1, 4, 0]),
        ("doccano_label.official_export*", [3, 4, 0]),
        ("doccano_label.official_overlapping*", [1, 1, 0]),
        ("spacy_offsets.ner.json", [8, 8, 0]),
        ("spacy_offsets.spancat.json", [3, 4, 0]),
        ("conll_docstart.*", [2, 7, 0]),
        ("conll_docstart_iob1.*", [303, 318, 0]),
        ("brat_zh", [2, 43 + 146, 2]),
        ("cluener.*", [40, 80, 0]),
        ("made/label_studio.json", [("PER", "Mira Holt"), ("LOC", "Bergen")]),
        ("made/doccano_emoji.jsonl", [("LOC", "Bergen"), ("LOC", "杭州")]),
        ("made/cmeee.json", [("bod", "左膝"), ("sym", "左膝肿痛")]),
        ("made/brat_crlf", [("Symptom", "stiff neck"), ("Symptom", "stiff shoulder")]),
    ],
)
def test_real_exports_read_right(name, expected):
    corpus = load_corpus(data_path("corpora", "formats", name))
    assert expected in (counts(corpus), [entity for _, entities in summary(corpus) for entity in entities])
