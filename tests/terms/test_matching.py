import pickle
import random
import re
import textwrap
from itertools import combinations_with_replacement

import pytest
from helpers import data_path

from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.text_words import split_words
from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.reading import Reading
from hf_w2fgn.runtime.term_lists import load_terms
from hf_w2fgn.terms.folding import fold, loosen
from hf_w2fgn.terms.matching import Matcher
from hf_w2fgn.terms.reading import TermList, read_terms


def matcher(*rows):
    """Each row is a term, or a term with its type, code and name."""
    full = [(row, "X", None, None) if isinstance(row, str) else (*row, None, None)[:4] for row in rows]
    return Matcher(TermList(*map(list, zip(*full, strict=True))))


def words(terms, text):
    return [entity.word for entity in matcher(*terms).find(text)]


@pytest.mark.parametrize(
    ("text", "folded"),
    [
        ("( R)-Alpha - Methylhistamine", "(r)-alpha-methylhistamine"),
        (" Heart\r\n\tFAILURE ", "heart failure"),
        ("ＣＴ　检 查", "ct检查"),
        ("Ⅱ型", "ii型"),
        ("vitamin B 12 1 000", "vitamin b12 1 000"),
        ("Crohn’s", "crohn's"),
        ("Crohn´s", "crohn's"),
        ("5‑FU – x", "5-fu-x"),
        ("ibu\xadpro\u200bfen\ufeff", "ibuprofen"),
        ("Me\u0301nie\u0300re", "ménière"),
        ("Straße", "strasse"),
        ("Dolvex™ PM®", "dolvex pm"),
        ("⻬多夫定⽪", "齐多夫定皮"),
    ],
)
def test_folding(text, folded):
    assert fold(text) == folded == fold(folded)


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["pain"], "Painful in Spain; PAIN-free, pain.", ["PAIN", "pain"]),
        (["pain", "chest pain", "chest"], "chest pain, chest", ["chest pain", "chest"]),
        (["acute renal", "renal failure", "acute"], "acute renal failure", ["acute", "renal failure"]),
        (["one two", "two six"], "one two six", ["one two"]),
        (["chest", "chest pain"], "chest pains", ["chest"]),
        (["头痛", "偏头痛", "CT"], "偏头痛，头 痛，查ＣＴ和ACTH", ["偏头痛", "头 痛", "ＣＴ"]),
        (["维生素C", "B超"], "维生素c和b超", ["维生素c", "b超"]),
        (["alpha - methylhistamine"], "(Alpha-methylhistamine)", ["Alpha-methylhistamine"]),
        (["IL-2"], "IL - 2 and IL-21", ["IL - 2"]),
        (["aspirin", "vitamin B"], "aspirin81mg, vitamin B12", ["aspirin"]),
        (["atrophy", "12"], "a trophy for 1 2", []),
        (["a trophy"], "atrophy", []),
        (["ALL", "AIDS", "NSAID"], "All have ALL, hearing aids and an nsaid", ["ALL", "nsaid"]),
        (["Mg", "Flu"], "5 mg of Mg for flu", ["Mg", "flu"]),
        (["PAIN", "ALL", "HEADACHE", "CHEST PAIN", "MYALGIA"], "all pain", ["pain"]),
        (["ibuprofen", "profen", "ibu"], "\ufeffibu\xadprofen\u200b", ["ibu\xadprofen"]),
        (["profen"], "ibu\xadprofen", []),
        (["ibuprofen", "profen"], "took ibu-\r\n  profen", ["ibu-\r\n  profen"]),
        (["drug-induced", "cocaine"], "drug-\ninduced, cocaine-\ninduced", ["drug-\ninduced", "cocaine"]),
        (["ibuprofen"], "ibu-profen", []),
        (["ibuprofen", "ibu"], "ibu\xad\n profen", ["ibu\xad\n profen"]),
        (["drug-induced hepatitis"], "drug-\ninduced hepa-\ntitis", ["drug-\ninduced hepa-\ntitis"]),
        (["ecstasy", "beta", "ER-"], "ex-\necstasy, beta-\nalanine, ER-\nand", ["ecstasy", "beta", "ER-"]),
        (["AIDS", "IL2"], "AI-\nDS, ai-\nds, IL-\n2", ["AI-\nDS", "IL-\n2"]),
        (["Sjogren", "Ménière", "йод"], "Sjögren, Meniere, иод", ["Sjögren", "Meniere"]),
        (["non-small cell", "small cell"], "non small cell, nonsmall cell", ["non small cell"]),
        (["small cell cancer", "cancer"], "Non-small cell cancer, non small cell cancer", ["cancer", "cancer"]),
        (["小细胞肺癌", "肺癌"], "非小细胞肺癌，除非小细胞肺癌", ["肺癌", "小细胞肺癌"]),
        (
            ["heart attack", "IL-2", "1 2"],
            "heart-attack, IL 2, IL2, 1-2, heart - attack",
            ["heart-attack", "IL 2", "IL2"],
        ),
        (["alpha - methyl"], "alpha methyl", ["alpha methyl"]),
        (["HER2- cancer", "ER tumor"], "HER2 cancer, ER- tumor, HER2- cancer", ["HER2- cancer"]),
        (["ER-", "ER", "-5"], "ER-, ER+, ER - and 5 or -5", ["ER-", "ER", "ER -", "-5"]),
        (["发热", "頭痛", "齐多夫定"], "發熱，头痛，⻬多夫定", ["發熱", "头痛", "⻬多夫定"]),
        (["Dolvex PM", "Advil™"], "Dolvex® PM and Advil", ["Dolvex® PM", "Advil"]),
        (["5 mg"], "0.5 mg, 0,5 mg, .5 mg, (.5 mg), 2·5 mg, ０．５ mg, aspirin2.5mg, aspirin2,5mg, 15 mg", []),
        (["5 mg", "0.5 mg"], "Took it.5 mg, then 0.5 mg, 2, 5 mg and 2-5 mg", ["5 mg", "0.5 mg", "5 mg", "5 mg"]),
        (["type 2", "000", "1", "E11"], "type 2.5, 1,000, E11.9 and type 2.", ["type 2"]),
        (["BRCA1", "IL-1"], "BRCA1,2 and IL-1,6", ["BRCA1", "IL-1"]),
        (["2型糖尿病", "5天"], "1.高血压 2.2型糖尿病 体温38，5天 1.5天", ["2型糖尿病", "5天"]),
        (["chest pain", "头痛"], "chest\npain 头\r\n痛", ["chest\npain", "头\r\n痛"]),
        (["neck swelling", "neck"], "Examined: neck\n\nswelling", ["neck"]),
        (["neck swelling", "neck"], "Examined: neck\nSwelling: none", ["neck"]),
        (["头痛"], "头\r\n\r\n痛，头。痛", []),
        (["type 2"], "Blood type\n2. Weight", []),
        (["chest pain"], "Clear chest. Pain is gone", []),
        (["E. coli"], "an E.coli infection", ["E.coli"]),
        (["fever", "a\0b"], "😀 fever\0 a\0b a\0c", ["fever", "a\0b"]),
        (["fever"], "", []),
    ],
)
def test_what_matches(terms, text, expected):
    assert words(terms, text) == expected


