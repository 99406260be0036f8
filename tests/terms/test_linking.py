import logging
import math
import random
import re
from collections import Counter
from itertools import count, islice

import pytest
from coding import codes, note, term_list

from hf_w2fgn.core.documents import Document
from hf_w2fgn.core.entities import make_entity
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.terms.linking import linker as linking
from hf_w2fgn.terms.linking import tally
from hf_w2fgn.terms.linking.abbreviations import find_abbreviations, spell_out
from hf_w2fgn.terms.linking.linker import Linker
from hf_w2fgn.terms.linking.lookup import Link
from hf_w2fgn.terms.linking.ngrams import LEAST_SHARE, NgramIndex, ngrams
from hf_w2fgn.terms.linking.tuning import choose_threshold
from hf_w2fgn.terms.linking.variation import PROOF
from hf_w2fgn.terms.matching import Matcher

CODES = {
    "myalgia": ["Myalgia", "muscle pain", "肌肉酸痛"],
    "chest": ["chest pain", "胸部疼痛"],
    "at": ["ataxia-telangiectasia"],
    "antithrombin": ["antithrombin deficiency", "A-T"],
    "dm1": ["type 1 diabetes mellitus", "1型糖尿病"],
    "hyperthyroid": ["primary hyperthyroidism", "甲状腺功能亢进症"],
    "sclc": ["small cell lung cancer", "小细胞肺癌"],
    "knee": ["left knee osteoarthritis"],
    "hbv": ["慢性乙型病毒性肝炎"],
    "breast": ["breast cancer"],
    "ovary": ["ovarian cancer"],
    "nausea": ["nausea", "恶心"],
    "vomiting": ["vomiting", "呕吐"],
    "anemia": ["hemolytic anemia"],
    "sjogren": ["Sjögren's syndrome"],
    "thalassemia": ["beta-thalassemia"],
    "angina": ["stable angina pectoris"],
    "steroid": ["prednisolone"],
    "pressure": ["blood pressure increased"],
    "nhl": ["nonhodgkin lymphoma"],
    "uti": ["UTI"],
    "copd": ["慢性阻塞性肺疾病"],
    "sclerosis": ["MS"],
    "stenosis": ["MS"],
    "ltr": ["left to right shunt"],
    "rtl": ["right to left shunt"],
}


TERMS = term_list(*((term, "Disease", code, None) for code, terms in CODES.items() for term in terms))


@pytest.fixture(scope="module")
def linker():
    return Linker(TERMS)


@pytest.mark.parametrize(
    ("mention", "code", "score"),
    [
        ("ＭＵＳＣＬＥ\n pain", "myalgia", 1),
        ("肌肉 酸痛", "myalgia", 1),
        ("right to left shunt", "rtl", 1),
        ("pains in the muscles", "myalgia", 0.99),
        ("Diabetes mellitus, type I", "dm1", 0.99),
        ("一型糖尿病", "dm1", 0.99),
        ("haemolytic anaemia", "anemia", 0.99),
        ("Sjogren syndrome", "sjogren", 0.99),
        ("β thalassaemia", "thalassemia", 0.99),
        ("non-Hodgkin's lymphoma", "nhl", 0.99),
        ("UTIs", "uti", 0.99),
        ("breast and ovarian cancers", "breast|ovary", 0.9801),
        ("恶心、呕吐", "nausea|vomiting", 1),
    ],
)
def test_the_same_words(linker, mention, code, score):
    ((entity,),) = (document.entities for document in linker.link([note(mention)]))
    assert (entity.code, entity.code_score) == (code, score)
    assert entity.code_name == "|".join(CODES[part][0] for part in code.split("|"))


def test_similar_spellings(linker):
    right = {"ataxia telangectasia": "at", "bad muscle pain": "myalgia", "肌肉酸痛感": "myalgia"}
    right |= {"慢性阻塞性肺病": "copd", "甲状腺功能亢进": "hyperthyroid"}
    assert codes(linker, *map(note, right)) == list(right.values())


