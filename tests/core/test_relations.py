import math
import random

import numpy as np
import pytest
import torch

from hf_w2fgn.core.decoding_candidates import Candidates, Found, SplitText
from hf_w2fgn.core.decoding_options import Decoding
from hf_w2fgn.core.entities import Entity, WordEntity
from hf_w2fgn.core.errors import InputError
from hf_w2fgn.core.layers_relation import pair_logits
from hf_w2fgn.core.scheme_relations import DISTANCES, NEAREST, PairScorer, find_pairs, read_relations
from hf_w2fgn.core.text_words import split_words

RELATIONS = {"dose": [["A", "B"]], "with": [["A", "A"], ["A", "B"]]}


def held(*entities):
    return [(Entity(label, tuple((word, word + 1) for word in words)), words) for label, words in entities]


@pytest.mark.parametrize("seed", range(8))
def test_numpy_and_torch_compute_the_formula(seed):
    generator, arrays = random.Random(seed), np.random.default_rng(seed)
    starts = [generator.randrange(57) for _ in range(9)]
    entities = [
        (generator.choice("ABC"), tuple(at + i for i in generator.choice([[0], [0, 1], [0, 3]]))) for at in starts
    ]
    states, weights = (arrays.normal(size=shape).astype(np.float32) for shape in ((60, 12), (DISTANCES + 2, 4)))
    expected, kinds = {}, {}
    for i, (a, subject) in enumerate(entities):
        for j, (b, other) in enumerate(entities):
            if i != j and any(fits := [[a, b] in pairs for pairs in RELATIONS.values()]):
                after, before = range(subject[-1] + 1, other[0]), range(other[-1] + 1, subject[0])
                band = sum(len(after or before) >= gap for gap in (0, 1, 2, 3, 5, 9, 17, 33))
                distance = band if subject[-1] < other[0] else 8 + band if other[-1] < subject[0] else 0
                s, o = states[list(subject), :4].mean(0), states[list(other), 4:8].mean(0)
                between = np.log1p(states[list(after or before), 8:].clip(min=0).sum(0))
                expected[i, j] = weights[DISTANCES:] @ (s + o + s * o + between + weights[distance]).clip(min=0)
                kinds[i, j] = fits
    words, pairs, fits = find_pairs(RELATIONS, 60, held(*entities))
    assert list(map(tuple, pairs[:, :2].tolist())) == list(expected)
    assert fits.tolist() == list(kinds.values())
    in_torch = pair_logits(*(torch.from_numpy(array)[None] for array in (states, weights, words, pairs)))[0]
    for logits in (PairScorer(RELATIONS, states, weights).logits(words, pairs), in_torch.numpy()):
        assert logits == pytest.approx(np.array([*expected.values()]), abs=1e-4)


def test_a_subject_tries_only_its_nearest_objects():
    _, pairs, _ = find_pairs(RELATIONS, 500, held(*(("A", (word,)) for word in range(500))))
    assert len(pairs) == 500 * NEAREST
    assert pairs[pairs[:, 0] == 100, 1].tolist() == [*range(84, 100), *range(101, 117)]


def test_a_window_may_have_no_entity():
    assert [array.shape for array in find_pairs(RELATIONS, 5, [])] == [(0, 5), (0, 5), (0, 2)]


def sure_scorer(length, probability):
    """It gives every pair this probability of the first kind, and none of the second."""
    weights = np.ones((DISTANCES + 2, 1), np.float32)
    weights[DISTANCES:, 0] = math.log(probability / (1 - probability)), -30
    return PairScorer(RELATIONS, np.zeros((length, 3), np.float32), weights)


def test_any_window_that_holds_both_ends_finds_a_relation():
    text = "a b c d e f g h i j k l"
    split = SplitText(text, split_words(text, "mixed"), [], [range(8), range(4, 12)])
    first, second = [WordEntity((0,), "B"), WordEntity((4,), "A", 0.9)], [WordEntity((7,), "B")]  # it misses the A
    candidates = Candidates(split, [Found(first, sure_scorer(8, 0.6)), Found(second, sure_scorer(8, 0.8))])

    def relations(**decoding):
        found = candidates.result(Decoding(**decoding))
        return [
            (entity.word, relation.type, relation.word, round(relation.score, 4))
            for entity in found
            for relation in entity.relations
        ]

    assert relations() == [("e", "dose", "a", 0.54), ("e", "dose", "l", 0.72)]
    assert relations(relation_threshold=0.6) == [("e", "dose", "l", 0.72)]


@pytest.mark.parametrize("given", [["dose"], {"dose": ["A", "B"]}, {"dose": [["A"]]}])
def test_malformed_relations_are_refused(given):
    with pytest.raises(InputError, match="types that each kind joins"):
        read_relations(given)
