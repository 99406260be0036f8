"""Codes, relations and notes as the tools themselves write them, and annotations that disagree."""

import json

import pytest
from helpers import document

from hf_w2fgn import load_corpus, write_corpus
from hf_w2fgn.core.documents import read_entities
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.reading import Reading

TEXT = "aspirin 81 mg for pain"
DRUG, DOSE, PAIN = document(TEXT, ("Drug", "aspirin"), ("Dose", "81 mg"), ("Symptom", "pain"))["entities"]
HAS_DOSE = {"type": "dose", "entity_group": "Dose", "word": "81 mg", "spans": [[8, 13]]}
RICH = {"text": TEXT, "entities": [DRUG | {"code": "ATC:B01|7", "code_name": "a|b", "relations": [HAS_DOSE]}, DOSE]}


def line(*entities, **fields):
    return json.dumps({"text": TEXT, "entities": entities, **fields})


def links(record):
    return [(e["word"], link["type"], link["word"]) for e in record["entities"] for link in e.get("relations", ())]


def test_a_relation_needs_only_its_type_and_its_objects_type_and_offsets(records, caplog):
    loose = {"type": "dose", "entity_group": "Dose", "start": 7, "end": 13}
    (record,) = records(line(DRUG | {"relations": [loose, loose | {"entity_group": "Gone"}]}, DOSE))
    assert record["entities"][0]["relations"] == [HAS_DOSE] and "1 relations that repeat another or" in caplog.text
    records(line(DRUG | {"relations": [{"type": "dose", "to": 2}]}, DOSE))
    assert '1 entities have "relations" in another form' in caplog.text


def test_relations_follow_renamed_and_excluded_types(records, caplog):
    twin = DRUG | {"entity_group": "Brand"}
    content = line(DRUG | {"relations": [HAS_DOSE, {"type": "is"} | twin, {"type": "for"} | PAIN]}, twin, DOSE, PAIN)
    (record,) = records(content, rename_types={"Dose": "Amount", "Brand": "Drug"}, exclude_types=["Symptom"])
    assert record["entities"][0]["relations"] == [HAS_DOSE | {"entity_group": "Amount"}]
    assert "2 relations of entities that are left out or merged" in caplog.text
    (swapped,) = records(content, rename_types={"Dose": "Symptom", "Symptom": "Dose"}, types=["Drug", "Dose"])
    assert links(swapped) == [("aspirin", "for", "pain")]


def test_relations_and_annotated_types_outlive_pandas(tmp_path):
    row = RICH | {"annotated_types": []}
    write_corpus(load_corpus([row]).to_pandas(), tmp_path / "out")
    assert json.loads((tmp_path / "out").read_bytes()) == row


def test_brats_lines(tmp_path, caplog):
    marks = [
        "R1\tdose Arg2:T2 Arg1:T1\t",
        "T1\tDrug 0 7\taspirin\nT2\tDose 8 13\t81 mg\nT3\tSymptom 18 22\tpain\nE1\tSymptom:T3",
        "N1\tReference T1 ATC:B01\tacetylsalicylic acid\nN2\tReference T1 MESH:D001241",
        "N3\tMedDRA Annotation:T3 Referent:10033371\nN4\tReference T9 A:1\tgone",
        "R2\ttreats Agent:T1 Theme:E1\nR3\tdose Arg1:T1 Arg2:T9",
        "*\tEquiv T2 T3\n*\tEquiv T1\n#1\tAnnotatorNotes T2\t{or 18?",
    ]
    (tmp_path / "a.txt").write_text(TEXT)
    (tmp_path / "a.ann").write_text("\n".join(marks))
    (found,) = read_corpus(tmp_path)
    assert [(entity.code, entity.code_name, entity.fields) for entity in found.entities] == [
        ("ATC:B01|MESH:D001241", "acetylsalicylic acid", {}),
        (None, None, {"note": "{or 18?"}),
        ("10033371", None, {}),
    ]
    assert links(found.to_dict()) == [
        *[("aspirin", "dose", "81 mg"), ("aspirin", "treats", "pain")],
        *[("81 mg", "Equiv", "pain"), ("pain", "Equiv", "81 mg")],
    ]
    assert all(part in caplog.text for part in ("1 codes that", "1 relations that join no two", "1 symmetric"))


def test_what_brat_is_given(tmp_path):
    write_corpus(
        [RICH | {"id": "a", "annotated_types": []}, RICH | {"id": "b", "note": TEXT}], tmp_path / "out", "brat"
    )
    assert (tmp_path / "out/a.ann").read_text().splitlines() == [
        *["T1\tDrug 0 7\taspirin", "N1\tReference T1 ATC:B01\ta", "N2\tReference T1 code:7\tb"],
        *["T2\tDose 8 13\t81 mg", "R1\tdose Arg1:T1 Arg2:T2"],
    ]
    assert "\ndose\tArg1:Drug, Arg2:Dose\n[events]" in (tmp_path / "out/annotation.conf").read_text()
    assert [path.name for path in (tmp_path / "out").glob("*.w2fgn")] == ["a.w2fgn"]


