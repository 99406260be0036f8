import json
import random
from importlib import import_module
from itertools import pairwise

import pytest
from helpers import ROOT, data_path

from hf_w2fgn.core.documents import Document
from hf_w2fgn.core.entities import make_entity
from hf_w2fgn.core.text_words import split_words
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.labelling import parts
from hf_w2fgn.labelling.placing import place_quotes
from hf_w2fgn.labelling.prompt import AnswerError, Quote, read_answer, write_answer
from hf_w2fgn.terms.folding import fold


@pytest.fixture
def replay(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return import_module("replay_gold").replay


@pytest.mark.parametrize(
    ("marked", "quotes"),
    [
        ("No pain at rest, but [pain] on walking.", [("pain", "rest, but pain on walking")]),
        ("No pain at rest, but [pain] on walking.", [("pain", "resting but pain on walks")]),
        ("[Pain] at rest, [pain] in Spain, painful.", [("pain",)]),
        ("[Pain] at rest and [pain] at night", [("pain", "Pain at rest and pain at night")] * 2),
        ("a b pain [pain] pain c d", [("pain", "b pain pain pain c")]),
        ("[pain] or pain now", [("pain", "pain or pain now")]),
        ("[ALL] in all of them", [("ALL",)]),
        ("[chest pain], then [pain]", [("pain",), ("chest pain",)]),
        ("[chest [pain]]", [("pain",), ("chest pain",)]),
        ("[[limb] growth] of a limb", [("limb growth", "limb growth of a"), ("limb", "limb growth of")]),
        ("[pain in] fingers and [toes], not toes", [("pain in ... toes", "pain in fingers and toes, not")]),
        ("pain, then [pain] in [toes]", [("pain…toes",)]),
        ("[a] of [b] of [c]", [("a ... b ... c",)]),
        ("[wait... what] and what", [("wait... what",)]),
        ("否认头痛，昨日[头痛]加重", [("头痛", ",昨日头痛加重")]),
        ("[左]侧及右侧[膝痛]", [("左 ... 膝 痛",)]),
        ("做[ＣＴ检查]，服[维生素Ｂ１２]", [("ct 检查",), ("维生素B12",)]),
        ("😀 [Chest \r\n pain] and [Crohn’s]", [("chest pain",), ("crohn's",)]),
        ("[Straße] [ﬁbrosis] [cafe\u0301]", [("STRASSE",), ("fibrosis",), ("café",)]),
        ("[ibu-\nprofen], [ibu\xadprofen], [drug-\ninduced]", [("ibuprofen",), ("drug-induced",)]),
        ("[drug-\r\ninduced hepa-\ntitis]", [("drug-induced hepatitis", "drug- induced hepa-\ntitis")]),
        ("[chest\n\nPain: severe] or [chestpain]", [("chest pain: severe",), ("chest pain", "or chest pain")]),
        ("rash, then 2.5 mg and [rash] on day 1.5", [("rash", "5 mg and rash on day 1")]),
        ("Took 2.5 mg, then [5 mg].", [("5 mg",)]),
        ("Took 0.5 mg, 15 mg", [("5 mg", "Took 0.5 mg"), ("5 mg", "mg, 15 mg"), ("0", "Took 0.5 mg")]),
        ("took [aspirin]81mg", [("aspirin",)]),
        ("it is [hepato]toxic", [("hepato", "it is hepatotoxic")]),
        ("hepatotoxic in Spain", [("hepato",), ("pain", "has pain today")]),
        ("toes and pain", [("pain ... toes",), ("headache",), ("",), (" ... ",), ("pain ... knee",), ("\ud83d",)]),
        ("pain" + " and" * 90 + " toes", [("pain ... toes",)]),
        ("ﬁ cafe\u0301", [("i", "ﬁ café"), ("cafe", "ﬁ café")]),
    ],
)
def test_quotes_are_placed_at_the_brackets(marked, quotes):
    text, opened, expected = "", [], []
    for character in marked:
        if character == "[":
            opened.append(len(text))
        elif character == "]":
            expected.append((opened.pop(), len(text)))
        else:
            text += character
    placed = place_quotes(text, [Quote("T", *quote) for quote in quotes])
    assert sorted(span for places in placed for spans, _ in places for span in spans) == sorted(expected)


@pytest.mark.parametrize("context", ["", "Washington never saw Washington"])
def test_repeats_with_different_types_pair_off_in_order(context):
    quotes = [Quote(type, "Washington", context) for type in ("PER", "LOC")]
    assert place_quotes("Washington never saw Washington", quotes) == [[(((0, 10),), "PER")], [(((21, 31),), "LOC")]]
    assert place_quotes("Washington", quotes) == [[(((0, 10),), "PER")], [(((0, 10),), "LOC")]]


def test_what_is_placed_always_spells_its_quote():
    rng, placed = random.Random(0), 0

    def some(count):
        return "".join(rng.choices(["a", "A", "b ", " ", "\n", "头", "ß", "ｂ", "1", ",", "\u200b", "😀"], k=count))

    for _ in range(300):
        text, fragments = some(30), [some(2) for _ in range(rng.choice([1, 1, 2, 3]))]
        (mentions,) = place_quotes(text, [Quote("T", " ... ".join(fragments), rng.choice(["", text, some(6)]))])
        for spans, _ in mentions:
            assert all(first[1] <= second[0] for first, second in pairwise(spans))
            spelled = "".join(text[start:end] for start, end in spans)
            assert fold(spelled).replace(" ", "") == fold("".join(fragments)).replace(" ", "")
            placed += 1
    assert placed > 50


ITEMS = '[{"type": "Drug", "quote": "a", "context": null}]'
WHOLE = f'{{"entities": {ITEMS}}}'
DRAFT = '{"entities": []}'


@pytest.mark.parametrize(
    "answer",
    [
        *(
            WHOLE,
            ITEMS,
            f"```json\n{ITEMS}\n```",
            f"Here it is:\n{WHOLE}\nDone.",
            f"<think>{{maybe}} []</think>\n{WHOLE}",
        ),
        *(
            f"[THINK]{DRAFT}[/THINK]{WHOLE}",
            f"<thought>```json\n{DRAFT}\n```</thought>{ITEMS}",
            f"{DRAFT}</think>{WHOLE}",
        ),
        *(f"For {{Drug}} [1], I found: {ITEMS} {{done}}", f"[Analysis] <answer>{WHOLE}</answer> Again: {WHOLE}"),
        f"<|channel|>analysis<|message|>{DRAFT[:-2]}<|end|><|channel|>final<|message|>{WHOLE}",
    ],
)
def test_an_answer_is_read_in_its_usual_wrappings(answer):
    assert read_answer(answer) == [("Drug", "a", "")]


@pytest.mark.parametrize(
    "answer",
    [
        *("", "None.", "{}", "I cannot help [].", WHOLE[:-2], ITEMS[:-1], '{"entities": null}', '{"entities": {}}'),
        *('{"entities": ["a"]}', '[{"type": "Drug", "quote": true}]', '<think>So {"entities": []}', "[" * 5000),
        *(f"{DRAFT} or rather {WHOLE}", f"{DRAFT} or rather {WHOLE[:-9]}", f"<plan>{DRAFT}</plan>{ITEMS}"),
        *(f"[THINK]{DRAFT}", f"[THINK]{DRAFT}[/THINK]", f"<thought>{DRAFT}</thought>I cannot say.", f"{DRAFT}</think>"),
        *('{"entities": [], "more": ', "{'entities': []}", f"<|channel|>analysis<|message|>{DRAFT}"),
    ],
    ids=lambda answer: answer[:30],
)
def test_a_malformed_answer_is_never_an_empty_one(answer):
    with pytest.raises(AnswerError):
        read_answer(answer)


@pytest.mark.parametrize("answer", [DRAFT, "[]", "```json\n[]\n```", f"<think>{WHOLE}</think> []", f"None: {DRAFT}"])
def test_an_empty_answer_is_one(answer):
    assert read_answer(answer) == []


@pytest.mark.parametrize(("given", "quote"), [("250", "250"), ("2.50", "2.50"), ('"a </think> b"', "a </think> b")])
def test_a_quote_keeps_its_spelling(given, quote):
    assert read_answer(f'[{{"type": "Dose", "quote": {given}}}]') == [("Dose", quote, "")]


def test_an_example_is_answered_in_quotes():
    text = "At night she often has pain in fingers and toes, and no fever."
    document = Document(text, [make_entity(text, "Symptom", [(23, 30), (43, 47)])])
    assert json.loads(write_answer(document, *parts.split_parts(text))) == {
        "entities": [
            {
                "type": "Symptom",
                "quote": "pain in ... toes",
                "context": "she often has pain in fingers and toes, and no",
            }
        ]
    }


@pytest.mark.parametrize("seed", range(4))
def test_no_mention_is_lost_or_halved_at_the_edge_of_a_part(seed, replay, monkeypatch):
    monkeypatch.setattr(parts, "PART_WORDS", 30)
    monkeypatch.setattr(parts, "OVERLAP_WORDS", 6)
    rng = random.Random(seed)
    text = " ".join(f"w{number}" + "." * (rng.random() < seed / 20) for number in range(150))
    words, split = split_words(text, "mixed"), parts.split_parts(text)
    assert len(split) > 5 and all(len(split_words(text[part.start : part.end], "mixed")) <= 30 for part in split)
    spans = [(first[0], last[1]) for index, first in enumerate(words) for last in words[index : index + 6]]
    for start, end in spans:
        (owner,) = [part for part in split if part.owns(start, end)]
        assert owner.start <= start and end <= owner.end
        halves = [(part, max(start, part.start), min(end, part.end)) for part in split]
        assert not any(part.owns(*half) for part, *half in halves if half[0] < half[1] and half != [start, end])
    scores = replay([Document(text).with_entities(make_entity(text, "T", [span]) for span in rng.sample(spans, 30))])
    assert (scores["correct"], scores["predicted"]) == (30, 30)


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["bc5cdr/test.pubtator.gz", "craft/test.json", "weibo/weiboNER_2nd_conll.test"])
def test_replayed_gold_is_recovered(name, replay):
    scores = replay(read_corpus(data_path("corpora", name)))
    assert scores["recall"] >= 0.97 and scores["precision"] >= 0.97