def test_double_spacing_is_a_wrap():
    text = "The patient was seen last week for a sharp chest\n\npain that began at rest and went on for two days."
    assert words(["chest pain"], text) == ["chest\n\npain"]


PARTS = ["ab", "abc", "Abc", "ABC", "c", "é", "1", "12", "mg", "-", ".", "头", "痛", "ｃ", "ß", "㎎"]


def random_text(chance, most):
    return "".join(chance.choice(PARTS) + chance.choice(["", " ", " ", "  "]) for _ in range(chance.randint(1, most)))


def brute_force(terms, text):
    def fits(term, mention):
        letters = [char for char in term if char.isalpha()]
        keep_case = 0 < len(letters) <= 4 and len(term) <= 12 and all(map(str.isupper, letters))
        keep_case |= len(letters) == 2 and letters[0].isupper() and letters[1].islower()
        loose = loosen(term.replace(" - ", "-"), keep_case=keep_case), fold(term, keep_case=keep_case)
        return fold(mention, keep_case=keep_case) == loose[1] or loosen(mention, keep_case=keep_case) in loose

    numbers = [match.span() for match in re.finditer(r"((?<!\S)\.)?\d+(\.\d+)*", text)]
    pairs = combinations_with_replacement(split_words(text, "doses"), 2)
    spans = [
        (first[0], last[1]) for first, last in pairs if any(fits(term, text[first[0] : last[1]]) for term in terms)
    ]
    spans = [span for span in spans if not any(start < edge < end for edge in span for start, end in numbers)]
    kept = []
    for start, end in sorted(spans, key=lambda span: (-len(re.sub("[ -]", "", fold(text[slice(*span)]))), span)):
        if all(end <= other[0] or other[1] <= start for other in kept):
            kept.append((start, end))
    return sorted(kept)


def test_matches_equal_brute_force():
    chance, total = random.Random(0), 0
    for _ in range(150):
        text = random_text(chance, 10)
        terms = [random_text(chance, 2).strip() for _ in range(4)]
        terms += filter(None, (text[start : start + chance.randint(2, 6)].strip() for start in range(0, len(text), 4)))
        terms = [term for term in terms if "-" not in (term[0], term[-1])] or ["x"]
        found = [entity.spans[0] for entity in matcher(*terms).find(text)]
        assert found == brute_force(terms, text), (terms, text)
        total += len(found)
    assert total > 300