@pytest.mark.parametrize("format", ["brat", "doccano"])
def test_incomplete_labels_stay_so_until_the_user_says_otherwise(tmp_path, caplog, format):
    write_corpus([RICH | {"annotated_types": []}], tmp_path / "out", format)
    assert read_corpus(tmp_path / "out")[0].annotated_types == () and "pass --fully_annotated" in caplog.text
    assert read_corpus(tmp_path / "out", Reading(fully_annotated=True))[0].annotated_types is None


def test_doccano_is_given_its_form_for_relations_and_a_moved_entity_loses_its_code(tmp_path, records, caplog):
    write_corpus([RICH], tmp_path / "out", "doccano")
    record = json.loads((tmp_path / "out").read_bytes())
    assert record["entities"][1] == {"id": 2, "start_offset": 8, "end_offset": 13, "label": "Dose"}
    assert record["relations"] == [{"from_id": 1, "to_id": 2, "type": "dose"}]
    record["entities"][0]["label"] = "Brand"
    (back,) = records(json.dumps(record))
    assert back == {"text": TEXT, "entities": [DRUG | {"entity_group": "Brand", "relations": [HAS_DOSE]}, DOSE]}
    assert "1 codes, attributes or fields of entities that were changed" in caplog.text


def test_pubtator_is_written_as_it_was_read(tmp_path, records, caplog):
    content = (
        "1|t|On E. coli\n1|a|Hip or leg pain.\n1\t3\t10\tE. coli\tSpecies\t-1\n"
        "1\t11\t26\tHip or leg pain\tDisease\tD1|D2\tHip pain|leg pain\n\n2|t|无摘要\n2|a|\n\n"
    )
    first, second = rows = records(content.replace("\n\n2|t", "\n1\tCID\tD1\tD2\n\n2|t"))
    assert [entity.get("code") for entity in first["entities"]] == [None, "D1|D2"] and second["text"] == "无摘要"
    assert "1 relations between concepts are not read" in caplog.text
    write_corpus(rows, tmp_path / "out", "pubtator")
    assert (tmp_path / "out").read_text("utf-8") == content


def region(name, entity, **others):
    value = {"start": entity["start"], "end": entity["end"], "labels": [entity["entity_group"]]}
    return {"id": name, "type": "labels", "value": value, **others}


def arrow(first, second, *labels, direction="right"):
    return {"type": "relation", "from_id": first, "to_id": second, "direction": direction, "labels": labels}


def task(*annotations, **data):
    listed = [annotation if isinstance(annotation, dict) else {"result": annotation} for annotation in annotations]
    return json.dumps([{"data": {"text": TEXT, **data}, "annotations": listed}])


REGIONS = [region("a", DRUG), region("b", DOSE), region("c", PAIN)]


def test_label_studios_arrows_and_notes(records, caplog):
    arrows = [arrow("b", "a", "dose", direction="left"), arrow("a", "c", "with", "for", direction="bi")]
    arrows += [arrow("b", "c"), arrow("a", "gone", "dose"), arrow("a", "b", "same entity")]
    (record,) = records(task([*REGIONS, *arrows, region("a", DRUG, meta={"text": ["ask Ina"]})]))
    assert sorted(links(record)) == [
        ("81 mg", "related", "pain"),
        *[("aspirin", "dose", "81 mg"), ("aspirin", "for", "pain"), ("aspirin", "with", "pain")],
        *[("pain", "for", "aspirin"), ("pain", "with", "aspirin")],
    ]
    assert record["entities"][0]["note"] == "ask Ina"
    assert all(part in caplog.text for part in ("1 arrows have no", "1 relations that join no", "1 'same entity' arr"))


def test_label_studio_is_given_one_arrow_for_a_pair_and_a_gap_outlives_a_config_without_it(tmp_path, records, caplog):
    gap = {"entity_group": "Drug", "spans": [[0, 7], [18, 22]], "relations": [HAS_DOSE, HAS_DOSE | {"type": "a<b"}]}
    write_corpus([{"text": TEXT, "entities": [gap, DOSE]}], tmp_path / "out", "label_studio")
    results = json.loads((tmp_path / "out").read_bytes())[0]["predictions"][0]["result"]
    assert [part["labels"] for part in results if part["type"] == "relation"] == [["same entity"], ["dose", "a<b"]]
    assert '<Relations><Relation value="a&lt;b"/><Relation value="dose"/><Relation value="same e' in caplog.text
    (record,) = records(task([part | {"labels": []} for part in results]))
    assert links(record) == [("aspirin pain", "related", "81 mg")]


def test_pre_annotations_are_complete_once_a_person_has_submitted_them(records):
    def types(given, lead_time):
        (record,) = records(task({"result": REGIONS, "lead_time": lead_time}, annotated_types=given))
        return record.get("annotated_types")

    assert [types([], None), types([], 4.2), types(["Drug"], 4.2)] == [[], None, ["Drug"]]


