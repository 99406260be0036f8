import math
from itertools import combinations, pairwise

import numpy as np
import pytest
import torch
from helpers import decode

from hf_w2fgn.core.entities import WordEntity
from hf_w2fgn.core.scheme_grid import IGNORE, NNW, GridScheme

SCHEME = GridScheme(["X", "Y"])


def entities(*spellings, label="X"):
    return [WordEntity(tuple("ABCDEF".index(letter) for letter in spelling), label) for spelling in spellings]


def brute_force(classes, probs):
    found = {}
    for size in range(1, len(classes) + 1):
        for words in combinations(range(len(classes)), size):
            last = words[-1], words[0]
            if classes[last] > NNW and all(classes[step] == NNW for step in pairwise(words)):
                found[words, "XY"[classes[last] - 2]] = probs[last] * math.prod(probs[step] for step in pairwise(words))
    return found


def dense_logits(length, seed):
    upper = torch.ones(length, length).triu(1)
    noise = torch.rand(length, length, 4, generator=torch.Generator().manual_seed(seed))
    return noise + 2 * torch.stack([0 * upper, upper, 1 - upper, 0 * upper], -1)


@pytest.mark.parametrize("case", [("AB", "DE"), ("ABC", "BC"), ("ABC", "ABD"), ("ACD", "BCE"), ("A", "F"), ()])
def test_the_cases_come_back_exactly(case):
    assert sorted(SCHEME.decode_classes(SCHEME.encode(6, entities(*case)))) == entities(*case)


def test_a_shared_middle_word_spells_more_entities():
    decoded = SCHEME.decode_classes(SCHEME.encode(6, entities("ACDF", "BCEF")))
    assert sorted(decoded) == entities("ACDF", "ACEF", "BCDF", "BCEF")


def test_one_head_and_tail_hold_one_type_and_the_loser_leaves_no_trace():
    winner, loser = entities("ABD"), entities("ACD", label="Y")
    assert SCHEME.partition(loser + winner) == (winner, loser)
    assert SCHEME.decode_classes(SCHEME.encode(4, loser + winner)) == winner


def test_masked_cells_yield_to_whole_entities():
    grid = SCHEME.encode(3, entities("C"), masked=entities("BC"))
    assert grid.tolist() == [[0, 0, 0], [0, IGNORE, IGNORE], [0, IGNORE, 2]]


def test_the_decoder_agrees_with_brute_force():
    generator = torch.Generator().manual_seed(0)
    total = 0
    for trial in range(300):
        length = 1 + trial % 8
        logits = torch.randn(length, length, 4, generator=generator)
        logits[..., NNW] += (trial % 3) * torch.ones(length, length).triu(1)
        probs, classes = (part.numpy() for part in logits.softmax(-1).max(-1))
        padded = torch.randn(1, 10, 10, 4, generator=generator)
        padded[0, :length, :length] = logits
        (decoded,) = decode(SCHEME, {"logits": padded}, [length])
        expected = brute_force(classes, probs)
        assert len(decoded) == len(expected)
        assert {(e.words, e.label): e.score for e in decoded} == pytest.approx(expected, rel=1e-5)
        total += len(decoded)
    assert total > 2000


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_keeps_the_best_paths(seed):
    logits = dense_logits(12, seed)
    probs, classes = (part.numpy() for part in logits.softmax(-1).max(-1))
    expected = brute_force(classes, probs)
    with pytest.warns(UserWarning, match="best-scoring"):
        (decoded,) = decode(SCHEME, {"logits": logits[None]}, [12])
    assert len(expected) == 2**12 - 1
    assert [(e.words, e.label) for e in decoded] == sorted(expected, key=expected.get, reverse=True)[:256]


def test_a_dense_grid_of_200_words_is_bounded():
    with pytest.warns(UserWarning, match="undertrained"):
        (decoded,) = decode(SCHEME, {"logits": dense_logits(200, 0)[None]}, [200])
    assert len({entity.words for entity in decoded}) == 800
    assert all(0 <= entity.score <= 1 for entity in decoded)


def test_paths_that_never_reach_their_tail_are_not_walked():
    classes = np.triu(np.full((200, 200), NNW), 1)
    classes[:, -1] = 0
    classes[-1, :-1] = 2
    assert SCHEME.decode_classes(classes) == []


def test_with_no_gaps_each_likely_thw_cell_is_a_span():
    logits = 3 * torch.randn(40, 7, 7, 4, generator=torch.Generator().manual_seed(0))
    lengths = [row % 8 for row in range(40)]
    probs, types = logits.softmax(-1)[..., 2:].max(-1)
    for row, decoded in enumerate(decode(SCHEME, {"logits": logits}, lengths, gaps=False)):
        expected = {
            (tuple(range(head, tail + 1)), "XY"[types[row, tail, head]]): probs[row, tail, head].item()
            for tail in range(lengths[row])
            for head in range(tail + 1)
            if probs[row, tail, head] >= 0.05
        }
        assert {(e.words, e.label): e.score for e in decoded} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("floor", [0.3, 0.15])
def test_with_a_floor_every_path_of_likely_cells_is_found_and_scored_by_its_weakest(floor):
    logits = torch.randn(60, 6, 6, 4, generator=torch.Generator().manual_seed(0))
    decoded = decode(SCHEME, {"logits": logits}, [6] * 60, floor=floor)
    assert sum(map(len, decoded)) > 400
    for probs, found in zip(logits.softmax(-1).numpy(), decoded, strict=True):
        expected = {}
        for words in (words for size in range(1, 7) for words in combinations(range(6), size)):
            types = probs[words[-1], words[0], 2:]
            if (score := min([types.max(), *(probs[step][NNW] for step in pairwise(words))])) >= floor:
                expected[words, "XY"[types.argmax()]] = score
        assert {(e.words, e.label): e.score for e in found} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("gaps", [True, False])
def test_a_limit_on_the_length_removes_the_longer_entities_alone(gaps):
    outputs = {"logits": torch.randn(20, 7, 7, 4, generator=torch.Generator().manual_seed(0))}
    whole = decode(SCHEME, outputs, [7] * 20, gaps=gaps)
    short = [[entity for entity in row if entity.extent <= 3] for row in whole]
    assert whole != short == decode(SCHEME, outputs, [7] * 20, gaps=gaps, max_length=3)
