"""What is in doubt is read rightly, or refused with the flag that settles it."""

import json
import random

import pytest

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.corpus.tokens import choose_spacing

FEVER = [("She has a fever now", [("S", "fever")])]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_our_offsets_may_cut_a_word_only_on_purpose(found):
    def cut(**others):
        return lines({"text": FEVER[0][0], "entities": [{"entity_group": "S", "start": 10, "end": 14, **others}]})

    with pytest.raises(InputError, match=r"line 1: .*'feve'.*--offset_ends inclusive.*--trust_offsets"):
        found(cut())
    assert found(cut(), offset_ends="inclusive") == FEVER
    assert found(cut(word="feve")) == found(cut(), trust_offsets=True) == [(FEVER[0][0], [("S", "feve")])]


@pytest.mark.parametrize("entity", [{"start": 2, "end": 5, "label": "ORG"}, [2, 5, "ORG"]])
@pytest.mark.parametrize("text", ["他在南京大学", "他在南京大学读书。"])
def test_chinese_ends_that_could_be_inclusive(found, text, entity):
    content = lines({"text": text, "entities": [entity]})
    with pytest.raises(InputError, match=r"'南京大' and '南京大学'.*--offset_ends"):
        found(content)
    assert found(content, offset_ends="inclusive") == [(text, [("ORG", "南京大学")])]
    assert found(content, offset_ends="exclusive") == [(text, [("ORG", "南京大")])]
    assert found(content + lines({"text": "他去过南京。", "entities": [[3, 5, "LOC"]]}))[0][1] == [("ORG", "南京大")]


@pytest.mark.parametrize(
    "form",
    [
        lambda end: {"label": [[2, end, "ORG"]]},
        lambda end: {"entities": [{"entity_group": "ORG", "start": 2, "end": end}]},
    ],
)
def test_many_ends_outweigh_a_formats_rule(found, form):
    texts = ["他在南京大学读书。", "他在南京大学，很好。"] * 10
    assert found(lines(*({"text": text, **form(6)} for text in texts)))[0][1] == [("ORG", "南京大学")]
    assert found(lines({"text": texts[0], **form(6)}))[0][1] == [("ORG", "南京大学")]
    with pytest.raises(InputError, match="--offset_ends"):
        found(lines(*({"text": text, **form(5)} for text in texts)))


@pytest.mark.parametrize(
    ("sentences", "texts"),
    [
        (["他 在 New York 的 C E O 家 。", "I love New York ."], ["他在New York的CEO家。", "I love New York ."]),
        (["He went to 南 京 last year .", "Plan B is a go ."], ["He went to 南京 last year .", "Plan B is a go ."]),
        (["南京 大学 有 vitamin C 3 . 5 克"], ["南京大学有vitamin C3.5克"]),
        (
            ["好 \ufffd\ufffd a b 1", "\ufffd\ufffd O K", "好 好 好 好 好 好 好 好"],
            ["好\ufffd\ufffdab1", "\ufffd\ufffdOK", "好" * 8],
        ),
        (["서울 에 갑니다"], ["서울 에 갑니다"]),
    ],
)
def test_spacing_is_decided_between_each_two_tokens(found, sentences, texts):
    content = "\n".join("".join(f"{token} O\n" for token in sentence.split()) for sentence in sentences)
    assert [text for text, _ in found(content)] == texts
    records = lines(*({"tokenized_text": sentence.split(), "ner": []} for sentence in sentences))
    assert [text for text, _ in found(records)] == texts


def test_each_token_lies_where_it_is_placed():
    chance = random.Random(0)
    for _ in range(200):
        tokens = chance.choices(["南", "京大", "New", "a", ".", "。", " ", "", "3"], k=chance.randrange(8))
        text, spans = choose_spacing([tokens]).place(tokens)
        assert [text[start:end] for start, end in spans] == tokens and "NewNew" not in text


@pytest.mark.parametrize("table", [False, True])
def test_two_fields_could_hold_the_text(found, table):
    def record(content, note):
        if table:
            return f"content,note,start,end,label\n{content},{note},10,15,S\n"
        return lines({"content": content, "note": note, "label": [[10, 15, "S"]]})

    other = "Check with nurse first"
    with pytest.raises(InputError, match=r'"content" or in "note".*--text_column'):
        found(record(other, FEVER[0][0]))
    assert found(record(other, FEVER[0][0]), text_column="note") == FEVER
    assert found(record(FEVER[0][0], "ok")) == found(record(FEVER[0][0], FEVER[0][0])) == FEVER
    if not table:
        assert found(record("ok", FEVER[0][0])) == FEVER


def test_mrc_is_refused_by_name(found):
    record = {"context": "a fever", "query": "find", "entity_label": "S", "start_position": [1], "end_position": [1]}
    with pytest.raises(InputError, match="MRC-style JSON"):
        found(json.dumps([record]))
