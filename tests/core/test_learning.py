import random
from itertools import permutations

import pytest
from helpers import document, random_corpus

from hf_w2fgn.core.decoding_candidates import Candidates, Found, SplitText
from hf_w2fgn.core.decoding_options import Decoding
from hf_w2fgn.core.documents import read_documents
from hf_w2fgn.core.entities import WordEntity
from hf_w2fgn.core.processing_learning import learn_decoding, learn_word_rule
from hf_w2fgn.core.text_words import split_words


def read(*corpus):
    return list(read_documents(corpus))


@pytest.mark.parametrize(
    ("entities", "overlaps", "gaps", "nested"),
    [
        ([("X", "a"), ("X", "b c")], False, False, {}),
        ([("X", "b"), ("Y", "b c")], True, False, {"Y": ["X"]}),
        ([("X", "a", "c"), ("X", "b")], False, True, {}),
        ([("X", "a", "d"), ("X", "b", "d")], True, True, {}),
        ([("X", "a", "d"), ("X", "a b c d")], True, True, {"X": ["X"]}),
    ],
)
def test_overlaps_gaps_and_nesting_are_learned_from_the_corpus(entities, overlaps, gaps, nested):
    corpus = read(document("a"), document("a b c d", *entities))
    assert learn_decoding(corpus) == Decoding("threshold", None, overlaps, gaps, nested_types=nested)


@pytest.mark.parametrize("seed", range(5))
def test_nesting_is_that_of_the_entities_characters(seed):
    corpus, expected = read(*random_corpus(seed, 20)), set()
    for row in corpus:
        characters = [(entity.label, {i for span in entity.spans for i in range(*span)}) for entity in row.entities]
        expected |= {(outer, inner) for (outer, a), (inner, b) in permutations(characters, 2) if b <= a}
    nested = learn_decoding(corpus).nested_types
    assert {(outer, inner) for outer in nested for inner in nested[outer]} == expected != set()


def test_a_slip_allows_no_nesting_but_a_rare_type_does():
    plain, slip = document("a b", ("X", "a")), document("a b", ("X", "a"), ("X", "a b"))
    rare = document("a b", ("X", "a"), ("Y", "a b"))
    assert learn_decoding(read(*[plain] * 200, slip, rare)).nested_types == {"Y": ["X"]}


def test_a_mention_comes_once_and_entities_that_share_a_word_stay():
    text = "Extreme joint pain and muscle cramps and aches"
    scores = {(0, 1, 2): 0.6, (1, 2): 0.8, (4, 5): 0.9, (4, 7): 0.7}
    found = [WordEntity(words, "Symptom", score) for words, score in scores.items()] + [WordEntity((1,), "Body", 0.9)]
    random.Random(0).shuffle(found)
    candidates = Candidates(SplitText(text, split_words(text, "mixed"), [], [range(8)]), [Found(found)])

    def words(nested):
        return [entity.word for entity in candidates.entities(Decoding(nested_types=nested))]

    assert words({"Symptom": ["Body"]}) == ["joint", "joint pain", "muscle cramps", "muscle aches"]
    assert words({"Body": ["Symptom"]}) == ["joint", "muscle cramps", "muscle aches"]
    assert (
        words(None) == words({"Symptom": ["Body", "Symptom"]}) == ["Extreme joint pain", *words({"Symptom": ["Body"]})]
    )


def test_the_word_rule_is_the_coarsest_that_reaches_the_entities():
    dose, value = document("aspirin81mg B12", ("Drug", "aspirin"), ("Drug", "B12")), document("Na135", ("Test", "Na"))
    assert learn_word_rule(read(dose)) == learn_word_rule(read(*[dose] * 100, value)) == "doses"
    assert learn_word_rule(read(dose, value)) == "digits"
    assert learn_word_rule(read(document("服用阿司匹林81mg", ("Drug", "阿司匹林")))) == "characters"