@pytest.mark.parametrize(("shown", "code"), [(PROOF, "jaw"), (PROOF - 1, None)])
def test_a_list_teaches_its_own_synonyms_but_no_opposites(shown, code):
    places = [first + second + "oid" for first in "bcdfg" for second in "aeiou"][:shown]
    words = ("tumor", "neoplasm", "left", "right")
    rows = [(f"{place} {word}", "Disease", place, None) for place in places for word in words]
    linker = Linker(term_list(*rows, ("jaw neoplasm", "Disease", "jaw", None), ("left ear", "Disease", "ear", None)))
    assert codes(linker, note("Tumors of the jaw"), note("right ear")) == [code, None]


def test_what_fits_nothing_or_means_the_opposite_gets_no_code(linker):
    mentions = ["fractured femur", "back pain", "骨折", "???", "🙂", "MS", "type 2 diabetes mellitus", "2型糖尿病"]
    mentions += ["primary hypothyroidism", "甲状腺功能减退症", "non-small cell lung cancer", "非小细胞肺癌"]
    mentions += ["right knee osteoarthritis", "慢性丙型病毒性肝炎", "alpha-thalassemia"]
    mentions += ["unstable angina pectoris", "prednisone", "blood pressure decreased"]
    assert dict(zip(mentions, codes(linker, *map(note, mentions)), strict=True)) == dict.fromkeys(mentions)


def test_an_entity_with_a_gap_is_linked_whole(linker):
    english = note("muscle and chest pain", ("muscle", "pain"), "chest pain")
    assert codes(linker, english, note("胸部及背部疼痛", ("胸部", "疼痛"))) == ["myalgia", "chest", "chest"]


def test_an_entity_is_linked_within_its_type():
    rows = [("cold", "Disease", "D", None), ("cold", "Feeling", "F", None), ("insulin", "Drug", "I", None)]
    asked = [("cold", "disease"), ("cold", "Feeling"), ("cold", "Drug"), ("insulins x", "Disease"), ("cold", "Body")]
    notes = [note(text, label=label) for text, label in [*asked, ("other", "Drug"), ("other", "Body")]]
    assert codes(Linker(term_list(*rows)), *notes) == ["D", "F", *[None] * 5]
    assert codes(Linker(term_list(*rows, ("other", None, "O", None))), *notes) == ["D", "F", *[None] * 3, "O", "O"]


def test_a_definition_holds_in_its_own_document_only(linker):
    defined = note("Ataxia-telangiectasia (A-T) is rare. A-T runs in families.", "A-T")
    assert codes(linker, defined, note("A-T"), note("Acute tonsillitis (A-T)", "A-T")) == ["at", "antithrombin", None]


@pytest.mark.parametrize(
    ("text", "mentions", "found"),
    [
        ("She has severe chronic kidney disease (CKD; stage 3).", ["She"], {"CKD": "chronic kidney disease"}),
        ("myotonic dystrophy (DM)", ["myotonic dystrophy", "DM"], {"DM": "myotonic dystrophy"}),
        ("CKD (chronic kidney disease)", ["CKD"], {"CKD": "chronic kidney disease"}),
        ("Wilms tumors\n(WTs)", ["WTs"], {"WTs": "Wilms tumors", "WT": "Wilms tumors"}),
        ("慢性肾脏病（chronic kidney disease，CKD）", ["慢性肾脏病", "CKD"], {"CKD": "慢性肾脏病"}),
        ("慢性阻塞性肺疾病（以下简称“慢阻肺”）", ["慢性阻塞性肺疾病", "慢阻肺"], {"慢阻肺": "慢性阻塞性肺疾病"}),
        ("One event (pulmonary embolism [PE]).", ["PE"], {"PE": "pulmonary embolism"}),
        ("Malignant melanoma (MM)", ["MM"], {"MM": "Malignant melanoma"}),
        ("fever (UTI)", ["fever", "UTI"], {}),
        ("发热（肺炎）", ["发热", "肺炎"], {}),
        ("She came. Kidney disease (CKD)", ["CKD"], {}),
        ("pain (2019) in a joint (Fig. 2)", ["pain"], {}),
    ],
)
def test_definitions(text, mentions, found):
    assert {short: long for _, short, long in find_abbreviations(note(text, *mentions))} == found


