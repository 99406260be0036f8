import re

import pytest
from helpers import ROOT, data_path

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.texts import read_texts

NAMED = "de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity"
POS = "de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS"


def export(layers, body):
    """In the rows, a space stands for a tab."""
    rows = [line if line[:1] in "#" else line.replace(" ", "\t") + "\t" for line in map(str.strip, body.splitlines())]
    return "\n".join(["#FORMAT=WebAnno TSV 3.3", *layers, "", *rows])


NOTE = export(
    [
        f"#T_SP={POS}|PosValue",
        f"#T_SP={NAMED}|identifier|negated|value",
        "#T_CH=webanno.custom.CorefLink|referenceType|referenceRelation",
        f"#T_RL=webanno.custom.Link|label|BT_{NAMED}",
        f"#T_RL=de.tudarmstadt.ukp.dkpro.core.api.syntax.type.dependency.Dependency|DependencyType|BT_{POS}",
    ],
    r"""
    #Sentence.id=s1
    #Text=😀 chest\r
    #Text=pain a\\b
    1-1 0-2 😀 _ _ _ _ _ _ _ _ _ _
    1-2 3-8 chest NN D1[1]|*[2] true[1]|false[2] Side\_effect[1]|Body\|part[2] _ _ _ _ nn 1-3
    1-3 10-14 pain NN D1[1] true[1] Side\_effect[1] it[1] *->1-1 _ _ _ _
    1-4 15-18 a\b _ _ _ _ _ _ _ _ _ _

    #Text=aspirin81 mg
    2-1 21-30 aspirin81 _ _ _ _ _ _ _ _ _ _
    2-1.1 21-28 aspirin _ * false Drug _ _ blames 1-2[1_0] _ _
    2-1.2 28-30 81 _ *[3] false[3] Dose[3] _ _ dose 2-1.1[0_3] _ _
    2-2 31-33 mg _ *[3] false[3] Dose[3] _ _ _ _ _ _
    """,
)


def described(record):
    return [
        (e["entity_group"], e["word"], *((link["type"], link["word"]) for link in e.get("relations", ())))
        for e in record["entities"]
    ]


@pytest.mark.parametrize("saved", [NOTE, "\ufeff" + NOTE.replace("\t\n", "\n").replace("\n", "\r\n")])
def test_a_whole_export(records, caplog, saved):
    (record,) = records(saved, "a.tsv")
    assert (record["id"], record["text"]) == ("a", "😀 chest\r\npain a\\b  \naspirin81 mg")
    assert described(record) == [
        ("Body|part", "chest"),
        ("Side_effect", "chest\r\npain", ("blames", "aspirin")),
        ("Drug", "aspirin", ("dose", "81 mg")),
        ("Dose", "81 mg"),
    ]
    others = [(entity.get("code"), entity.get("attributes")) for entity in record["entities"]]
    assert others == [(None, None), ("D1", {"negated": True}), (None, None), (None, None)]
    for note in ("2 annotations of the layer POS", "1 coreference chains", "1 relations that are not between"):
        assert note in caplog.text


def test_layers_of_ones_own_and_slots(records, caplog):
    content = export(
        [
            "#T_SP=webanno.custom.Dose|",
            "#T_SP=webanno.custom.Drug|ROLE_webanno.custom.Drug:has_webanno.custom.HasLink|webanno.custom.Dose|route",
        ],
        """
        #Text=low dose aspirin 81
        1-1 0-3 low *[1] _ _ _
        1-2 4-8 dose *[1] _ _ _
        1-3 9-16 aspirin _ size;* 1-1[1];1-4 oral
        1-4 17-19 81 * _ _ _
        """,
    )
    (record,) = records(content)
    drug = ("Drug", "aspirin", ("size", "low dose"), ("has", "81"))
    assert described(record) == [("Dose", "low dose"), drug, ("Dose", "81")]
    assert record["entities"][1]["attributes"] == {"route": "oral"} and "--label_column Drug.FEATURE" in caplog.text
    assert described(records(content, label_column="Drug.route")[0]) == [("oral", "aspirin")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3-8\tchest", "4-9\tchest", "line 13: the token 'chest' is not at 4-9"),
        ("\tnn\t1-3", "", "line 13: the header declares 10 columns"),
        ("TSV 3.3", "TSV 2", "Export it as WebAnno TSV v3"),
        ("2-2\t31-33", "2-2 31-33", "line 21: .* is out of place"),
        ("2-1\t21-30", "2-1\t99999999999-30", "line 18: the text has more than"),
    ],
)
def test_mistakes(records, old, new, message):
    with pytest.raises(InputError, match=message):
        records(NOTE.replace(old, new))


def test_a_projects_folders(folder):
    path = folder({"curation/a.txt/CURATION_USER.tsv": NOTE, "annotation/a.txt/anna.tsv": NOTE})
    assert [doc.id for doc in (*read_corpus(path / "curation"), *read_texts(str(path / "annotation")))] == ["a", "a"]
    with pytest.raises(InputError, match="annotate the same document"):
        read_corpus(folder({"annotation/a.txt/ben.tsv": NOTE}) / "annotation")
    with pytest.raises(InputError, match="whole INCEpTION project"):
        read_corpus(folder({"exportedproject.json": "{}"}))


def test_the_shared_file():
    (document,) = read_corpus(data_path("corpora/notes/webanno.tsv"))
    found = [(entity.label, entity.word) for entity in document.entities]
    assert found == [("Symptom", "chest pain"), ("Drug", "aspirin"), ("Drug", "warfarin"), ("Symptom", "back pain")]


def test_the_samples_of_the_manual(records):
    samples = re.findall(r"(?s)```(?:text|json)\n(.*?)```", (ROOT / "docs/formats.md").read_text(encoding="utf-8"))
    tsv, record = (next(sample for sample in samples if mark in sample) for mark in ("#FORMAT", '"Took"'))
    assert described(records(tsv)[0]) == [("Symptom", "chest pain", ("blames", "aspirin")), ("Drug", "aspirin")]
    assert described(records(record)[0]) == [("Drug", "aspirin", ("dose", "81 mg")), ("Dose", "81 mg")]
