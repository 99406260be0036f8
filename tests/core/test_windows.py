import random
from itertools import pairwise

import pytest

from hf_w2fgn.core.decoding_windows import merge_windows
from hf_w2fgn.core.entities import WordEntity
from hf_w2fgn.core.text_windows import choose_window, plan_sentences, plan_windows


def random_plan(generator, *, room=1000, dearest=1, longest=0):
    size = generator.randint(2, 30)
    overlap = generator.randrange(size)
    costs = [generator.choice([1, 1, 1, dearest]) for _ in range(generator.randrange(120))]
    breaks = [index for index in range(len(costs)) if generator.random() < 0.1]
    windows = plan_windows(costs, breaks, size=size, overlap=overlap, room=room, longest=longest)
    return costs, breaks, size, overlap, windows


@pytest.mark.parametrize(("room", "dearest"), [(1000, 1), (20, 3), (20, 20)])
@pytest.mark.parametrize("longest", [0, 40])
def test_windows_cover_every_word_and_each_sentence_that_fits(room, dearest, longest):
    generator = random.Random(0)
    for _ in range(300):
        costs, breaks, size, overlap, windows = random_plan(generator, room=room, dearest=dearest, longest=longest)
        size = max(size, longest)
        for first, end in pairwise(sorted({0, *breaks, len(costs)})):
            if end - first <= size and sum(costs[first:end]) <= room:
                assert any(window.start <= first and end <= window.stop for window in windows)
        assert {word for window in windows for word in window} == set(range(len(costs)))
        assert all(0 < len(window) <= size and sum(costs[window.start : window.stop]) <= room for window in windows)
        for left, right in pairwise(windows):
            assert left.start < right.start and left.stop < right.stop
            assert dearest > 1 or left.stop - right.start >= overlap


def test_each_sentence_has_windows_of_its_own():
    windows = plan_sentences([1] * 40, [6, 8, 14], size=16, overlap=4, room=20, longest=30)
    assert windows == [range(8), range(8, 14), range(14, 30), range(26, 40)]
    assert plan_sentences([], [], size=16, overlap=4, room=20) == []


def test_words_of_many_subword_tokens_are_not_encoded_many_times():
    windows = plan_windows([2] * 5000, [], size=64, overlap=31, room=64)
    assert sum(map(len, windows)) <= 2 * 5000


def test_edges_prefer_sentence_ends():
    assert plan_windows([1] * 30, [8, 16, 24], size=20, overlap=4, room=99) == [range(16), range(8, 24), range(16, 30)]
    assert plan_windows([1] * 30, [], size=20, overlap=4, room=99) == [range(20), range(16, 30)]


def test_an_entity_is_judged_with_its_whole_sentence():
    """The model here gives each word one entity, whose type says whether it saw the word's whole sentence."""
    generator, cut = random.Random(0), 0
    for _ in range(300):
        costs, breaks, _, _, windows = random_plan(generator, longest=200)
        sentences = [range(*bounds) for bounds in pairwise(sorted({0, *breaks, len(costs)}))]
        found = [
            [
                WordEntity((word - window.start,), "whole" if words[0] in window and words[-1] in window else "cut")
                for words in sentences
                for word in words
                if word in window
            ]
            for window in windows
        ]
        cut += sum(entity.label == "cut" for entities in found for entity in entities)
        expected = [WordEntity((word,), "whole") for word in range(len(costs))]
        assert sorted(merge_windows(windows, found, breaks)) == expected
    assert cut > 1000


@pytest.mark.parametrize(("breaks", "kept"), [([], False), ([10], True)])
def test_what_runs_to_a_cut_in_mid_sentence_needs_the_next_windows_word(breaks, kept):
    entity = WordEntity((6, 7, 8, 9), "X")
    assert merge_windows([range(10), range(8, 18)], [[entity], []], breaks) == [entity] * kept


def test_merging_gives_each_entity_once_and_no_halves():
    """The model here reports whatever it sees of each entity, so every cut makes a half."""
    generator = random.Random(0)
    halves = 0
    for _ in range(1000):
        costs, breaks, _, overlap, windows = random_plan(generator, longest=generator.choice([0, 40]))
        gold = []
        for number in range(len(costs) // 6 if overlap else 0):
            head = generator.randrange(len(costs))
            others = range(head + 1, min(head + overlap, len(costs)))
            gold.append(WordEntity((head, *(word for word in others if generator.random() < 0.4)), str(number)))
        gold = list({entity.words: entity for entity in gold}.values())
        found = []
        for window in windows:
            seen = [(e, tuple(word - window.start for word in e.words if word in window)) for e in gold]
            seen.sort(key=lambda pair: len(pair[0].words) == len(pair[1]))  # a whole entity wins its cell
            found.append(list({words: WordEntity(words, e.label) for e, words in seen if words}.values()))
            halves += sum(0 < len(words) < len(e.words) for e, words in seen)
        assert sorted(merge_windows(windows, found, breaks)) == sorted(gold)
    assert halves > 1000


def test_an_entity_longer_than_the_overlap_or_the_window_is_joined():
    generator = random.Random(0)
    joined = 0
    for _ in range(1000):
        costs, breaks, _, overlap, windows = random_plan(generator, longest=generator.choice([0, 40]))
        if overlap and costs:
            words = range(*sorted(generator.sample(range(len(costs) + 1), 2)))
            parts = [tuple(word - window.start for word in words if word in window) for window in windows]
            found = [[WordEntity(part, "X")] if part else [] for part in parts]
            assert merge_windows(windows, found, breaks) == [WordEntity(tuple(words), "X")]
            joined += len(words) > max(map(len, parts))
    assert joined > 300


def test_the_window_with_more_context_decides():
    windows = [range(10), range(4, 14)]
    found = [[WordEntity((5,), "first"), WordEntity((8,), "first")], [WordEntity((1,), "second")]]
    assert merge_windows(windows, found) == [WordEntity((5,), "first")]


@pytest.mark.parametrize(
    ("lengths", "extents", "given", "expected"),
    [
        ([10] * 100, [2], {}, (32, 8)),
        ([70] * 999 + [400], [12], {}, (70, 12)),
        ([300], [12], {}, (300, 12)),
        ([5000], [12], {}, (510, 12)),
        ([70], [50], {}, (150, 50)),
        ([70], [100], {}, (300, 100)),
        ([5000], [300], {}, (510, 255)),
        ([70], [63], {"size": 64}, (64, 32)),
        ([5000], [12, 900], {}, (510, 12)),
        ([70], [12, 50], {"size": 40}, (40, 12)),
        ([70], [12], {"overlap": 0}, (70, 0)),
    ],
)
def test_the_default_window_suits_the_corpus(lengths, extents, given, expected):
    assert choose_window(lengths, extents, room=510, **given) == expected
