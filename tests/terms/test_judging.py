"""Codes for mentions that are not in the list: by the fixed rule, and by the scorer that a larger list teaches."""

import pickle
import random
from itertools import product

import pytest
from coding import codes, note, term_list

from hf_w2fgn.terms.linking.linker import Linker
from hf_w2fgn.terms.linking.wording import Wording


def listed(terms):
    return [(term, None, code, None) for code, synonyms in terms.items() for term in synonyms.split(";")]


def made_up_sites(count):
    syllables = ["".join(pair) for pair in product("bdgklmprst", "aeiou")]
    return ["".join(parts) + "l" for parts in random.Random(0).sample(list(product(syllables, repeat=3)), count)]


SITES = made_up_sites(120)
KINDS = {"N": ["tumor", "neoplasm", "growth"], "F": ["fracture", "break", "crack"]}
LARGE = [(f"{site} {word}", None, site + kind, None) for site in SITES[:100] for kind in KINDS for word in KINDS[kind]]
OPPOSITES = {
    "hernia with gangrene, without obstruction": "hernia with obstruction, without gangrene",
    "ER-/PR+ tumor": "ER+/PR- tumor",
    "HER2- breast cancer": "HER2 positive breast cancer",
    "right to left shunt": "left to right shunt",
    "anemia due to chronic bleeding": "chronic bleeding due to anemia",
    "factor XII deficiency": "factor XI deficiency",
    "stage IIIA melanoma": "stage IIIB melanoma",
    "C7 vertebral fracture": "T7 vertebral fracture",
    "κ light chain disease": "lambda light chain disease",
    "non small cell lung cancer": "small cell lung cancer",
    "mild persistent asthma": "severe persistent asthma",
    "胃溃疡不伴出血": "胃溃疡伴出血",
    "左侧股骨颈骨折": "右侧股骨颈骨折",
}


@pytest.fixture(scope="module")
def learned():
    others = [(term, None, term, None) for term in OPPOSITES.values()]
    return Linker(term_list(*LARGE, *others, *((f"{site} tumor", None, site, None) for site in SITES[100:110])))


@pytest.mark.parametrize(("mention", "term"), OPPOSITES.items())
def test_an_opposite_is_never_given(learned, mention, term):
    for linker in (Linker(term_list((term, None, term, None))), learned):
        for asked, is_given in ((mention, False), (term, True)):
            ((links, _),) = linker.attempts([note(asked)])
            assert (term in [link.code for link in links]) is is_given
    assert Wording(term).contradictions(Wording(mention)) == Wording(mention).contradictions(Wording(term)) != set()


@pytest.mark.parametrize(
    ("mention", "terms", "code"),
    [
        ("十二指肠癌", {"K": "十二指肠炎"}, None),
        ("心房颤动", {"I": "特发性心房颤动"}, None),
        ("dysphasia", {"R": "dysphagia"}, None),
        ("very bad muscle pain", {"myalgia": "muscle pain", "pain": "very bad pain"}, "myalgia"),
        ("脑梗死", {"I63": "脑梗死", "I63.902": "脑梗死"}, "I63.902"),
        ("脑梗死", {"I63.801": "脑梗死", "I63.902": "脑梗死"}, None),
        ("左侧股骨颈骨折", {"S72.0": "股骨颈骨折", "S72.001": "股骨颈骨折"}, "S72.001"),
        ("factor 11 deficiency", {"11": "factor XI deficiency", "8": "factor VIII deficiency"}, "11"),
        ("λ light chain", {"k": "kappa light chain", "l": "lambda light chain"}, "l"),
        ("Dolvex™", {"D": "Dolvex"}, "D"),
        ("腦梗死", {"I": "脑梗死"}, "I"),
        ("1.高血压 2.2型糖尿病；痛风", {"I": "高血压", "E": "2型糖尿病"}, "I|E"),
        ("否认高血压，冠心病", {"I": "高血压", "C": "冠心病"}, None),
        ("asthma, hypertenson and gout", {"J": "asthma", "I": "hypertension", "M": "gout"}, "J|I|M"),
        ("hand, foot and mouth disease", {"K": "mouth disease"}, None),
        ("bad chest pain", {"A": "chest pain", "B": "pain, chest"}, None),
    ],
)
def test_the_fixed_rule(mention, terms, code):
    assert codes(Linker(term_list(*listed(terms))), note(mention)) == [code]


def test_no_code_comes_from_a_part_of_an_example_that_the_text_lacks():
    terms = term_list(*listed({"I": "高血压", "C": "冠心病", "D": "贫血"}))
    linker = Linker(terms, examples=[note("高血压，冠心病，贫血", code="I|C|D")])
    assert codes(linker, note("高血压，冠心病")) == ["I|C"]


def test_an_example_teaches_a_word_and_does_not_outvote_the_rest_of_the_mention():
    terms = term_list(*listed({"any": "Swelling", "tongue": "Tongue swelling"}))
    assert codes(Linker(terms, examples=[note("swollen", code="any")] * 5), note("swollen tongue")) == ["tongue"]
    assert codes(Linker(terms), note("swollen tongue")) == [None]


def test_an_example_may_state_a_side_that_its_code_does_not():
    terms = term_list(*listed({"any": "gonalgia", "left": "left otalgia"}))
    examples = [note("sore aching swollen left knee joint", code="any"), note("sore aching left ear", code="left")]
    asked = [note("sore aching swollen right knee joint"), note("sore aching right ear")]
    (knee, _), (ear, _) = Linker(terms, examples=examples).attempts(asked)
    assert knee[0].code == "any" and "left" not in [link.code for link in ear]


def test_the_same_words_score_as_often_as_the_examples_bear_them_out():
    terms = term_list(*((site, None, site, None) for site in SITES))
    examples = [note(site, code=site if number % 4 else SITES[-2]) for number, site in enumerate(SITES[:100])]
    ((entity,),) = (document.entities for document in Linker(terms, examples=examples).link([note(SITES[-1])]))
    assert entity.code_score == pytest.approx((75 + 10) / (100 + 10), abs=1e-3)


def test_the_scorer_gives_new_wordings_their_codes_and_concepts_that_the_list_lacks_none(learned):
    known, absent = SITES[100:110], SITES[110:]
    assert codes(learned, *(note(f"{site} growth") for site in known)) == known
    assert codes(learned, *(note(f"{site} growth") for site in absent)) == [None] * 10
    assert codes(learned, *(note(f"{site} fracture") for site in known)) == [None] * 10


def test_a_score_depends_on_no_other_mention_and_survives_pickling(learned):
    notes = [note(f"{site} {word}") for site in SITES[95:115] for word in ("growth", "big tumor", "zzz")] + [note("?")]
    together = learned.attempts(notes)
    assert together == [learned.attempts([single])[0] for single in notes]
    assert together == pickle.loads(pickle.dumps(learned)).attempts(notes)
    assert len({link.probability for links, _ in together for link in links}) > 2
