import csv
import io
import json
import re

import pytest

from hf_w2fgn.core.errors import InputError

TEXT = "Ina Brook left Tarn at noon"
TOKENS = TEXT.split()
ENTITIES = [("PER", "Ina Brook"), ("LOC", "Tarn")]
RIGHT = [(TEXT, ENTITIES)]
PLACES = [(0, 9, "PER", "Ina Brook"), (15, 19, "LOC", "Tarn")]
TOKEN_PLACES = [(0, 2, "PER", "Ina Brook"), (3, 4, "LOC", "Tarn")]


def each(make, places=PLACES):
    return [make(*place) for place in places]


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def rows(*cells, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(cells)
    return text.getvalue()


OBJECTS = each(lambda a, b, t, q: {"start": a, "end": b, "label": t})
REGIONS = each(lambda a, b, t, q: {"start": a, "end": b, "text": q, "labels": [t]})
TAGS = ["B-PER", "I-PER", "O", "B-LOC", "O", "O"]
RECORDS = {
    "by hand": {"text": TEXT, "entities": OBJECTS},
    "other names": {"Content": TEXT, "found": each(lambda a, b, t, q: {"startPos": a, "endPos": b, "category": t})},
    "a length": {"body": TEXT, "mentions": each(lambda a, b, t, q: {"offset": a, "length": b - a, "type": t})},
    "a pair": {"sentence": TEXT, "labels": each(lambda a, b, t, q: {"span": [a, b], "tag": t, "mention": q})},
    "an inner object": {
        "text": TEXT,
        "denotations": each(lambda a, b, t, q: {"span": {"begin": a, "end": b}, "obj": t}),
    },
    "inclusive by its quotes": {
        "text": TEXT,
        "entities": each(lambda a, b, t, q: {"start_offset": a, "end_offset": b - 1, "label": t, "text": q}),
    },
    "inclusive by its words": {"text": TEXT, "spans": each(lambda a, b, t, q: {"start": a, "end": b - 1, "label": t})},
    "Prodigy": {"text": TEXT, "spans": OBJECTS, "tokens": [{"text": "Ina", "start": 0, "end": 3}], "answer": "accept"},
    "Dataturks": {
        "content": TEXT,
        "annotation": each(lambda a, b, t, q: {"label": [t], "points": [{"start": a, "end": b - 1, "text": q}]}),
    },
    "five items": {"text": TEXT, "labels": each(lambda a, b, t, q: ["T1", t, a, b, q])},
    "the quote first": {"text": TEXT, "label": each(lambda a, b, t, q: [q, a, b, t])},
    "by type": {"text": TEXT, "entities": {"PER": [[0, 9]], "LOC": [[15, 19]]}},
    "a list for each field": {"text": TEXT, "entities": {"start": [0, 15], "end": [9, 19], "type": ["PER", "LOC"]}},
    "wrapped pairs": {"classes": ["PER"], "annotations": [[TEXT, {"entities": each(lambda *place: place[:3])}], None]},
    "wrapped records": {"version": 2, "data": [{"text": TEXT, "entities": OBJECTS}]},
    "GLiNER": {"tokenized_text": TOKENS, "ner": each(lambda a, b, t, q: [a, b - 1, t], TOKEN_PLACES)},
    "DyGIE": {"sentences": [TOKENS[:3], TOKENS[3:]], "ner": [[[0, 1, "PER"]], [[3, 3, "LOC"]]]},
    "nested GENIA": {
        "tokens": TOKENS,
        "entity_mentions": each(lambda a, b, t, q: {"start": a, "end": b, "entity_type": t}, TOKEN_PLACES),
    },
    "tokens, inclusive": {"tokens": TOKENS, "ner": each(lambda a, b, t, q: [a, b - 1, t], TOKEN_PLACES)},
    "tokens beside the text": {
        "text": TEXT,
        "tokens": TOKENS,
        "entities": each(lambda a, b, t, q: {"start": a, "end": b, "type": t, "text": q}, TOKEN_PLACES),
    },
}
FILES = {
    "PubTator": "7|t|Ina Brook left\n7|a|Tarn at noon\n"
    + "".join(each(lambda a, b, t, q: f"7\t{a}\t{b}\t{q}\t{t}\tD1\n")),
    "Label Studio CSV": rows(["id", "text", "label", "annotation_id"], [1, TEXT, json.dumps(REGIONS), 1]),
    "Python lists": rows(["text", "entities"], [TEXT, each(lambda *place: place[:3])], delimiter="\t"),
    "lists of tags": rows(["Notes of May"], ["tokens", "tags"], [TOKENS, TAGS], delimiter=";"),
    "numpy's lists": rows(["tokens", "tags"], [str(TOKENS).replace(",", ""), str(TAGS).replace(",", "\n")]),
    "a row for each entity": rows(["text", "start", "end", "label"], *each(lambda a, b, t, q: [TEXT, a, b, t])),
    "its numbers from pandas": rows(
        ["text", "start", "end", "label"], *each(lambda a, b, t, q: [TEXT, a / 1, f" {b}", t])
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_reads_the_same_under_any_names(found, name):
    record = RECORDS[name]
    assert found(lines(record)) == found(json.dumps(record, indent=2)) == RIGHT
    if not name.startswith("wrapped"):
        for twice in (json.dumps([record] * 2), json.dumps(record) * 2, (json.dumps(record, indent=2) + "\r\n") * 2):
            assert found(twice) == RIGHT * 2


@pytest.mark.parametrize("name", FILES)
def test_records_in_other_files_than_json(found, name):
    assert found(FILES[name]) == found("\ufeff" + FILES[name].replace("\r", "") + "\n\n") == RIGHT


def test_an_entitys_other_fields_pass_through(records):
    entity = OBJECTS[1] | {"kb_id": "Q1", "by": "Ina", "score": 0.5, "attributes": {"negated": True}}
    (record,) = records(lines({"text": TEXT, "spans": [entity], "words": 6, "ward": "B"}))
    assert record["entities"][0] == {
        **{"entity_group": "LOC", "score": 0.5, "word": "Tarn", "start": 15, "end": 19, "spans": [[15, 19]]},
        **{"attributes": {"negated": True}, "code": "Q1", "by": "Ina"},
    }
    assert (record["ward"], record["source_words"], "words" in record) == ("B", 6, False)


def test_prodigys_answers(found, caplog):
    answers = [{"text": TEXT, "spans": OBJECTS, "answer": answer} for answer in ("reject", "accept", "ignore")]
    assert found(lines(*answers, {"text": "Nothing", "answer": "accept"})) == [*RIGHT, ("Nothing", [])]
    assert "2 records that were rejected or ignored" in caplog.text


@pytest.mark.parametrize("field", ["label", "entities", "spans"])
@pytest.mark.parametrize(
    ("prefix", "width"), [("🙂🙂 ", 3), ("🙂🙂 ", 5), ("Hi\r\n\r\n", 6), ("Hi\r\n\r\n", 4), ("🙂\r\n🙂🙂\r\n", 8)]
)
def test_word_boundaries_settle_how_offsets_count(found, field, prefix, width):
    triples = each(lambda a, b, t, q: [a + width, b + width, t])
    assert found(lines({"text": prefix + TEXT, field: triples})) == [(prefix + TEXT, ENTITIES)]


@pytest.mark.parametrize(("prefix", "width"), [("🙂🙂", 2), ("🙂🙂", 4), ("🙂🙂", 8), ("\r\n\r\n", 2), ("\n\n", 4)])
@pytest.mark.parametrize("last", [0, 1])
def test_quotes_settle_it_where_there_are_no_spaces(found, prefix, width, last):
    entity = {"start": width + 2, "end": width + 4 - last, "type": "LOC", "text": "cd"}
    assert found(lines({"text": prefix + "abcdefghijklm", "entities": [entity]}))[0][1] == [("LOC", "cd")]


@pytest.mark.parametrize(
    ("record", "flag", "readings"),
    [
        ({"text": "🙂我去杭州玩了", "label": [[3, 5, "L"]]}, "offset_unit", {"code_points": "杭州", "utf16": "去杭"}),
        ({"id": 1, "text": "好\r\n我去杭州玩了", "label": [[4, 6, "L"]]}, "newline_length", {1: "杭州", 2: "去杭"}),
        ({"tokens": TOKENS, "ner": [[0, 1, "L"]]}, "offset_ends", {"inclusive": "Ina Brook", "exclusive": "Ina"}),
    ],
)
def test_where_nothing_settles_it_the_flag_is_named(found, record, flag, readings):
    with pytest.raises(InputError, match=f"fit both.*--{flag}"):
        found(lines(record))
    assert {value: found(lines(record), **{flag: value})[0][1][0][1] for value in readings} == readings


def test_a_formats_own_rule_outweighs_an_entity_inside_a_word(found, caplog):
    assert found(lines(["two cats", {"entities": [[4, 7, "A"]]}])) == [("two cats", [("A", "cat")])]
    assert "1 entities start or end inside a word" in caplog.text


def test_a_row_that_lacks_one_offset_is_refused(found):
    with pytest.raises(InputError, match="line 2: a label must be"):
        found(rows(["text", "start", "end", "label"], [TEXT, "", 9, "PER"], [TEXT, 15, 19, "LOC"]))


def test_an_edited_quote_is_refused_unless_the_offsets_are_trusted(found, caplog):
    content = lines({"text": TEXT, "entities": [OBJECTS[0] | {"text": "[NAME]"}, OBJECTS[1] | {"text": "Tarn"}]})
    with pytest.raises(InputError, match=r"line 1: the entity's text is '\[NAME\]'.*--trust_offsets"):
        found(content)
    assert found(content, trust_offsets=True) == RIGHT
    assert "1 entities quote another text" in caplog.text


def test_numbered_types_need_names(found):
    content = lines({"text": TEXT, "annotations": [{"label": 7, "start_offset": 15, "end_offset": 19, "user": 1}]})
    with pytest.raises(InputError, match=r"line 1: .*label id 7.*--tag_names 7=PER"):
        found(content)
    assert found(content, tag_names=["7=LOC"]) == found(content, tag_names={7: "LOC"}) == [(TEXT, ENTITIES[1:])]


def test_a_field_that_is_not_understood_is_never_to_be_emptied(found):
    unknown, record = {"text": TEXT, "who": [{"name": "Ina"}]}, {"text": TEXT, "a": OBJECTS, "b": OBJECTS[:1]}
    for given, fix in ((unknown, "Another format"), (record, "--label_column")):
        with pytest.raises(InputError, match=fix) as error:
            found(lines(given))
        assert "[]" not in str(error.value)
    assert found(lines(record), label_column="a") == RIGHT


def test_a_task_that_two_people_annotated_is_read_once(found, caplog):
    def row(number, regions, day):
        return {"id": 1, "annotation_id": number, "text": TEXT, "label": regions, "updated_at": f"2025-05-0{day}"}

    rows = json.dumps([row(1, REGIONS, 2), row(2, REGIONS[:1], 1), row(3, REGIONS, 1) | {"id": 2}])
    assert found(rows, prefer_annotation="last") == RIGHT * 2
    assert "1 documents have annotations that disagree" in caplog.text


def test_label_studio_texts_that_are_elsewhere_or_html(found, tmp_path):
    def task(text, value):
        return json.dumps([{"data": {"text": text}, "annotations": [{"result": [{"type": "labels", "value": value}]}]}])

    elsewhere = task("/data/upload/1/0a1b2c3d-my%20note.txt", {"start": 15, "end": 19, "labels": ["LOC"]})
    with pytest.raises(InputError, match=r"path or URL.*--text_dir"):
        found(elsewhere)
    (tmp_path / "my note.txt").write_text(TEXT)
    assert found(elsewhere, text_dir=tmp_path) == [(TEXT, ENTITIES[1:])]
    with pytest.raises(InputError, match=r"HTML.*XPath"):
        found(task("<p>a</p>", {"start": "/p[1]", "end": "/p[1]", "startOffset": 0, "endOffset": 1, "labels": ["X"]}))


def test_types_are_renamed_and_excluded(found, caplog):
    content = lines({"text": TEXT, "entities": [*OBJECTS, OBJECTS[1] | {"label": "GPE"}]})
    assert found(content, rename_types=["GPE=LOC"]) == found(content, exclude_types=["GPE"]) == RIGHT
    assert found(content, rename_types={"GPE": "X", "LOC": "X"}, types=["X"]) == [(TEXT, [("X", "Tarn")])]
    assert found(content, rename_types=["PER=LOC", "LOC=PER"], types=["LOC"]) == [(TEXT, [("LOC", "Ina Brook")])]
    found(content, rename_types=["Per=X"])
    assert "no entity of the types ['Per']" in caplog.text
    for options in (
        {"rename_types": ["GPE"]},
        {"rename_types": ["A=B", "A=C"]},
        {"exclude_types": ["PER", "LOC", "GPE"]},
    ):
        with pytest.raises(InputError, match=r"rename_types|exclude_types"):
            found(content, **options)


def test_label_studios_linked_regions_are_one_entity_with_its_choices(records):
    def result(name, start, end, kind="labels", choice="S", control="label"):
        value = {"start": start, "end": end, "text": TEXT[start:end], kind: [choice]}
        return {"id": name, "from_name": control, "type": kind, "value": value}

    results = [result("b", 15, 19), result("a", 0, 3), result("c", 23, 27), result("d", 0, 3)]
    results += [result("a", 0, 3, "choices", "Negated", "negated"), result("d", 0, 3, "choices", "past", "time")]
    results += [{"type": "relation", "from_id": a, "to_id": b, "labels": ["same entity"]} for a, b in ("bc", "ab")]
    results.append({"type": "relation", "from_id": "a", "to_id": "d", "labels": ["knows"]})
    (record,) = records(json.dumps([{"data": {"text": TEXT}, "annotations": [{"result": results}]}]))
    found = {entity["word"]: entity["attributes"] for entity in record["entities"]}
    assert found == {"Ina": {"time": "past"}, "Ina Tarn noon": {"negated": True}}
    assert [(link["type"], link["word"]) for link in record["entities"][1]["relations"]] == [("knows", "Ina")]


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "entities": [{"entity_group": "LOC", "start": 15, "end": 19, "text": "Tarn", "kb_id": 7}]},
        {"sentence": TOKENS, "ner": [{"index": [3], "type": "LOC", "text": "Tarn", "kb_id": 7}]},
    ],
)
def test_our_own_and_the_authors_records_check_quotes_and_keep_fields_too(records, record):
    assert records(lines(record))[0]["entities"][0]["kb_id"] == 7
    with pytest.raises(InputError, match="the entity's text is 'Ormo'"):
        records(lines(record).replace('"text": "Tarn"', '"text": "Ormo"'))


@pytest.mark.parametrize("options", [{}, {"label_column": "found"}, {"format": "spans"}, {"format": "jsonl"}])
@pytest.mark.parametrize(
    "record",
    [
        {"id": "n1", "fields": {"text": TEXT}, "found": {"spans": [{"value": OBJECTS}]}, "status": "completed"},
        {"text": TEXT, "found": [{"extraction_class": "PER", "char_interval": {"start_pos": 0, "end_pos": 3}}]},
        {"text": TEXT, "found": [{"predicate": "knows", "subject": "Ina", "object": {"@value": "Ola"}}]},
    ],
    ids=["argilla", "langextract", "cmeie"],
)
def test_a_format_that_no_flag_can_read_is_sent_to_ours(found, record, options):
    with pytest.raises(InputError, match="Another format") as error:
        found(lines(record), **options)
    assert "--" not in str(error.value)
    assert found(re.search(r"such as (\{.*\})\.", str(error.value))[1]) == [("Took aspirin.", [("Drug", "aspirin")])]