def test_a_short_form_that_is_defined_again_changes_its_sense():
    linker = Linker(term_list(("multiple sclerosis", None, "G", None), ("mitral stenosis", None, "I", None)))
    text = "MS? Multiple sclerosis (MS). MS. Then mitral stenosis (MS). MS."
    entities = [make_entity(text, "Disease", [match.span()]) for match in re.finditer("MS", text)]
    assert codes(linker, Document(text, entities)) == list("GGGII")


def test_a_short_form_is_spelled_out_inside_a_mention():
    mentions = ["A-T", "A-T variant", "WT-like", "Wilms tumor (WT) 1", "WTX"]
    spelled = [spell_out(mention, {"A-T": "ataxia", "WT": "Wilms tumor"}) for mention in mentions]
    assert spelled == ["ataxia", "ataxia variant", "Wilms tumor-like", "Wilms tumor 1", "WTX"]


def test_examples_outrank_the_list_and_the_commonest_code_wins(caplog):
    examples = [
        note("chest pain", code="myalgia"),
        *(note("MS", code=code) for code in ("uti", "stenosis", "stenosis")),
    ]
    examples += [note("sick as a dog", code="nausea|vomiting"), note("zoster", code="Z")]
    linker = Linker(TERMS, examples=examples)
    found = codes(linker, *map(note, ["Chest pain", "MS", "sick as a dog", "zoster"]))
    assert found == ["myalgia", "stenosis", "nausea|vomiting", "Z"]
    assert "1 codes of the examples, such as 'Z', are not in" in caplog.text


def test_codes_that_entities_have_are_kept_unless_replaced(linker):
    notes = [note("myalgia", code="chest"), note("zzz", code="chest"), note("myalgia", fields={"code": 7})]
    notes.append(note("aspirin", label="Drug", code="B01"))
    kept = [document.to_dict()["entities"][0] for document in linker.link(notes)]
    assert [(entity["code"], entity.get("code_name"), entity.get("code_score")) for entity in kept] == [
        *[("chest", "chest pain", None)] * 2,
        (7, None, None),
        ("B01", None, None),
    ]
    replaced = Linker(TERMS, replace_codes=True).link(notes)
    assert [doc.to_dict()["entities"][0].get("code") for doc in replaced] == ["myalgia", None, "myalgia", "B01"]


def test_an_endless_stream_is_read_a_stretch_at_a_time(linker, monkeypatch):
    monkeypatch.setattr(linking, "BATCH_CHARACTERS", 100)
    monkeypatch.setattr(linking, "BATCH_MENTIONS", 2)
    numbers, mentions = count(), ["nausea", "ataxia telangectasia", "zzz", "vomiting"]
    linked = islice(linker.link(note(mentions[number % 4]) for number in numbers), 20)
    assert [document.entities[0].code for document in linked] == ["nausea", "at", None, "vomiting"] * 5
    assert next(numbers) < 30


def test_the_tally_is_bounded_and_keeps_the_commonest(linker, monkeypatch, caplog):
    monkeypatch.setattr(tally, "MOST_COUNTED", 10)
    notes = [*map(note, ["Gout", "gout", "GOUT"]), *(note(f"zz{number}") for number in range(50)), note("nausea")]
    list(linker.link(notes, counts := tally.Tally()))
    with caplog.at_level(logging.INFO, "hf_w2fgn"):
        counts.log()
    rows = caplog.messages[-1].splitlines()[1:]
    assert caplog.messages[0] == "1 of 54 entities have a code."
    assert rows[0].split()[:3] == ["Gout", "Disease", "3"] and len(rows) <= 10


def test_the_threshold_gives_the_most_right_codes_minus_wrong_ones():
    attempts = [([Link("a", 0.9)], "a|b"), ([Link("a", 0.85)], "b"), ([Link("a", 0.8)], None), ([], "a")]
    assert choose_threshold(attempts, 0.7) == 0.86
    assert choose_threshold([*attempts, *[([Link("a", 0.3)], "a")] * 3], 0.7) == 0.3
    assert choose_threshold(attempts[:1], 0.7) == 0.7


