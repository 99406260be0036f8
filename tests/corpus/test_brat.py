import re

import pytest

from hf_w2fgn import write_corpus
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.reading import Reading

TEXT = "Ina\n# Brook left Tarn"


@pytest.fixture
def folder(tmp_path):
    def read(files, path="", **options):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content.encode())
        return read_corpus(tmp_path / path, Reading(**options))

    return read


def words(documents):
    return [[entity.word for entity in document.entities] for document in documents]


def test_texts_in_another_folder(folder, tmp_path, caplog):
    files = {"text/1.txt": TEXT, "text/2.txt": "unread", "marks/1.ann": "T1\tLOC 17 21\tTarn"}
    assert words(folder(files)) == [["Tarn"]] and "1 documents that nobody" in caplog.text
    with pytest.raises(InputError, match=r"1\.ann has no text.*--text_dir"):
        folder(files, "marks")
    assert words(folder(files, "marks", text_dir=tmp_path / "text")) == [["Tarn"]]
    with pytest.raises(InputError, match="--text_dir"):
        folder({"other/1.txt": "Which of the two?"})


def test_a_quote_may_run_on_and_may_have_been_edited(folder, caplog):
    assert words(folder({"1.txt": TEXT, "1.ann": "T1\tP 0 11\tIna\n# Brook\nT2\tL 17 21\tTarn"})) == [
        [TEXT[:11], "Tarn"]
    ]
    edited = {"1.ann": "T1\tP 0 3\tIna\nT2\tL 17 21\tTarm\n#1\tAnnotatorNotes T2\tsic"}
    with pytest.raises(InputError, match=r"line 2: .*--trust_offsets"):
        folder(edited)
    assert words(folder(edited, trust_offsets=True)) == [["Ina", "Tarn"]]
    assert "1 entities quote another text" in caplog.text


def test_event_triggers_are_reported_and_get_their_events_attributes(folder, caplog):
    marks = "T1\tMove 12 16\tleft\nT2\tL 17 21\tTarn\nE1\tMove:T1 From:T2\nA1\tNegated E1\nA2\tSize T2 small\nA3\tX R9"
    (document,) = folder({"1.txt": TEXT, "1.ann": marks})
    assert [entity.attributes for entity in document.entities] == [{"Negated": True}, {"Size": "small"}]
    assert re.search("1 event triggers .*--exclude_types Move ", caplog.text) and "1 attributes that" in caplog.text


def test_every_written_name_is_one_that_brat_keeps(tmp_path):
    types = ["PER.NAM", "PER_NAM", "症状", "部位", "-"]
    entities = [{"entity_group": label, "start": 0, "end": 3} for label in types]
    entities[0]["attributes"] = {"时间": "long ago", "negated": True}
    write_corpus([{"id": "ward/1", "text": TEXT, "entities": entities}], tmp_path / "out", "brat")
    sections = re.split(r"\[\w+\]\n", (tmp_path / "out/annotation.conf").read_text("utf-8"))
    configured, marks = sections[1].split(), (tmp_path / "out/ward/1.ann").read_text("utf-8")
    assert len(set(configured)) == 5 and all(re.fullmatch("[a-zA-Z0-9_][a-zA-Z0-9_-]*", name) for name in configured)
    assert sorted(re.findall(r"(?m)^T\d\t(\S+)", marks)) == sorted(configured)
    assert sections[4] == "negated\tArg:<ENTITY>\nu65f6u95f4\tArg:<ENTITY>, Value:long_ago\n"
    assert "u75c7u72b6 | 症状\n" in (tmp_path / "out/visual.conf").read_text("utf-8")
    back = {entity.label: entity.attributes for entity in read_corpus(tmp_path / "out/ward")[0].entities}
    assert back == {label: {} for label in types} | {"PER.NAM": entities[0]["attributes"]}