def test_case_width_spacing_and_invisible_characters_change_no_match():
    chance, vocabulary = random.Random(0), ["chest", "pain", "spain", "left", "-", "头", "痛", "covid", "19"]
    finder = matcher("pain", "chest pain", "left chest", "头痛", "covid-19", "left-chest pain")

    def disguised(character, is_wide):
        """Full-width letters are wrapped with no space, as Chinese is."""
        if character == " ":
            return chance.choice([" ", "  ", "\t", " " if is_wide else "\n", "\xa0", "\u3000"])
        wide = chr(ord(character) + 0xFEE0) if is_wide and character.isascii() else character
        return chance.choice([character, character.upper(), wide]) + chance.choice(["", "", "", "\u200b", "\u2060"])

    total = 0
    for is_wide in [False, True] * 60:
        text = " ".join(chance.choices(vocabulary, k=20))
        other = "".join(disguised(character, is_wide) for character in text)
        other = other.replace("\n-", " -")  # which would start an item of a list
        expected = [match.row for match in finder.matches(text)]
        assert [match.row for match in finder.matches(other)] == expected, other
        assert [loosen(fold(entity.word)) for entity in finder.find(other)] == [
            loosen(finder.terms.terms[row]) for row in expected
        ]
        total += len(expected)
    assert total > 200


def test_a_match_has_the_code_and_name_of_its_row(caplog):
    rows = [("ache", "S", "1", "pain"), ("cold", "S", "2", "chill"), ("Cold", "S", "3", "virus"), ("Ache", "S", "1")]
    rows += [("ALL", "D", "4"), ("all", "Q"), ("Advil", "D", None, "ibuprofen"), ("rash", "S"), ("rash", "S", "5")]
    found = matcher(*rows).find("ache cold ALL All advil rash")
    assert [(entity.label, entity.code, entity.code_name, entity.code_score) for entity in found] == [
        ("S", "1", "pain", 1),
        ("S", None, None, None),
        ("D", "4", None, 1),
        ("Q", None, None, None),
        ("D", None, "ibuprofen", None),
        ("S", "5", None, 1),
    ]
    assert "line 2: 'cold' has several codes" in caplog.text


def test_an_exact_spelling_wins_over_a_loose_one():
    rows = [
        ("año", "X", "1"),
        ("ano", "X", "2"),
        ("髮", "X", "3"),
        ("發", "X", "4"),
        ("a-b", "X", "5"),
        ("a b", "X", "6"),
    ]
    found = matcher(*rows).find("ano año áno 發 髮 发 a b, a-b")
    assert [entity.code for entity in found] == ["2", "1", None, "4", "3", None, "6", "5"]


@pytest.mark.parametrize(
    ("codes", "chosen"),
    [
        (["I63", "I63.902", "I63.9"], "I63.902"),
        (["250.0", "250"], "250.0"),
        (["I63", "I63.900", "I63.902"], None),
        (["12", "123"], None),
    ],
)
def test_of_a_parent_and_a_child_with_one_name_the_child_is_chosen(codes, chosen):
    assert matcher(*(("脑梗死", "X", code) for code in codes)).find("脑梗死")[0].code == chosen


def test_a_term_with_two_types_gives_an_entity_of_each(caplog):
    found = matcher("x", ("insulin", "Drug", "1"), ("Insulin", "Test", "2")).find("insulin")
    assert [(entity.label, entity.code) for entity in found] == [("Drug", "1"), ("Test", "2")]
    assert "line 2: 'insulin' has several types" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["x", ("fever", None)], "line 2: 'fever' has no type.*--term_type"),
        (["x", "\u200b"], "line 2: the term is empty"),
    ],
)
def test_a_bad_row_is_named(rows, message):
    with pytest.raises(InputError, match=message):
        matcher(*rows)


def test_a_list_is_called_like_a_pipeline(tmp_path):
    (tmp_path / "terms.txt").write_text("fever\n")
    terms = load_terms(tmp_path / "terms.txt", type="Symptom")
    fever = {"entity_group": "Symptom", "score": 1.0, "word": "Fever", "start": 2, "end": 7, "spans": [[2, 7]]}
    assert terms("A Fever") == [fever]
    assert pickle.loads(pickle.dumps(terms))(["A Fever", ""]) == [[fever], []]
    assert (terms([]), len(terms(("a", "b")))) == ([], 2)
    lazy = terms(iter(["A Fever", None]))
    assert next(lazy) == [fever]
    with pytest.raises(InputError, match="Row 1 of the input"):
        next(lazy)


@pytest.mark.heavy
def test_the_bc5cdr_list_on_its_dev_abstracts_however_they_are_wrapped():
    finder = Matcher(read_terms(data_path("corpora", "bc5cdr", "terms.tsv")))
    right = count = changed = 0
    for document in read_corpus(str(data_path("corpora", "bc5cdr", "dev.pubtator.gz")), Reading()):
        found = finder.find(document.text)
        right += len({entity.key for entity in found} & {entity.key for entity in document.entities})
        count += len(found) + len(document.entities)
        wrapped = finder.find(textwrap.fill(document.text, 60, break_long_words=False, break_on_hyphens=False))
        changed += [fold(entity.word) for entity in wrapped] != [fold(entity.word) for entity in found]
    assert (2 * right / count > 0.735, changed) == (True, 0)