NEGATED = {"id": "c", "from_name": "negated", "type": "choices", "value": {"start": 18, "end": 22, "choices": ["true"]}}


@pytest.mark.parametrize(
    "other",
    [
        [],
        REGIONS[:2],
        [*REGIONS, NEGATED],
        [*REGIONS, arrow("a", "b", "dose")],
        [*REGIONS[:2], region("c", PAIN, meta={"text": ['{"code": "R52"}']})],
    ],
)
def test_annotators_who_disagree_need_a_choice(records, other):
    with pytest.raises(InputError, match=r"line 1.*annotators disagree on the '\w+' entity at .*--prefer_annotation"):
        records(task(REGIONS, other))
    assert records(task(REGIONS, other), prefer_annotation="first") == records(task(REGIONS, REGIONS[::-1]))
    assert records(task(REGIONS, other), prefer_annotation="last") == records(task(other))
    assert records(task({"result": other, "ground_truth": True}, REGIONS)) == records(task(other))


def test_a_disagreement_on_a_type_that_is_left_out_is_none(records):
    assert records(task(REGIONS, REGIONS[:2]), exclude_types=["Symptom"])[0]["entities"] == [DRUG, DOSE]
    content = line(DRUG, PAIN | {"code": "A"}, PAIN | {"code": "B"})
    assert records(content, types=["Drug"])[0]["entities"] == [DRUG]


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ({"attributes": {"negated": True}}, {}),
        ({"attributes": {"negated": False}}, {"attributes": {"negated": True}}),
        ({"code": "A", "code_name": "ache"}, {"code": "B"}),
    ],
)
def test_copies_of_an_entity_that_differ_need_a_choice(records, tmp_path, first, last):
    copies = [PAIN | first, PAIN | last]
    content = line(DRUG) + "\n" + line(*copies)
    with pytest.raises(InputError, match=r"line 2: the 'Symptom' entity at \[18, 22\] is given more.*--prefer_annot"):
        records(content)
    assert [records(content, prefer_annotation=choice)[1]["entities"][0] for choice in ("first", "last")] == copies
    assert len(records(content, skip_invalid=True)) == 1
    with pytest.raises(InputError, match="given more than once"):
        records(line(copies[0], copies[1] | {"entity_group": "Sign"}), rename_types={"Sign": "Symptom"})
    with pytest.raises(InputError, match=r"Document 1: .*given more than once"):
        write_corpus([{"text": TEXT, "entities": copies}], tmp_path / "out")
    assert len(read_entities(copies, TEXT)) == 1  # as a model's output is merged


def test_copies_that_do_not_contradict_each_other_are_joined(records):
    first = DRUG | {"code": "B01", "relations": [HAS_DOSE], "by": "Ina"}
    (record,) = records(line(first, DRUG | {"attributes": {"negated": False}}, DOSE))
    assert record["entities"] == [first | {"attributes": {"negated": False}}, DOSE]


def brat_with_roles(folder, configuration, *lines):
    for number, roles in enumerate(lines):
        (folder / f"{number}.txt").write_text(TEXT)
        (folder / f"{number}.ann").write_text(f"T1\tDrug 0 7\taspirin\nT2\tDose 8 13\t81 mg\nR1\tdose {roles}\n")
    (folder / "annotation.conf").write_bytes(configuration.encode())
    return [[bool(entity.relations) for entity in document.entities] for document in read_corpus(folder)]


@pytest.mark.parametrize(
    ("declared", "lines"),
    [
        ("", ["To:T2 From:T1", "From:T1 To:T2", "arg2:T2 ARG1:T1", "Of:T1 Amount:T2"]),
        ("dose\tOf:Drug|Other, Amount:<ENTITY>", ["Amount:T2 Of:T1", "Of:T1 Amount:T2"]),
        ("# dose From:A, To:B\r\n<M>=Drug\r  dose  To:<M>,From:Dose, <REL-TYPE>:transitive", ["From:T2 To:T1"]),
    ],
)
def test_a_brat_relation_points_as_its_roles_say_in_any_order(tmp_path, declared, lines):
    configuration = f"[entities]\nDrug\n[relations]\n{declared}\n[events]\ndose Amount:Dose, Of:Drug\n"
    assert brat_with_roles(tmp_path, configuration, *lines) == [[True, False]] * len(lines)


def test_undeclared_roles_in_both_orders_are_refused_with_a_line_that_settles_them(tmp_path):
    lines = ["Of:T1 Amount:T2", "Amount:T2 Of:T1"]
    with pytest.raises(InputError, match=r"1\.ann, line 3: .* both orders") as error:
        brat_with_roles(tmp_path, "", *lines)
    declared = str(error.value).split("'")[-2]
    assert brat_with_roles(tmp_path, f"[relations]\n{declared}", *lines) == [[True, False]] * 2
