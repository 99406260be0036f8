import pytest
from helpers import data_path

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.reading import Reading
from hf_w2fgn.corpus.texts import read_texts

TEXT = 'HISTORY :\r\n\r\nNo " Chest Pain " after Aspirin\r\nor  a fever .'
CONCEPTS = 'c="" chest pain "" 3:1 3:4||t="problem"\nc="aspirin" 3:6 3:6||t="treatment"\n'
NOTE = {
    "txt": TEXT,
    "con": CONCEPTS + '\nc="a fever" 4:2 4:3||t="problem"\nc="a fever" 4:2 4:3||t="problem"',
    "ast": 'c="" chest pain "" 3:1 3:4||t="problem"||a="absent"',
    "rel": 'c="aspirin" 3:6 3:6||r="TrIP"||c="" chest pain "" 3:1 3:4',
}


@pytest.mark.parametrize(
    ("layout", "named", "name"),
    [
        ("a.{0}", "", "a"),
        ("a.{0}", "a.con", "a"),
        ("beth/{1}/a.{0}", "", "beth/a"),
        ("beth/{1}/a.{0}", "beth", "a"),
        ("beth/{1}/a.{0}", "beth/concept", "a"),
    ],
)
def test_a_note_in_each_layout(folder, layout, named, name):
    path = folder({layout.format(ext, ext.replace("con", "concept")): content for ext, content in NOTE.items()}) / named
    (document,) = read_corpus(path)
    assert [(doc.id, doc.text) for doc in (document, *read_texts(str(path)))] == [(name, TEXT)] * 2
    assert [(e.label, e.word, e.attributes, [r[:3] for r in e.relations]) for e in document.entities] == [
        ("problem", '" Chest Pain "', {"assertion": "absent"}, []),
        ("treatment", "Aspirin", {}, [("TrIP", "problem", '" Chest Pain "')]),
        ("problem", "a fever", {}, []),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('c="aspirin" 3:5 3:5||t="test"', "but its offsets hold 'after'.*--trust_offsets"),
        ('c="aspirin" 0:6 0:6||t="test"', "Lines count from 1"),
        ('c="aspirin" 3:6 3:60||t="test"', "no words at 3:6 3:60"),
        ('m="aspirin" 3:6 3:6', "is no i2b2 annotation"),
    ],
)
def test_mistakes(folder, line, message):
    with pytest.raises(InputError, match=rf"a\.con, line 3: .*{message}"):
        read_corpus(folder({"a.txt": TEXT, "a.con": CONCEPTS + line}))


def test_texts_elsewhere_and_texts_that_nobody_annotated(folder, caplog):
    path = folder({"gold/a.con": CONCEPTS, "gold/b.txt": "Unread", "reports/a.txt": TEXT})
    with pytest.raises(InputError, match="--text_dir"):
        read_corpus(path / "gold")
    assert [doc.id for doc in read_corpus(path / "gold", Reading(text_dir=path / "reports"))] == ["a"]
    assert "1 documents that nobody" in caplog.text


def test_the_shared_note():
    (document,) = read_corpus(data_path("corpora/notes/i2b2"))
    assert [(e.label, e.word) for e in document.entities] == [("problem", "chest pain"), ("treatment", "aspirin")]
