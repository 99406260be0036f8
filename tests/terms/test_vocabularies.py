"""The rows are made up, in the layouts that the vocabularies document."""

import pytest

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.terms.reading import read_terms

UMLS = """\
C0000001|ENG|S|L1|PF|S1|Y|A1||||X|SY|1|"Sleepy" state|0|N||
C0000001|FRE|P|L2|PF|S2|Y|A2||||X|PT|1|Sommeil|0|N||
C0000001|ENG|P|L3|PF|S3|Y|A3||||X|PT|1|Somnolence|0|N||
C0000002|ENG|P|L4|PF|S4|Y|A4||||X|OP|2|Old|0|O||
"""
SNOMED = """\
id\teffectiveTime\tactive\tmoduleId\tconceptId\tlanguageCode\ttypeId\tterm\tcaseSignificanceId
1\t20240101\t1\t9\t11\ten\t900000000000013009\t"Sleepy\t9
2\t20240101\t1\t9\t11\ten\t900000000000003001\tSleepy" (finding)\t9
3\t20240101\t0\t9\t11\ten\t900000000000013009\tOld\t9
4\t20240101\t1\t9\t12\ten\t900000000000013009\tGone\t9
"""
OMOP = """\
concept_id\tconcept_name\tdomain_id\tvocabulary_id\tstandard_concept\tconcept_code\tinvalid_reason
1\tGout\tCondition\tA\t\ta\t
2\tgout\tCondition\tB\tS\tb\t
3\tOld\tDrug\tB\t\tc\tU
4\tAcne\tCondition\tA\t\td\t
"""
OBO = r"""format-version: 1.2
[Term]
id: X:1
name: Short stature ! a comment

synonym: "\"Small\" stature" EXACT layperson [X:9]
synonym: "Growth issue" BROAD []
[Term]
id: X:2
name: Old
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""
STANDARD = [("gout", "Condition", "2", None), ("Acne", "Condition", "4", None)]


def read(folder, name, content, **options):
    (folder / name).write_text(content, encoding="utf-8", newline="\r\n")
    terms = read_terms(folder / name, **options)
    return list(zip(terms.terms, terms.types, terms.codes, terms.names, strict=True))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "MRCONSO.RRF",
            UMLS,
            [(term, None, "C0000001", "Somnolence") for term in ('"Sleepy" state', "Sommeil", "Somnolence")],
        ),
        (
            "llt.asc",
            "1$Drowsy$2$$$$$$$Y$$\n2$Somnolence$2$$$$$$$Y$$\n3$Old$2$$$$$$$N$$\n",
            [(term, None, "2", "Somnolence") for term in ("Drowsy", "Somnolence")],
        ),
        ("PT.ASC", "2$Somnolence$$9$$$$$$$$\n", [("Somnolence", None, "2", None)]),
        ("CONCEPT.csv", OMOP, STANDARD),
        ("CONCEPT.csv", OMOP.replace("\t", ",").replace("concept_name", '"CONCEPT_NAME"'), STANDARD),
        (
            "icd10cm-codes-2024.txt",
            "R051    Acute cough\nS0000XA Injury, initial\n",
            [("Acute cough", None, "R051", None), ("Injury, initial", None, "S0000XA", None)],
        ),
        (
            "icd10cm_order_2024.txt",
            f"00001 R051    1 {'Ac cgh':60} Acute cough\n",
            [("Acute cough", None, "R051", None)],
        ),
        ("x.obo", OBO, [(term, None, "X:1", "Short stature") for term in ("Short stature", '"Small" stature')]),
        (
            "patterns.jsonl",
            '{"label": "A", "pattern": [{"LOWER": "folic"}, {"lower": "acid"}]}\n'
            '{"label": "B", "pattern": "x", "id": "7"}',
            [("folic acid", "A", None, None), ("x", "B", "7", None)],
        ),
    ],
    ids=lambda value: str(value)[:12],
)
def test_no_flag_is_needed(tmp_path, caplog, name, content, expected):
    assert read(tmp_path, name, content) == expected
    assert "not used" not in caplog.text


def test_snomed_takes_retired_concepts_from_the_file_beside_it(tmp_path, caplog):
    name = "sct2_Description_Snapshot-en_INT_20240101.txt"
    current = [(term, None, "11", 'Sleepy" (finding)') for term in ('"Sleepy', 'Sleepy" (finding)')]
    assert read(tmp_path, name, SNOMED) == [*current, ("Gone", None, "12", None)]
    assert "retired concepts match too" in caplog.text
    (tmp_path / "sct2_Concept_Snapshot_INT_20240101.txt").write_text("id\tactive\n11\t1\n12\t0\n")
    assert read(tmp_path, name, SNOMED) == current
    with pytest.raises(InputError, match="history of changes"):
        read(tmp_path, name.replace("Snapshot", "Full"), SNOMED)


def test_flags_change_a_vocabulary_and_keep_what_it_retires(tmp_path):
    found = read(tmp_path, "CONCEPT.csv", OMOP, columns="code=concept_code")
    assert found == [("gout", "Condition", "b", None), ("Acne", "Condition", "d", None)]
    assert read(tmp_path, "llt.asc", "1$Drowsy$2$$$$$$$Y$$\n3$Old$2$$$$$$$N$$", columns="code=1")[0][2:] == ("1", None)
    with pytest.raises(InputError, match='has no column "concept_cod"'):
        read(tmp_path, "CONCEPT.csv", OMOP, columns="code=concept_cod")