def test_mistakes():
    with pytest.raises(InputError, match="has no codes to link to"):
        Linker(term_list(("rash", "ADR", None, None)))
    with pytest.raises(InputError, match="No entity of the examples has a code"):
        Linker(term_list(("rash", "ADR", "R", None)), examples=[note("rash")])
    with pytest.raises(InputError, match="No entity of the validation file"):
        Linker(TERMS, validation=[note("rash"), note("aspirin", label="Drug", code="B01")])
    for threshold in (70, -1, math.nan, "0.7"):
        with pytest.raises(InputError, match="from 0 to 1"):
            Linker(TERMS, threshold=threshold)


def test_the_index_agrees_with_the_literal_formula():
    chance = random.Random(0)
    words = ["".join(chance.choices(letters, k=chance.randint(1, 5))) for letters in ("abcd", "头痛晕") * 15]
    terms, mentions = ([chance.choices(words, k=chance.randint(1, 3)) for _ in range(40)] for _ in "12")
    mentions[0].append("unseen")
    held = list(map(ngrams, terms))
    counts = Counter(gram for grams in held for gram in grams)

    def weight(grams):
        return sum((1 + math.log(41 / (1 + counts[gram]))) ** 2 for gram in grams)

    for asked, (rows, *shares) in zip(map(ngrams, mentions), NgramIndex(terms).search(mentions), strict=True):
        shared = [weight(asked & grams) for grams in held]
        assert list(rows) == [row for row in range(40) if shared[row] > LEAST_SHARE * weight(held[row])]
        assert shares[0] == pytest.approx([shared[row] / weight(held[row]) for row in rows], abs=1e-5)
        assert shares[1] == pytest.approx([shared[row] / weight(asked) for row in rows], abs=1e-5)


def test_a_term_cut_at_any_line_end_is_matched_and_linked_as_it_is_whole():
    chance, rows = random.Random(0), ["aspirin", "drug-induced hepatitis", "nonsteroidal agent", "non-steroidal drug"]
    terms = term_list(*((term, "Disease", f"C{number}", None) for number, term in enumerate(rows)))
    matcher, linker = Matcher(terms), Linker(terms)

    def line_end(_):
        return chance.choice(["-\n", "-\r\n", "‐ \n  ", "\xad\n", "-\n\n"])

    for _ in range(200):
        number = chance.randrange(len(rows))
        cuts = {*chance.sample(range(1, len(rows[number])), 3)}
        text = re.sub(r"(?<=\w)(?=\w)", lambda at: line_end(at) * (at.start() in cuts), rows[number])  # noqa: B023
        text = re.sub(r"-(?=\w)", chance.choice(["-", "-\n"]), text)
        (linked,) = next(linker.link([note(text)])).entities
        assert (linked.code, linked.code_score) == (f"C{number}", 1), text
        assert [(match.word, match.code) for match in matcher.find(text)] == [(text, f"C{number}")]


def test_a_cut_word_that_the_list_lacks_is_not_read_as_its_halves():
    linker = Linker(term_list(("stable angina", None, "S", None), ("liver injury induced by a drug", None, "L", None)))
    assert codes(linker, note("un-\nstable angina"), note("sta-\nble angina")) == [None, "S"]
    for cut, whole in [
        ("un-\nstable angina", "unstable angina"),
        ("drug-\ninduced liver injury", "drug-induced liver injury"),
    ]:
        first, second = linker.attempts([note(cut), note(whole)])
        assert first == second


def test_examples_and_abbreviations_are_read_across_a_cut():
    terms = term_list(("pulmonary embolism", None, "P", None), ("rash", None, "R", None))
    linker = Linker(terms, examples=[note("exan-\nthema", code="R")])
    text = "a pul-\nmonary embolism (PE). The PE and the exanthema"
    spans = [(text.rindex(word), text.rindex(word) + len(word)) for word in ("PE", "exanthema")]
    (linked,) = linker.link([Document(text, [make_entity(text, "ADR", [span]) for span in spans])])
    assert [(entity.code, entity.code_score) for entity in linked.entities] == [("P", 1), ("R", 1)]
